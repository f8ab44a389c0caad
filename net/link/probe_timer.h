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

  /// Stands until the first measurement replaces it.
  void guess_round_trip(Duration guess) {
    if (is_measured_) return;
    start_from(guess);
    end_back_off();
  }

  void add_round_trip(Duration sample) {
    if (!is_measured_) [[unlikely]] {
      is_measured_ = true;
      start_from(sample);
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

  void start_from(Duration round_trip) {
    mean_ = round_trip;
    least_ = round_trip;
    deviation_ = round_trip / 4;
  }

  Duration shortest_;
  Duration mean_ = std::chrono::milliseconds(10);
  Duration least_{};
  Duration deviation_{};
  Duration wait_{};
  uint32_t probes_ = 0;
  bool is_measured_ = false;
};

}  // namespace millrace::net::link
