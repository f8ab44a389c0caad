#pragma once

#include "alloc/frame.h"
#include "alloc/pages.h"

namespace millrace {

struct PoolShape {
  uint32_t frame_capacity = 0;
  uint32_t frame_count = 0;
  NumaNode numa_node{};
  bool prefault = false;
};

/// The frame pool of a node without DPDK. The frame released last is reused first, while it is
/// still in cache, and frames that are never needed are never touched.
class PagePool final : public FramePool {
 public:
  explicit PagePool(const PoolShape& shape);

  Frame* acquire() override;
  void release(Frame* frame) override;
  uint32_t frame_capacity() const override { return capacity_; }
  size_t frames_in_use() const { return in_use_; }

 private:
  uint32_t capacity_;
  uint32_t count_;
  size_t stride_;
  Pages pages_;
  Frame* free_ = nullptr;
  size_t carved_ = 0;
  size_t in_use_ = 0;
};

}  // namespace millrace
