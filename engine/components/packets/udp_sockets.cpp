#include "engine/components/packets/udp_sockets.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "engine/components/sockets/shared_port.h"

namespace millrace::components::packets {
namespace {

void require_success(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
}

template <typename Setting>
void set_structured_option(const FileDescriptor& socket, int level, int name,
                           const Setting& setting) {
  require_success(setsockopt(socket.get(), level, name, &setting, sizeof(setting)));
}

FileDescriptor make_socket(const SocketAddress& address) {
  FileDescriptor fd(::socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  require_success(fd.get());
  return fd;
}

/// The kernel doubles the size that is set, to cover its own overhead, and reports that.
int buffer_bytes(const FileDescriptor& socket, int name) {
  int bytes = 0;
  socklen_t size = sizeof(bytes);
  require_success(getsockopt(socket.get(), SOL_SOCKET, name, &bytes, &size));
  return bytes;
}

bool has_ipv4_address(const ifaddrs& entry, const std::string& host) {
  if (entry.ifa_addr == nullptr || entry.ifa_addr->sa_family != AF_INET) return false;
  const auto parsed = SocketAddress::parse(fmt::format("{}:0", host));
  const auto* const wanted = std::get_if<SocketAddress>(&parsed);
  return wanted != nullptr && wanted->has_host_of(SocketAddress::copy_of(*entry.ifa_addr));
}

/// 0 lets the routes choose.
int interface_index(const Endpoint& endpoint) {
  if (endpoint.interface.empty()) return 0;
  ifaddrs* first = nullptr;
  require_success(getifaddrs(&first));
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<std::string> names;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_name == endpoint.interface || has_ipv4_address(*entry, endpoint.interface)) {
      return static_cast<int>(if_nametoindex(entry->ifa_name));
    }
    if (std::ranges::count(names, entry->ifa_name) == 0) names.emplace_back(entry->ifa_name);
  }
  throw FatalError(endpoint.interface_where,
                   fmt::format("this machine has no interface {}", in_quotes(endpoint.interface)),
                   suggest(endpoint.interface, names));
}

void add_membership(const FileDescriptor& socket, const Endpoint& group, int interface) {
  const int level = group.address.family() == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
  group_source_req request{};
  request.gsr_interface = static_cast<uint32_t>(interface);
  std::memcpy(&request.gsr_group, group.address.raw(), SocketAddress::kBytes);
  if (group.source) {
    std::memcpy(&request.gsr_source, group.source->raw(), SocketAddress::kBytes);
    set_structured_option(socket, level, MCAST_JOIN_SOURCE_GROUP, request);
  } else {
    set_structured_option(socket, level, MCAST_JOIN_GROUP,
                          group_req{request.gsr_interface, request.gsr_group});
  }
}

}  // namespace

FileDescriptor join_group(const Endpoint& group) try {
  const int interface = interface_index(group);
  FileDescriptor socket = make_socket(group.address);
  // Every member on this host gets its own copy, so others may have the port too.
  set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  shun_others_groups(socket, group.address);
  // IPv6 matches a membership by its group alone, whichever interface the datagram came by.
  if (group.address.family() == AF_INET6 && interface != 0) {
    set_socket_option(socket, SOL_SOCKET, SO_BINDTOIFINDEX, interface);
  }
  require_success(bind(socket.get(), group.address.raw(), SocketAddress::kBytes));
  add_membership(socket, group, interface);
  return socket;
} catch (const std::system_error& error) {
  const int code = error.code().value();
  const bool lacks_interface = code == ENODEV || code == EINVAL;
  throw FatalError(
      group.where,
      fmt::format("cannot join the group {}: {}", group.address.to_string(),
                  error.code().message()),
      lacks_interface ? "set `interface` to the one that it arrives on" : remedy_for_binding(code));
}

FileDescriptor connect_to(const Endpoint& destination, std::optional<int> time_to_live) try {
  const bool is_ipv4 = destination.address.family() == AF_INET;
  const bool is_group = destination.address.is_multicast();
  FileDescriptor socket = make_socket(destination.address);
  if (is_ipv4) set_socket_option(socket, SOL_SOCKET, SO_BROADCAST, 1);
  // What waits for ARP counts against the send buffer, and by default may just fill it. With twice
  // that, a host that is down loses its datagrams, and does not hold the topology up.
  set_socket_option(socket, SOL_SOCKET, SO_SNDBUF, buffer_bytes(socket, SO_SNDBUF));
  const int interface = interface_index(destination);
  if (interface != 0 && is_ipv4) {
    set_structured_option(socket, IPPROTO_IP, IP_MULTICAST_IF, ip_mreqn{{}, {}, interface});
  } else if (interface != 0) {
    set_socket_option(socket, IPPROTO_IPV6, IPV6_MULTICAST_IF, interface);
  }
  if (time_to_live && is_ipv4) {
    set_socket_option(socket, IPPROTO_IP, is_group ? IP_MULTICAST_TTL : IP_TTL, *time_to_live);
  } else if (time_to_live) {
    set_socket_option(socket, IPPROTO_IPV6, is_group ? IPV6_MULTICAST_HOPS : IPV6_UNICAST_HOPS,
                      *time_to_live);
  }
  require_success(connect(socket.get(), destination.address.raw(), SocketAddress::kBytes));
  return socket;
} catch (const std::system_error& error) {
  throw FatalError(
      destination.where,
      fmt::format("cannot send to {}: {}", destination.address.to_string(), error.code().message()),
      destination.address.is_multicast() ? "set `interface` to one that is up"
                                         : "write one host that this machine has a route to");
}

size_t set_receive_buffer(const FileDescriptor& socket, size_t bytes) {
  set_socket_option(socket, SOL_SOCKET, SO_RCVBUF, static_cast<int>(bytes));
  return static_cast<size_t>(buffer_bytes(socket, SO_RCVBUF)) / 2;
}

}  // namespace millrace::components::packets
