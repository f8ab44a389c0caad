#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "engine/api/basics.h"

namespace millrace::components {

/// Read buffers, each shared by the lines that lie in it. For one thread; outlives its buffers.
class BufferPool {
  struct Block {
    BufferPool* pool;
    std::unique_ptr<char[]> data;
    size_t capacity;
    size_t users = 0;
  };

 public:
  /// A counted reference. The last one returns the buffer to its pool.
  class Buffer {
   public:
    Buffer() = default;
    Buffer(const Buffer& other) : Buffer(other.block_) {}
    Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
    Buffer& operator=(Buffer other) noexcept {
      std::swap(block_, other.block_);
      return *this;
    }
    ~Buffer() {
      if (block_ != nullptr && --block_->users == 0) block_->pool->recycle(block_);
    }

    char* data() const { return block_->data.get(); }
    size_t capacity() const { return block_ == nullptr ? 0 : block_->capacity; }

   private:
    friend class BufferPool;
    explicit Buffer(Block* block) : block_(block) {
      if (block_ != nullptr) ++block_->users;
    }

    Block* block_ = nullptr;
  };

  Buffer take(size_t min_capacity);
  size_t bytes_in_use() const { return bytes_in_use_; }

 private:
  void recycle(Block* block);

  std::vector<std::unique_ptr<Block>> spare_;
  size_t bytes_in_use_ = 0;
};

}  // namespace millrace::components
