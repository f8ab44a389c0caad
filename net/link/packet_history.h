#pragma once

#include <algorithm>
#include <array>
#include <bitset>

#include "alloc/clock.h"

namespace millrace::net::link {

/// Which packet numbers have arrived, and how far out of order.
class PacketHistory {
 public:
  uint64_t end() const { return end_; }
  /// The longest that an overtaken packet has lately taken to turn up.
  Duration lateness() const { return lateness_; }

  /// Also true of a number too old to tell.
  bool has(uint64_t number) const {
    return number < end_ && (end_ - number > kRemembered || !missing_[number % kRemembered]);
  }

  void add(uint64_t number, Instant now) {
    missing_[number % kRemembered] = false;
    if (number < end_) [[unlikely]] {
      lateness_ = std::max(lateness_, now - overtaken_at_[number % overtaken_at_.size()]);
      lateness_ = std::min(lateness_, kMostLateness);
      return;
    }
    for (uint64_t back = std::min(number - end_, kRemembered - 1); back > 0; --back) {
      missing_[(number - back) % kRemembered] = true;
      overtaken_at_[(number - back) % overtaken_at_.size()] = now;
    }
    end_ = number + 1;
  }

  void fade_lateness() { lateness_ -= lateness_ / 8; }

 private:
  static constexpr uint64_t kRemembered = 2048;
  static constexpr Duration kMostLateness = std::chrono::milliseconds(100);

  uint64_t end_ = 0;
  Duration lateness_{};
  std::bitset<kRemembered> missing_;
  // A later loss may take a packet's place here, which only understates its lateness.
  std::array<Instant, 256> overtaken_at_{};
};

}  // namespace millrace::net::link
