#pragma once

#include <array>

#include "alloc/page_pool.h"

namespace millrace::net::kernel {

/// Frames that can wait in a batch for the kernel though their owner has released them, so that
/// none is copied to be sent.
class LendingPool final : public FramePool {
 public:
  static constexpr uint32_t kMaxLoans = 64;

  /// Frames on loan do not count against `shape`.
  explicit LendingPool(PoolShape shape) : frames_(with_spares(shape)) {}

  Frame* acquire() override {
    Frame* const frame = frames_.acquire();
    if (frame != nullptr) frame->pool = this;
    return frame;
  }

  // Acks come between batches, when there is no loan. The link's own packets are the latest loan.
  void release(Frame* frame) override {
    for (size_t index = loan_count_; index-- > 0;) {
      if (loans_[index].frame != frame) continue;
      loans_[index].is_released = true;
      return;
    }
    frames_.release(frame);
  }

  uint32_t frame_capacity() const override { return frames_.frame_capacity(); }

  /// Keeps the frame's bytes as they are until end_loans().
  void lend(Frame& frame) { loans_.at(loan_count_++) = {.frame = &frame}; }

  void end_loans() {
    while (loan_count_ > 0) {
      const Loan& loan = loans_[--loan_count_];
      if (loan.is_released) frames_.release(loan.frame);
    }
  }

 private:
  struct Loan {
    Frame* frame = nullptr;
    bool is_released = false;
  };

  static PoolShape with_spares(PoolShape shape) {
    shape.frame_count += kMaxLoans;
    return shape;
  }

  PagePool frames_;
  std::array<Loan, kMaxLoans> loans_{};
  size_t loan_count_ = 0;
};

}  // namespace millrace::net::kernel
