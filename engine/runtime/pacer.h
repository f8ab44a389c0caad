#pragma once

#include <algorithm>
#include <cstdint>

#include "alloc/clock.h"

namespace millrace::runtime {

/// Keeps one executor from holding its core, without reading the clock for every tuple: fast work
/// is timed in long strides, and slow work after each step.
class Pacer {
 public:
  static constexpr uint32_t kMaxStride = 64;

  /// Steps to take before the next call of account().
  uint32_t stride() const { return stride_; }
  bool has_time() const { return spent_ < kSlice; }
  void begin_turn() { spent_ = {}; }

  void account(Duration took) {
    spent_ += std::max(took, kLeastCharge);
    stride_ = took > kSlice ? 1 : std::min(took < kSlice / 2 ? stride_ * 2 : stride_, kMaxStride);
  }

 private:
  static constexpr Duration kSlice = std::chrono::microseconds(200);
  // So that a turn ends even on a clock that stands still.
  static constexpr Duration kLeastCharge = std::chrono::nanoseconds(100);

  uint32_t stride_ = 1;
  Duration spent_{};
};

}  // namespace millrace::runtime
