#pragma once

#include "alloc/record.h"

namespace millrace::runtime {

/// Joins pieces that arrive in order into one frame from the heap.
class Reassembly {
 public:
  explicit Reassembly(size_t max_bytes) : max_bytes_(max_bytes) {}

  /// Returns the whole once `piece` completes it. Throws ProtocolError if it does not fit.
  FramePtr add(const Frame& piece);
  bool is_under_way() const { return whole_ != nullptr; }

 private:
  size_t max_bytes_;
  FramePtr whole_;
};

}  // namespace millrace::runtime
