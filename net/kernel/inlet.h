#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "alloc/frame.h"
#include "net/kernel/method.h"

struct sockaddr;

namespace millrace::net::kernel {

struct Arrival {
  /// The payload, where the kernel put it.
  FramePtr frame;
  /// In the frame's headroom.
  const sockaddr* sender = nullptr;
  /// Since the Unix epoch, if the socket has SO_TIMESTAMPNS.
  std::chrono::nanoseconds received{};
  /// Whether the datagram was larger than the frame.
  bool is_cut_short = false;
};

/// A socket's datagrams, received into the frames of a pool. Only the thread that made it may use
/// it. Datagrams leave the socket only within next(), so once that has found none, a thread can
/// sleep until the socket itself is readable and miss nothing.
class Inlet {
 public:
  /// The most frames that an inlet keeps for the kernel to fill.
  static constexpr uint32_t kFrames = 64;

  virtual ~Inlet() = default;

  /// Nothing, if the socket is empty or the pool is.
  virtual std::optional<Arrival> next() = 0;
  /// Whether datagrams have left the socket that next() has yet to yield.
  virtual bool holds_arrivals() const = 0;
  /// Whether next() needs a system call to find that nothing has come.
  virtual bool is_costly_to_poll() const = 0;
};

/// The socket and the pool must outlive the result.
std::unique_ptr<Inlet> make_inlet(int socket, FramePool& pool, Method method);

}  // namespace millrace::net::kernel
