// What `tcp` and `udp` share: their `address` and `peer` options, and binding.
#pragma once

#include <memory>
#include <mutex>

#include "engine/api/component.h"
#include "engine/components/sockets/socket_address.h"

namespace millrace::components {

OptionSpec listening_address_option();
OptionSpec peer_option();
/// Reads `text`, which is the option `key` or stands for it, and reports what is wrong with it.
std::optional<SocketAddress> read_address(std::string_view text, const Options& options,
                                          std::string_view key, Diagnostics& found);
/// `first`, and `peer` if that option is set.
StreamSpec stream_with_peer(const std::string& first, const Options& options);
/// For an errno of `bind`.
std::string remedy_for_binding(int error);

/// Throws std::system_error.
void set_socket_option(const FileDescriptor& socket, int level, int name, int value);
/// By default a UDP socket hears every group that any socket has joined, on any interface.
void shun_others_groups(const FileDescriptor& socket, const SocketAddress& address);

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
  SharedPort(int type, const SocketAddress& wanted, Location where)
      : type_(type), wanted_(wanted), where_(std::move(where)) {}

  /// A socket that is receiving or listening, and does not block. Its port becomes the metric
  /// `gauge`. Any task's thread may call it. Throws FatalError.
  Socket open(TaskContext& context, const std::string& gauge = "port");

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
