// The page-aligned buffers in which channels hold records.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "alloc/pages.h"

namespace millrace::channel {

inline constexpr size_t kChunkBytes = 2 * kMiB;  // One huge page.

class ChunkPool;

/// A share in a buffer, which goes back to its pool with the last share. For one thread.
class Chunk {
 public:
  Chunk() = default;
  Chunk(const Chunk& other) : buffer_(other.buffer_) {
    if (buffer_ != nullptr) ++buffer_->shares;
  }
  Chunk(Chunk&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  Chunk& operator=(Chunk other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Chunk();

  std::byte* data() const { return buffer_->pages.bytes().data(); }
  size_t size() const { return buffer_ == nullptr ? 0 : buffer_->size; }
  bool operator==(const Chunk&) const = default;

 private:
  friend class ChunkPool;

  struct Buffer {
    Buffer(ChunkPool& owner, size_t bytes, NumaNode node)
        : pool(&owner), pages(bytes, node), size(bytes) {}

    ChunkPool* pool;
    Pages pages;
    size_t size;
    size_t shares = 0;
  };

  explicit Chunk(std::unique_ptr<Buffer> buffer) : buffer_(buffer.release()) { ++buffer_->shares; }

  Buffer* buffer_ = nullptr;
};

/// Must outlive its chunks. Its users bound how many they hold.
class ChunkPool {
 public:
  /// Maps `expected` chunks at once. They take no memory until they are first used.
  ChunkPool(size_t chunk_bytes, size_t expected, NumaNode node);

  size_t chunk_bytes() const { return chunk_bytes_; }
  /// A chunk of the usual size, or an outsized one if `at_least` asks for it.
  Chunk acquire(size_t at_least = 0);

 private:
  friend class Chunk;

  void take_back(std::unique_ptr<Chunk::Buffer> buffer);

  size_t chunk_bytes_;
  NumaNode node_;
  std::vector<std::unique_ptr<Chunk::Buffer>> free_;
  size_t usual_count_ = 0;
  std::unique_ptr<Chunk::Buffer> spare_outsized_;
};

}  // namespace millrace::channel
