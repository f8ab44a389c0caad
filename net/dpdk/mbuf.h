// Frames that are mbufs, and their pools.
#pragma once

#include <rte_mbuf.h>

#include <memory>
#include <string>

#include "alloc/frame.h"
#include "alloc/pages.h"
#include "net/network.h"

namespace millrace::net::dpdk {

/// Fills an mbuf's private area.
struct MbufNote {
  Frame frame;
  /// For MbufQueue. Frame::next is taken: the link holds a sent frame in a queue of its own.
  rte_mbuf* next = nullptr;
  /// Where the packet goes, or where it came from.
  CoreAddress peer;
};

inline MbufNote& note_of(rte_mbuf* mbuf) { return *reinterpret_cast<MbufNote*>(mbuf + 1); }
inline rte_mbuf* mbuf_of(Frame* frame) { return reinterpret_cast<rte_mbuf*>(frame) - 1; }

inline MutableBytes packet_of(rte_mbuf* mbuf) {
  return {static_cast<std::byte*>(mbuf->buf_addr) + mbuf->data_off, mbuf->data_len};
}

/// First in, first out, linked through the notes. Owns a reference to each mbuf.
class MbufQueue {
 public:
  MbufQueue() = default;
  MbufQueue(const MbufQueue&) = delete;
  MbufQueue& operator=(const MbufQueue&) = delete;
  ~MbufQueue() { clear(); }

  bool empty() const { return head_ == nullptr; }

  void push(rte_mbuf* mbuf) {
    note_of(mbuf).next = nullptr;
    (empty() ? head_ : note_of(tail_).next) = mbuf;
    tail_ = mbuf;
  }

  /// Puts back what pop() gave.
  void push_front(rte_mbuf* mbuf) {
    if (empty()) tail_ = mbuf;
    note_of(mbuf).next = head_;
    head_ = mbuf;
  }

  rte_mbuf* pop() {
    rte_mbuf* const mbuf = head_;
    head_ = note_of(mbuf).next;
    return mbuf;
  }

  /// Returns how many there were.
  size_t clear();

 private:
  rte_mbuf* head_ = nullptr;
  rte_mbuf* tail_ = nullptr;
};

struct MempoolShape {
  uint32_t mbuf_count = 0;
  uint32_t buffer_bytes = 0;  // After the headroom.
  uint32_t cache_mbufs = 0;   // For each core.
  NumaNode numa_node{};
  bool for_dma = false;  // Whether each mbuf must be contiguous to a device.
  bool prefault = false;
  bool fills_pages = false;  // Whether each mbuf is enlarged to exactly one page.

  /// An upper bound on the DPDK memory that the pool takes.
  size_t memory_bytes() const;
};

struct MempoolFreer {
  void operator()(rte_mempool* mempool) const { rte_mempool_free(mempool); }
};
using Mempool = std::unique_ptr<rte_mempool, MempoolFreer>;

Mempool make_mempool(const std::string& name, const MempoolShape& shape);

/// Frames for one core to fill. The mempool holds more than `frame_limit` mbufs, because a device
/// may keep its reference to a frame long after the frame's release.
class MbufPool final : public FramePool {
 public:
  MbufPool(Mempool mempool, uint32_t frame_capacity, uint32_t frame_limit);

  Frame* acquire() override;
  void release(Frame* frame) override;
  uint32_t frame_capacity() const override { return capacity_; }

 private:
  Mempool mempool_;
  uint32_t capacity_;
  // Only the owner touches these, and it does so for every frame.
  alignas(kCacheLineBytes) uint32_t frames_left_;
  MbufQueue idle_;  // The last released is first, as it is likeliest to be in cache.
};

/// Where frames that arrived go when released, on any core. It has none to give.
class ArrivedFrames final : public FramePool {
 public:
  Frame* acquire() override { return nullptr; }
  void release(Frame* frame) override;
  uint32_t frame_capacity() const override { return 0; }
};

}  // namespace millrace::net::dpdk
