#pragma once

#include <algorithm>

#include "net/packet_port.h"

namespace millrace::net::link {

/// How many frames may be on the path. The window starts fully open, and shrinks when a batch of
/// packets loses more than the path loses anyway. That rate is learnt by experiment: loss that
/// goes on after the window has shrunk was not of our making.
class CongestionWindow {
 public:
  uint32_t frames() const { return frames_; }

  void on_arrival(uint64_t number) {
    if (number < first_judged_) return;
    if (frames_ < kWindowFrames && !has_just_shrunk_) grow();
    if (++settled_ >= kBatchPackets) end_batch();
  }

  /// Returns whether the window shrank.
  bool on_loss(uint64_t number, uint64_t newest_number) {
    if (number < first_judged_) return false;
    ++settled_;
    if (++lost_ <= tolerance() * kBatchPackets) return false;
    const uint32_t before = frames_;
    frames_ = std::max(kFewestFrames, frames_ * (loss() > kMostTolerance ? 5 : 7) / 10);
    end_batch();
    has_just_shrunk_ = true;
    first_judged_ = newest_number + 1;
    return frames_ < before;
  }

 private:
  static constexpr uint32_t kFewestFrames = 4;
  static constexpr uint32_t kBatchPackets = 128;
  static constexpr double kLeastTolerance = 0.02;
  static constexpr double kMostTolerance = 0.15;

  double loss() const { return static_cast<double>(lost_) / settled_; }
  double tolerance() const { return std::min(kLeastTolerance + 2 * usual_loss_, kMostTolerance); }

  void grow() {
    if (++arrivals_ < std::max(frames_, kBatchPackets)) return;
    arrivals_ = 0;
    ++frames_;
  }

  void end_batch() {
    if (has_just_shrunk_ && loss() <= kMostTolerance) {
      usual_loss_ += (loss() - usual_loss_) / 2;
    } else if (lost_ == 0) {
      usual_loss_ = std::max(0.0, usual_loss_ - kLeastTolerance / 64);
    }
    has_just_shrunk_ = false;
    settled_ = 0;
    lost_ = 0;
  }

  uint32_t frames_ = kWindowFrames;
  uint32_t arrivals_ = 0;
  uint32_t settled_ = 0;  // Of this batch, the packets known to have arrived or been lost.
  uint32_t lost_ = 0;
  uint64_t first_judged_ = 0;  // Packets before this one left under a larger window.
  double usual_loss_ = 0;
  bool has_just_shrunk_ = false;
};

}  // namespace millrace::net::link
