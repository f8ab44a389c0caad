#include "engine/components/sockets/shared_port.h"

#include <fmt/core.h>

#include <cerrno>
#include <climits>
#include <system_error>

#include "engine/api/basics.h"

namespace millrace::components {
namespace {

void require(bool has_succeeded) {
  if (!has_succeeded) throw std::system_error(errno, std::generic_category());
}

std::string_view protocol_of(int type) { return type == SOCK_STREAM ? "TCP" : "UDP"; }

}  // namespace

std::string remedy_for_binding(int error) {
  switch (error) {
    case EADDRINUSE:
      return "stop what has the port, or choose another";
    case EACCES:
    case EPERM:
      return "choose a port from 1024, or give the program CAP_NET_BIND_SERVICE";
    case EMFILE:
    case ENFILE:
      return "raise `ulimit -n`";
    default:
      return "write an address that this machine has, or only a port for loopback";
  }
}

OptionSpec listening_address_option() {
  return {.name = "address",
          .help =
              "Where to listen: `HOST:PORT`, or a port alone for loopback. The host is "
              "`localhost` or a numeric address, IPv6 in brackets; `0.0.0.0` means every "
              "interface. With port 0, the kernel picks one.",
          .required = true};
}

OptionSpec peer_option() {
  return {.name = "peer",
          .type = OptionType::boolean,
          .help = "Adds the field `peer`: the sender's address and port.",
          .fallback = "false"};
}

std::optional<SocketAddress> read_address(std::string_view text, const Options& options,
                                          std::string_view key, Diagnostics& found) {
  const auto parsed = SocketAddress::parse(text);
  const auto* const error = std::get_if<SocketAddress::Error>(&parsed);
  if (error == nullptr) return std::get<SocketAddress>(parsed);
  found.error(options.where(key),
              fmt::format("the address {} {}", in_quotes(options.text(key)), error->problem),
              error->remedy);
  return std::nullopt;
}

StreamSpec stream_with_peer(const std::string& first, const Options& options) {
  StreamSpec stream{.fields = {first}};
  if (options.boolean("peer")) stream.fields.emplace_back("peer");
  return stream;
}

void set_socket_option(const FileDescriptor& socket, int level, int name, int value) {
  require(setsockopt(socket.get(), level, name, &value, sizeof(value)) == 0);
}

void shun_others_groups(const FileDescriptor& socket, const SocketAddress& address) {
  set_socket_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0);
  if (address.family() == AF_INET6) set_socket_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
}

SharedPort::Socket SharedPort::open(TaskContext& context, const std::string& gauge) {
  const std::scoped_lock lock(mutex_);
  Socket socket{.fd = {}, .address = held_.lock()};
  try {
    if (socket.address) {
      socket.fd = bind_to(*socket.address, true);
    } else {
      socket.fd = bind_to(wanted_, false);
      if (context.task_count() > 1) set_socket_option(socket.fd, SOL_SOCKET, SO_REUSEPORT, 1);
      SocketAddress bound;
      socklen_t bytes = SocketAddress::kBytes;
      require(getsockname(socket.fd.get(), bound.raw(), &bytes) == 0);
      held_ = socket.address = std::make_shared<const SocketAddress>(bound);
      logging::info(fmt::format("{} listens on {} {}", in_quotes(context.component()),
                                protocol_of(type_), bound.to_string()));
    }
  } catch (const std::system_error& error) {
    refuse(error.code().value());
  }
  context.metrics().add<GaugeMetric>(gauge).set(socket.address->port());
  return socket;
}

FileDescriptor SharedPort::bind_to(const SocketAddress& address, bool joins_others) const {
  FileDescriptor fd(::socket(address.family(), type_ | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  require(fd.is_open());
  // So that [::] takes IPv4 too, whatever the host's default.
  if (address.family() == AF_INET6) set_socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // A restart need not wait for old connections to time out. With UDP it would share the port.
  if (type_ == SOCK_STREAM) set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  if (type_ == SOCK_DGRAM) shun_others_groups(fd, address);
  if (joins_others) set_socket_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
  require(bind(fd.get(), address.raw(), SocketAddress::kBytes) == 0);
  // The kernel cuts the backlog to net.core.somaxconn.
  if (type_ == SOCK_STREAM) require(listen(fd.get(), INT_MAX) == 0);
  return fd;
}

void SharedPort::refuse(int error) const {
  throw FatalError(where_,
                   fmt::format("cannot listen on {} {}: {}", protocol_of(type_),
                               wanted_.to_string(), std::generic_category().message(error)),
                   remedy_for_binding(error));
}

}  // namespace millrace::components
