#pragma once

#include <sys/socket.h>

#include <span>

#include "net/kernel/socket_ring.h"

namespace millrace::net::kernel {

/// Moves datagrams through a socket, many to a system call, in order and without waiting. The
/// kernel is done with the buffers when a call returns. Only the thread that made it may use it.
class Batcher {
 public:
  static constexpr size_t kMaxMessages = 64;

  struct Outcome {
    size_t moved = 0;
    /// The errno of the message after those, if any. Plain calls give it only for the first.
    int error = 0;
  };

  Batcher(int socket, Method method);

  Outcome send(std::span<mmsghdr> messages);
  /// Sets `msg_len` in each message that it fills.
  Outcome receive(std::span<mmsghdr> messages);

  /// Whether a socket that receive() has emptied can be watched with no system call.
  bool can_watch() const { return ring_ != nullptr; }
  /// Until has_stirred() is true, nothing may be sent or received.
  void watch();
  /// Whether the socket has been readable since watch(). True if it is not being watched.
  bool has_stirred();

  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher();

 private:
  template <typename Prepare>
  Outcome run_chain(std::span<mmsghdr> messages, Prepare prepare);

  int socket_;
  Ring ring_;
  bool is_watching_ = false;
};

}  // namespace millrace::net::kernel
