// Frames that are mbufs, and their pools.
#pragma once

#include <rte_mbuf.h>

#include <atomic>
#include <memory>
#include <string>

#include "alloc/frame.h"
#include "alloc/pages.h"
#include "net/network.h"

namespace millrace::net::dpdk {

/// What has become of a packet that was to be sent.
enum class Fate : uint8_t { waiting, taken, dropped };

/// Fills an mbuf's private area.
struct MbufNote {
  Frame frame;
  /// For MbufQueue. Frame::next is taken: the link holds a sent frame in a queue of its own.
  rte_mbuf* next = nullptr;
  // Of a packet to send. Only the core that has the packet changes `holders`.
  std::atomic<uint8_t> holders{0};
  std::atomic<Fate> fate{Fate::waiting};
  // Of a link's packet that arrived.
  CoreAddress peer;
  // Of a feed's.
  uint16_t sender_port = 0;
  uint32_t sender_ipv4 = 0;
  uint32_t subscription = 0;
  std::chrono::nanoseconds received{};
};
static_assert(sizeof(MbufNote) == kCacheLineBytes);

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

  /// Drops the packets, and returns how many there were.
  size_t clear();

 private:
  rte_mbuf* head_ = nullptr;
  rte_mbuf* tail_ = nullptr;
};

/// Packets from any cores to one core. A sender that is descheduled holds nobody up.
class alignas(2 * kCacheLineBytes) Mailbox {
 public:
  Mailbox() = default;
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  bool empty() const { return newest_.load(std::memory_order_relaxed) == nullptr; }
  /// Roughly.
  uint32_t size() const { return size_.load(std::memory_order_relaxed); }
  /// Empties `packets`, which must hold some.
  void post(MbufQueue& packets);
  /// Appends all to `packets`, oldest first.
  void collect(MbufQueue& packets);

 private:
  std::atomic<rte_mbuf*> newest_{nullptr};
  std::atomic<uint32_t> size_{0};
};

struct MempoolShape {
  uint32_t mbuf_count = 0;
  uint32_t buffer_bytes = 0;  // After the headroom.
  uint32_t cache_mbufs = 0;   // For each core.
  NumaNode numa_node{};
  bool prefault = false;
  bool fills_pages = false;  // Whether each mbuf is enlarged to exactly one page.

  /// An upper bound on the DPDK memory that the pool takes.
  size_t memory_bytes() const;
};

struct MempoolFreer {
  void operator()(rte_mempool* mempool) const { rte_mempool_free(mempool); }
};
using Mempool = std::unique_ptr<rte_mempool, MempoolFreer>;

Mempool make_mempool(const MempoolShape& shape);

class MbufSource {
 public:
  virtual ~MbufSource() = default;
  /// Fills all of `mbufs` and returns 0, or returns a negative errno.
  virtual int draw(std::span<void*> mbufs) = 0;
};

/// A mempool with no mbufs of its own, which a driver can allocate from as from any other.
Mempool make_front_mempool(MbufSource& source, uint32_t buffer_bytes);

/// Frames for one core to fill. Their mbufs never leave the pool: freeing one, as a device does
/// when it has sent it, only clears its note's `holders`. Counting references instead would cost a
/// locked instruction, which makes a packet wait for every store before it. The mempool holds more
/// than `frame_limit` mbufs, because a device may hold one long after the frame's release.
class MbufPool final : public FramePool {
 public:
  MbufPool(const MempoolShape& shape, uint32_t frame_capacity, uint32_t frame_limit);

  Frame* acquire() override;
  void release(Frame* frame) override;
  uint32_t frame_capacity() const override { return capacity_; }

 private:
  /// Looks at up to `count` of the lent frames, oldest first.
  Frame* take_returned(size_t count);

  Mempool mempool_;
  uint32_t capacity_;
  // Only the owner touches these, and it does so for every frame.
  alignas(kCacheLineBytes) uint32_t frames_left_;
  Frame* idle_ = nullptr;  // The last released is first, as it is likeliest to be in cache.
  // Released while a device had them.
  Frame* oldest_lent_ = nullptr;
  Frame* newest_lent_ = nullptr;
  size_t lent_count_ = 0;
  Frame* unused_ = nullptr;
};

/// Makes a packet of an MbufPool's frame and the `header_bytes` before it, which is to be sent or
/// freed.
inline rte_mbuf* packet_for(Frame& frame, size_t header_bytes) {
  rte_mbuf* const mbuf = mbuf_of(&frame);
  mbuf->data_off =
      static_cast<uint16_t>(frame.data - header_bytes - static_cast<std::byte*>(mbuf->buf_addr));
  mbuf->data_len = static_cast<uint16_t>(header_bytes + frame.size);
  mbuf->pkt_len = mbuf->data_len;
  note_of(mbuf).fate.store(Fate::waiting, std::memory_order_relaxed);
  note_of(mbuf).holders.store(1, std::memory_order_relaxed);
  return mbuf;
}

/// Where frames that arrived go when released, on any core. It has none to give.
class ArrivedFrames final : public FramePool {
 public:
  Frame* acquire() override { return nullptr; }
  void release(Frame* frame) override;
  uint32_t frame_capacity() const override { return 0; }
};

}  // namespace millrace::net::dpdk
