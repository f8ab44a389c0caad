// The frame: a pooled, packet-shaped buffer of tuples for one destination.
#pragma once

#include <cstdint>
#include <memory>

#include "alloc/bytes.h"

namespace millrace {

/// Writable bytes before Frame::data, for the Ethernet, IPv4, UDP and link headers.
inline constexpr size_t kFrameHeadroom = 128;
/// Writable bytes after Frame::capacity, for a cipher's tag.
inline constexpr size_t kFrameTailroom = 16;

class FramePool;

/// Describes a buffer; this part never leaves the process. A frame has one owner at a time.
struct Frame {
  std::byte* data = nullptr;  // The envelope, then records.
  uint32_t size = 0;
  uint32_t capacity = 0;
  Frame* next = nullptr;      // For the owner's FrameQueue.
  FramePool* pool = nullptr;  // Null for a frame from the heap.

  Bytes bytes() const { return {data, size}; }
};

/// Frames of one capacity. A pool belongs to one core, which alone acquires and releases.
class FramePool {
 public:
  FramePool() = default;
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  virtual ~FramePool() = default;

  /// An empty frame, or null when all are in use.
  virtual Frame* acquire() = 0;
  virtual void release(Frame* frame) = 0;
  virtual uint32_t frame_capacity() const = 0;
};

/// A frame from the calling thread's arena, for what a pool cannot hold.
Frame* allocate_frame(size_t capacity);

/// Returns a frame to its pool or to the heap.
void release(Frame* frame);

struct FrameReleaser {
  void operator()(Frame* frame) const { release(frame); }
};
using FramePtr = std::unique_ptr<Frame, FrameReleaser>;

/// First in, first out, linked through the frames themselves. Owns what it holds.
class FrameQueue {
 public:
  FrameQueue() = default;
  FrameQueue(const FrameQueue&) = delete;
  FrameQueue& operator=(const FrameQueue&) = delete;
  ~FrameQueue() {
    while (!empty()) release(pop());
  }

  bool empty() const { return head_ == nullptr; }
  size_t size() const { return size_; }
  /// Null if empty. Frame::next leads to the rest.
  Frame* front() const { return head_; }

  void push(Frame* frame) {
    frame->next = nullptr;
    (empty() ? head_ : tail_->next) = frame;
    tail_ = frame;
    ++size_;
  }

  Frame* pop() {
    Frame* const frame = head_;
    head_ = frame->next;
    --size_;
    return frame;
  }

 private:
  Frame* head_ = nullptr;
  Frame* tail_ = nullptr;
  size_t size_ = 0;
};

}  // namespace millrace
