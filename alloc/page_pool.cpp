#include "alloc/page_pool.h"

#include <algorithm>
#include <new>

namespace millrace {
namespace {

constexpr size_t kDataOffset = round_up(sizeof(Frame), kCacheLineBytes) + kFrameHeadroom;

}  // namespace

PagePool::PagePool(const PoolShape& shape)
    : capacity_(shape.frame_capacity),
      count_(shape.frame_count),
      stride_(round_up(kDataOffset + capacity_ + kFrameTailroom, kCacheLineBytes)),
      pages_(stride_ * std::max(count_, 1U), shape.numa_node) {
  if (shape.prefault) pages_.prefault();
}

Frame* PagePool::acquire() {
  std::byte* slot = nullptr;
  if (free_ != nullptr) {
    slot = reinterpret_cast<std::byte*>(free_);
    free_ = free_->next;
  } else if (carved_ < count_) {
    slot = &pages_.bytes()[stride_ * carved_++];
  } else {
    return nullptr;
  }
  ++in_use_;
  return new (slot) Frame{.data = slot + kDataOffset, .capacity = capacity_, .pool = this};
}

void PagePool::release(Frame* frame) {
  frame->next = free_;
  free_ = frame;
  --in_use_;
}

}  // namespace millrace
