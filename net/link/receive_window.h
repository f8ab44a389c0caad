#pragma once

#include <utility>

#include "net/link/context.h"

namespace millrace::net::link {

/// Puts one session's arriving frames in order.
class ReceiveWindow {
 public:
  ReceiveWindow(Context& context, CoreAddress from) : context_(context), from_(from) {}
  ReceiveWindow(const ReceiveWindow&) = delete;
  ReceiveWindow& operator=(const ReceiveWindow&) = delete;
  ~ReceiveWindow() { drop_early_frames(); }

  uint64_t expected() const { return expected_; }
  bool has_gap() const { return early_count_ != 0; }
  /// How far a frame is ahead of the expected one. Negative if it has been delivered.
  int32_t lead_of(uint32_t sequence) const {
    return static_cast<int32_t>(sequence - static_cast<uint32_t>(expected_));
  }

  /// `lead` is less than kWindowFrames.
  void take(int32_t lead, FramePtr frame) {
    if (lead == 0) [[likely]] {
      return deliver(std::move(frame));
    }
    if (lead < 0 || early(lead)) {
      ++context_.counters.duplicates;
    } else if (context_.early_frames == kReorderFrames) {
      ++context_.counters.overflows;
    } else {
      early(lead) = std::move(frame);
      ++early_count_;
      ++context_.early_frames;
    }
  }

  HeldFrames held() {
    HeldFrames held;
    for (uint32_t lead = 1, left = early_count_; left > 0; ++lead) {
      if (!early(lead)) continue;
      held.add(lead);
      --left;
    }
    return held;
  }

  /// Returns how many there were.
  uint32_t drop_early_frames() {
    if (!has_gap()) return 0;
    for (FramePtr& frame : early_) frame.reset();
    context_.early_frames -= early_count_;
    return std::exchange(early_count_, 0);
  }

 private:
  FramePtr& early(uint64_t lead) { return early_[(expected_ + lead) % kWindowFrames]; }

  void deliver(FramePtr frame) {
    while (true) {
      ++expected_;
      ++context_.counters.frames_received;
      context_.receiver->on_frame(from_, frame.release());
      if (!has_gap() || !early(0)) return;
      frame = std::move(early(0));
      --early_count_;
      --context_.early_frames;
    }
  }

  Context& context_;
  CoreAddress from_;
  uint32_t early_count_ = 0;
  uint64_t expected_ = 0;
  std::array<FramePtr, kWindowFrames> early_;  // By sequence number, modulo the window.
};

}  // namespace millrace::net::link
