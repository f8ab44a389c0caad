#include "engine/components/files/buffer_pool.h"

namespace millrace::components {
namespace {

constexpr size_t kLargestSpareBytes = 2 * kMiB;

}  // namespace

BufferPool::Buffer BufferPool::take(size_t min_capacity) {
  std::unique_ptr<Block> block;
  if (!spare_.empty()) {
    block = std::move(spare_.back());  // The likeliest to be in the cache.
    spare_.pop_back();
  }
  if (block == nullptr || block->capacity < min_capacity) {
    block = std::make_unique<Block>(
        Block{this, std::make_unique_for_overwrite<char[]>(min_capacity), min_capacity});
  }
  bytes_in_use_ += block->capacity;
  return Buffer(block.release());
}

void BufferPool::recycle(Block* block) {
  std::unique_ptr<Block> owned(block);
  bytes_in_use_ -= owned->capacity;
  if (owned->capacity <= kLargestSpareBytes) spare_.push_back(std::move(owned));
}

}  // namespace millrace::components
