#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "engine/api/basics.h"

namespace millrace::components {

/// Open-loop due times at a fixed rate. Copies, one for each task, draw on the same sequence, so
/// the rate holds however unevenly the input is shared.
class Schedule {
 public:
  explicit Schedule(double per_second) : interval_ns_(1e9 / per_second) {}

  /// The next due time. The first is `now`. If it would be before `earliest`, the sequence moves
  /// on to there, so that a pause in the input earns no burst.
  Instant claim(Instant now, Instant earliest) {
    double whole_ns = 0;
    fraction_ns_ = std::modf(fraction_ns_ + interval_ns_, &whole_ns);
    const Duration step(static_cast<int64_t>(whole_ns));
    Instant next = next_->load(std::memory_order_relaxed);
    Instant due;
    do {
      due = std::max(next == kNever ? now : next, earliest);
    } while (!next_->compare_exchange_weak(next, due + step, std::memory_order_relaxed));
    return due;
  }

 private:
  double interval_ns_;
  double fraction_ns_ = 0;
  std::shared_ptr<std::atomic<Instant>> next_ = std::make_shared<std::atomic<Instant>>(kNever);
};

}  // namespace millrace::components
