#include "net/dpdk/zero_copy.h"

#include <fcntl.h>
#include <rte_ethdev.h>
#include <rte_memory.h>

// net_memif closes the descriptor that this gives it, though that is the EAL's own. A second
// connection would then hand its peer whatever file has the number by then. So this takes the place
// of the EAL's function, and gives a copy. The driver calls it under the lock of a walk.
extern "C" int rte_memseg_get_fd(const rte_memseg* ms) {
  const int descriptor = rte_memseg_get_fd_thread_unsafe(ms);
  return descriptor < 0 ? descriptor : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

namespace millrace::net::dpdk {
namespace {

// The holders of a sent mbuf.
constexpr uint8_t kLedgerOnly = 1;
constexpr uint8_t kLedgerAndDriver = 2;

void return_to_pool(rte_mbuf* mbuf) { note_of(mbuf).holders.store(0, std::memory_order_release); }

}  // namespace

bool memory_suits_zero_copy() {
  struct Block {
    const rte_memseg_list* list = nullptr;
    size_t bytes = 0;
  } block;
  const auto extend = [](const rte_memseg_list* list, const rte_memseg* segment, void* state) {
    Block& so_far = *static_cast<Block*>(state);
    if (so_far.list == nullptr) so_far.list = list;
    const bool follows = list == so_far.list &&
                         segment->addr == static_cast<char*>(list->base_va) + so_far.bytes &&
                         rte_memseg_get_fd_thread_unsafe(segment) >= 0;
    so_far.bytes += segment->len;
    return follows ? 0 : -1;
  };
  return rte_memseg_walk(extend, &block) == 0 && block.bytes <= UINT32_MAX;
}

void forbid_more_memory() {
  const auto refuse = [](int /*socket*/, size_t /*limit*/, size_t /*wanted*/) { return -1; };
  for (unsigned index = 0; index < rte_socket_count(); ++index) {
    rte_mem_alloc_validator_register("millrace", refuse, rte_socket_id_by_idx(index), 0);
  }
}

ZeroCopyLedger::ZeroCopyLedger(rte_mempool& receive_pool, uint32_t ring_slots)
    : receive_pool_(receive_pool),
      front_(make_front_mempool(*this,
                                rte_pktmbuf_data_room_size(&receive_pool) - RTE_PKTMBUF_HEADROOM)),
      posted_(2 * size_t{ring_slots}),
      sent_(ring_slots) {}

int ZeroCopyLedger::draw(std::span<void*> mbufs) {
  const int result =
      rte_mempool_get_bulk(&receive_pool_, mbufs.data(), static_cast<unsigned>(mbufs.size()));
  if (result != 0) return result;
  for (void* const mbuf : mbufs) posted_.push(static_cast<rte_mbuf*>(mbuf));
  return 0;
}

void ZeroCopyLedger::on_received(std::span<rte_mbuf* const> packets) {
  for (const rte_mbuf* const packet : packets) {
    for (uint16_t segment = 0; segment < packet->nb_segs; ++segment) posted_.pop();
  }
}

uint16_t ZeroCopyLedger::send(uint16_t port, std::span<rte_mbuf*> packets) {
  const uint16_t accepted =
      rte_eth_tx_burst(port, 0, packets.data(), static_cast<uint16_t>(packets.size()));
  for (; sent_.size() > 0 && note_of(sent_.front()).holders == kLedgerOnly; sent_.pop()) {
    return_to_pool(sent_.front());
  }
  for (rte_mbuf* const mbuf : packets.first(accepted)) {
    note_of(mbuf).holders.store(kLedgerAndDriver, std::memory_order_relaxed);
    sent_.push(mbuf);
  }
  return accepted;
}

void ZeroCopyLedger::settle() {
  for (; posted_.size() > 0; posted_.pop()) rte_pktmbuf_free(posted_.front());
  for (; sent_.size() > 0; sent_.pop()) return_to_pool(sent_.front());
}

}  // namespace millrace::net::dpdk
