#include "engine/components/sockets/acceptor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "engine/api/basics.h"

namespace millrace::components {
namespace {

constexpr Duration kRetryAfter = std::chrono::milliseconds(100);
// Left for channels and sinks, which end the run if they cannot open a file.
constexpr rlim_t kReservedDescriptors = 64;
// A sender that vanished gives up its connection after two minutes.
constexpr int kKeepAliveIdleSeconds = 60;
constexpr int kKeepAliveIntervalSeconds = 10;
constexpr int kKeepAliveProbes = 6;

}  // namespace

Acceptor::Acceptor(SharedPort::Socket listener, TaskContext& context)
    : listener_(std::move(listener)),
      context_(context),
      wait_([this](int /*result*/) { has_caller_ = true; }) {
  // Connections inherit these.
  set_socket_option(listener_.fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(listener_.fd, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveIdleSeconds);
  set_socket_option(listener_.fd, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveIntervalSeconds);
  set_socket_option(listener_.fd, IPPROTO_TCP, TCP_KEEPCNT, kKeepAliveProbes);
  context_.io().wait_readable(listener_.fd.get(), wait_);
}

std::optional<Acceptor::Accepted> Acceptor::accept() {
  if (!has_caller_) return std::nullopt;
  if (context_.now() < retry_time_) {
    context_.wake_at(retry_time_);
    return std::nullopt;
  }
  if (!has_spare_descriptors()) {
    back_off(EMFILE);
    return std::nullopt;
  }
  SocketAddress peer;
  socklen_t bytes = SocketAddress::kBytes;
  const int fd = accept4(listener_.fd.get(), peer.raw(), &bytes, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (fd >= 0) return Accepted{FileDescriptor(fd), peer};
  if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR) {
    has_caller_ = false;
    context_.io().wait_readable(listener_.fd.get(), wait_);
  } else {
    back_off(errno);
  }
  return std::nullopt;
}

void Acceptor::stop() const { shutdown(listener_.fd.get(), SHUT_RD); }

// A new descriptor gets the lowest free number, so no connection ever takes one of the highest.
bool Acceptor::has_spare_descriptors() const {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return true;
  const FileDescriptor lowest(fcntl(listener_.fd.get(), F_DUPFD_CLOEXEC, 0));
  const rlim_t usable = limit.rlim_cur - std::min(kReservedDescriptors, limit.rlim_cur / 4);
  return lowest.is_open() && static_cast<rlim_t>(lowest.get()) < usable;
}

// The listener stays readable, so waiting on it would spin.
void Acceptor::back_off(int error) {
  retry_time_ = context_.now() + kRetryAfter;
  context_.wake_at(retry_time_);
  logging::warn_once(
      fmt::format("accept {} {}", context_.component(), error),
      fmt::format("{} cannot take more connections ({}), so new ones wait{}",
                  in_quotes(context_.component()), std::generic_category().message(error),
                  error == EMFILE ? "; raise `ulimit -n`" : ""));
}

}  // namespace millrace::components
