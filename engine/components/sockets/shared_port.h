// What `tcp` and `udp` share: their `address` and `peer` options, and binding.
#pragma once

#include <memory>
#include <mutex>

#include "engine/api/component.h"
#include "engine/components/sockets/socket_address.h"

namespace millrace::components {

/// Completes the spec of a spout that listens, with `address`, `peer` and their check.
ComponentSpec listening_spout(ComponentSpec spec);
/// `first`, and `peer` if that option is set.
StreamSpec stream_with_peer(const std::string& first, const Options& options);

/// Throws std::system_error.
void set_socket_option(const FileDescriptor& socket, int level, int name, int value);

/// The port of one component. Each task has a socket of its own on it, and the kernel deals the
/// senders out among them.
///
/// The first task binds without SO_REUSEPORT, which fails if anything has the port, and sets it
/// only afterwards, to let the others in. So of two runs one is refused, however they interleave.
class SharedPort {
 public:
  struct Socket {
    FileDescriptor fd;
    std::shared_ptr<const SocketAddress> address;  // With the port that the kernel picked, for 0.
  };

  /// `type` is SOCK_STREAM or SOCK_DGRAM.
  SharedPort(int type, const Options& options);

  /// A socket that is receiving or listening, and does not block. Adds the gauge `port`. Any task's
  /// thread may call it. Throws FatalError.
  Socket open(TaskContext& context);

 private:
  FileDescriptor bind_to(const SocketAddress& address, bool joins_others) const;
  [[noreturn]] void refuse(int error) const;

  int type_;
  SocketAddress wanted_;
  Location where_;
  std::mutex mutex_;
  std::weak_ptr<const SocketAddress> held_;  // Lives while any task has its socket.
};

}  // namespace millrace::components
