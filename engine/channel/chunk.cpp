#include "engine/channel/chunk.h"

namespace millrace::channel {

Chunk::~Chunk() {
  if (buffer_ != nullptr && --buffer_->shares == 0) {
    buffer_->pool->take_back(std::unique_ptr<Buffer>(buffer_));
  }
}

ChunkPool::ChunkPool(size_t chunk_bytes, size_t expected, NumaNode node)
    : chunk_bytes_(chunk_bytes), node_(node), usual_count_(expected) {
  free_.resize(expected);
  for (auto& buffer : free_) buffer = std::make_unique<Chunk::Buffer>(*this, chunk_bytes, node);
}

Chunk ChunkPool::acquire(size_t at_least) {
  if (at_least > chunk_bytes_) {
    const size_t spare_bytes = spare_outsized_ ? spare_outsized_->size : 0;
    if (spare_bytes >= at_least && spare_bytes <= 2 * at_least) {
      return Chunk(std::move(spare_outsized_));
    }
    spare_outsized_.reset();
    return Chunk(std::make_unique<Chunk::Buffer>(*this, round_up(at_least, chunk_bytes_), node_));
  }
  if (free_.empty()) {
    free_.reserve(++usual_count_);  // So that taking it back cannot fail.
    return Chunk(std::make_unique<Chunk::Buffer>(*this, chunk_bytes_, node_));
  }
  Chunk chunk(std::move(free_.back()));
  free_.pop_back();
  return chunk;
}

void ChunkPool::take_back(std::unique_ptr<Chunk::Buffer> buffer) {
  if (buffer->size == chunk_bytes_) {
    free_.push_back(std::move(buffer));
  } else {
    spare_outsized_ = std::move(buffer);
  }
}

}  // namespace millrace::channel
