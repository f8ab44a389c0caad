#pragma once

#include <atomic>

#include "alloc/clock.h"

namespace millrace::net::dpdk {

class Device;

/// Connects a memif, again whenever its peer has gone, and keeps that from crashing this process.
///
/// The driver talks to its peer on DPDK's interrupt thread, and when the peer goes it unmaps the
/// rings there and then, even under a burst that is reading them. So that thread and the cores take
/// turns: while packets flow the thread is parked in a callback of ours. It runs only when some
/// memif has fallen silent and every keeper has stepped aside.
class MemifKeeper {
 public:
  /// A quiet peer must send something this often.
  static constexpr Duration kKeepAliveInterval = std::chrono::milliseconds(200);

  explicit MemifKeeper(Device& device);
  MemifKeeper(const MemifKeeper&) = delete;
  MemifKeeper& operator=(const MemifKeeper&) = delete;

  /// Call it once, when all devices are open. `is_thread_shared` if a NIC needs the thread too.
  static void begin(bool is_thread_shared);
  /// Call it when no core polls any more. It waits for the thread to park, for good, so that the
  /// devices can be closed.
  static void end();

  /// Whether the device may be used, from now until the next call of tend().
  bool is_cores_turn() const { return round.load(std::memory_order_acquire) != left_in_round_; }
  void tend(Instant now, Instant last_arrival) {
    if (now >= next_check_ || is_thread_wanted.load(std::memory_order_relaxed)) {
      check(now, last_arrival);
    }
  }
  Instant next_deadline() const { return next_check_; }

 private:
  friend class Parking;

  /// The times that the thread has parked.
  alignas(64) static inline std::atomic<uint64_t> round{0};
  static inline std::atomic<bool> is_thread_wanted{false};

  void check(Instant now, Instant last_arrival);
  void reconnect(Instant now);

  uint64_t left_in_round_ = 0;
  Instant next_check_{};
  Device& device_;
  Instant handshake_deadline_;
};

}  // namespace millrace::net::dpdk
