#include "net/dpdk/mbuf.h"

#include <fmt/core.h>
#include <rte_errno.h>

#include <limits>
#include <new>

#include "net/dpdk/eal.h"

namespace millrace::net::dpdk {
namespace {

static_assert(RTE_PKTMBUF_HEADROOM >= kFrameHeadroom);

constexpr size_t kNoteBytes = round_up(sizeof(MbufNote), kCacheLineBytes);
constexpr size_t kMaxBufferBytes = std::numeric_limits<uint16_t>::max() - RTE_PKTMBUF_HEADROOM;
constexpr size_t kPageBytes = 4 * kKiB;
constexpr size_t kObjectHeaderBytes = round_up(sizeof(rte_mempool_objhdr), kCacheLineBytes);

size_t mbuf_bytes(const MempoolShape& shape) {
  return sizeof(rte_mbuf) + kNoteBytes + RTE_PKTMBUF_HEADROOM + shape.buffer_bytes;
}

void init_mbuf(rte_mempool* mempool, void* prefault, void* object, unsigned index) {
  if (*static_cast<bool*>(prefault)) std::memset(object, 0, mempool->elt_size);
  rte_pktmbuf_init(mempool, nullptr, object, index);
  new (&note_of(static_cast<rte_mbuf*>(object))) MbufNote;
}

rte_mempool* try_make_mempool(const std::string& name, const MempoolShape& shape, int socket) {
  rte_pktmbuf_pool_private layout{};
  layout.mbuf_data_room_size = static_cast<uint16_t>(RTE_PKTMBUF_HEADROOM + shape.buffer_bytes);
  layout.mbuf_priv_size = kNoteBytes;
  bool prefault = shape.prefault;
  const size_t object_bytes =
      shape.fills_pages ? kPageBytes - kObjectHeaderBytes : mbuf_bytes(shape);
  const unsigned flags = (shape.for_dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG) |
                         (shape.fills_pages ? RTE_MEMPOOL_F_NO_SPREAD : 0);
  return rte_mempool_create(name.c_str(), shape.mbuf_count, static_cast<unsigned>(object_bytes),
                            shape.cache_mbufs, sizeof(layout), rte_pktmbuf_pool_init, &layout,
                            init_mbuf, &prefault, socket, flags);
}

}  // namespace

size_t MbufQueue::clear() {
  size_t count = 0;
  for (; !empty(); ++count) rte_pktmbuf_free(pop());
  return count;
}

size_t MempoolShape::memory_bytes() const {
  // Each object has a header, a slot in the ring, and padding that spreads it over memory channels.
  constexpr size_t kObjectOverheadBytes = 5 * kCacheLineBytes;
  constexpr size_t kPoolOverheadBytes = 64 * kKiB;
  const size_t caches = cache_mbufs > 0 ? RTE_MAX_LCORE * sizeof(rte_mempool_cache) : 0;
  const size_t object = mbuf_bytes(*this) + kObjectOverheadBytes;
  const size_t placed = for_dma ? round_up(object, kPageBytes) + kCacheLineBytes : object;
  return kPoolOverheadBytes + caches + placed * mbuf_count;
}

Mempool make_mempool(const std::string& name, const MempoolShape& shape) {
  if (shape.buffer_bytes > kMaxBufferBytes) {
    fail(fmt::format("a frame of {} bytes does not fit an mbuf", shape.buffer_bytes),
         fmt::format("use frames of up to {} bytes", kMaxBufferBytes - kFrameTailroom));
  }
  Mempool mempool;
  if (shape.numa_node) {
    mempool.reset(try_make_mempool(name, shape, static_cast<int>(*shape.numa_node)));
  }
  if (!mempool) mempool.reset(try_make_mempool(name, shape, SOCKET_ID_ANY));
  if (!mempool) {
    fail(fmt::format("DPDK cannot make a pool of {} frames: {}", shape.mbuf_count,
                     rte_strerror(rte_errno)),
         "free some memory or huge pages, and check that librte-mempool-ring is installed");
  }
  return mempool;
}

MbufPool::MbufPool(Mempool mempool, uint32_t frame_capacity, uint32_t frame_limit)
    : mempool_(std::move(mempool)), capacity_(frame_capacity), frames_left_(frame_limit) {}

Frame* MbufPool::acquire() {
  if (frames_left_ == 0) return nullptr;
  rte_mbuf* const mbuf = idle_.empty() ? rte_pktmbuf_alloc(mempool_.get()) : idle_.pop();
  if (mbuf == nullptr) return nullptr;
  --frames_left_;
  Frame& frame = note_of(mbuf).frame;
  frame = {.data = static_cast<std::byte*>(mbuf->buf_addr) + RTE_PKTMBUF_HEADROOM,
           .capacity = capacity_,
           .pool = this};
  return &frame;
}

void MbufPool::release(Frame* frame) {
  ++frames_left_;
  rte_mbuf* const mbuf = mbuf_of(frame);
  if (rte_mbuf_refcnt_read(mbuf) == 1) {
    idle_.push_front(mbuf);
  } else {
    rte_pktmbuf_free(mbuf);  // Whoever lets go last returns it to the mempool.
  }
}

void ArrivedFrames::release(Frame* frame) { rte_pktmbuf_free(mbuf_of(frame)); }

}  // namespace millrace::net::dpdk
