#pragma once

#include <algorithm>

#include "alloc/clock.h"

namespace millrace::net::link {

/// The longest that an acknowledgement waits for a frame to ride on.
inline constexpr Duration kAckDelay = std::chrono::microseconds(25);

/// How long to wait for news of a frame before sending one again.
class ProbeTimer {
 public:
  explicit ProbeTimer(Duration shortest) : shortest_(shortest) { end_back_off(); }

  Duration wait() const { return wait_; }
  Duration round_trip() const { return mean_; }
  Duration least_round_trip() const { return least_; }

  void add_round_trip(Duration sample) {
    if (!is_measured_) [[unlikely]] {
      is_measured_ = true;
      mean_ = sample;
      least_ = sample;
      deviation_ = sample / 4;
    }
    deviation_ += (std::chrono::abs(sample - mean_) - deviation_) / 4;
    mean_ += (sample - mean_) / 8;
    least_ = std::min(least_, sample);
  }

  /// Several probes without an answer point to a peer that is not running, and not to loss.
  void back_off() { wait_ = std::min(wait_ * (++probes_ <= 2 ? 2 : 4), kLongest); }

  void end_back_off() {
    probes_ = 0;
    const Duration margin = std::max(4 * deviation_, mean_ / 4) + 2 * kAckDelay;
    wait_ = std::clamp(mean_ + margin, shortest_, kLongest);
  }

 private:
  static constexpr Duration kLongest = std::chrono::seconds(2);

  Duration shortest_;
  Duration mean_ = std::chrono::milliseconds(10);
  Duration least_{};
  Duration deviation_{};
  Duration wait_{};
  uint32_t probes_ = 0;
  bool is_measured_ = false;
};

}  // namespace millrace::net::link
