#pragma once

#include <vector>

#include "net/dpdk/device.h"

namespace millrace::net::dpdk {

/// Connects memif devices, and makes it safe for a peer to exit.
///
/// The driver talks to its peer on DPDK's interrupt thread, and when the peer goes it unmaps the
/// rings there and then, even under a burst that is reading them. So that thread and the core take
/// turns: while packets flow the thread is parked in a callback of ours, and it runs only when some
/// memif has fallen silent, during which the core leaves every memif alone.
class MemifKeeper {
 public:
  explicit MemifKeeper(const std::vector<std::unique_ptr<Device>>& devices);
  MemifKeeper(const MemifKeeper&) = delete;
  MemifKeeper& operator=(const MemifKeeper&) = delete;
  /// Waits for the thread to park, for good, so that the devices can be closed.
  ~MemifKeeper();

  /// Whether the devices may be used, from now until the next call of tend().
  static bool is_cores_turn();
  void tend(Instant now) {
    if (now >= next_check_) check(now);
  }
  Instant next_deadline() const { return next_check_; }

 private:
  struct Memif {
    Device* device;
    Instant started_at;
  };

  void check(Instant now);
  void reconnect(Instant now);
  bool any_is_up() const;

  std::vector<Memif> memifs_;
  Instant next_check_{};
};

}  // namespace millrace::net::dpdk
