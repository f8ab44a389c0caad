#pragma once

#include "engine/channel/chunk.h"
#include "engine/channel/format.h"
#include "engine/channel/queue.h"

namespace millrace::channel {

/// The records of one durable commit, in memory.
struct Batch {
  Chunk chunk;
  const std::byte* records = nullptr;
  Place place;
  uint32_t commit_bytes = 0;
  uint64_t first_record = 0;
  uint64_t end_record = 0;

  static Batch of(const Chunk& chunk, Bytes commit, const CommitHeader& header, uint64_t segment) {
    return {.chunk = chunk,
            .records = header.records(commit).data(),
            .place = {segment, header.offset},
            .commit_bytes = static_cast<uint32_t>(header.size()),
            .first_record = header.first_record,
            .end_record = header.end_record()};
  }

  Position end() const { return {{place.segment, place.offset + commit_bytes}, end_record}; }
};

/// Consecutive batches, and the memory that they keep in use.
class Batches {
 public:
  explicit Batches(size_t expected_bytes) : queue_(expected_bytes / kBlockBytes) {}

  bool empty() const { return queue_.empty(); }
  size_t size() const { return queue_.size(); }
  const Batch& operator[](size_t index) const { return queue_[index]; }
  const Batch& front() const { return queue_.front(); }
  size_t pinned_bytes() const { return pinned_bytes_; }
  bool ends_in(const Chunk& chunk) const { return !empty() && queue_.back().chunk == chunk; }

  /// The batch that holds `record`, or null.
  const Batch* find(uint64_t record) const {
    if (empty() || record < front().first_record || record >= queue_.back().end_record) {
      return nullptr;
    }
    size_t low = 0;
    for (size_t high = size() - 1; low < high;) {
      const size_t middle = (low + high) / 2;
      if (queue_[middle].end_record <= record) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return &queue_[low];
  }

  void push(Batch batch) {
    if (!ends_in(batch.chunk)) pinned_bytes_ += batch.chunk.size();
    queue_.push(std::move(batch));
  }
  void pop() {
    if (size() == 1 || queue_[1].chunk != front().chunk) pinned_bytes_ -= front().chunk.size();
    queue_.pop();
  }

 private:
  Queue<Batch> queue_;
  size_t pinned_bytes_ = 0;
};

}  // namespace millrace::channel
