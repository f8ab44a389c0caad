#pragma once

#include <span>
#include <vector>

#include "net/dpdk/mbuf.h"

namespace millrace::net::dpdk {

/// Whether DPDK's memory is the one block, under 4 GiB, that a zero-copy memif takes it to be.
bool memory_suits_zero_copy();
/// Keeps it so.
void forbid_more_memory();

/// The mbufs that a zero-copy memif has lent its peer. The driver forgets them when the peer goes,
/// so without this every restart of a peer would shrink the pools.
class ZeroCopyLedger final : private MbufSource {
 public:
  ZeroCopyLedger(rte_mempool& receive_pool, uint32_t ring_slots);
  ZeroCopyLedger(const ZeroCopyLedger&) = delete;
  ZeroCopyLedger& operator=(const ZeroCopyLedger&) = delete;

  /// For the driver: it draws on the receive pool, and notes what was drawn.
  rte_mempool& pool() { return *front_; }
  void on_received(std::span<rte_mbuf* const> packets);

  /// As rte_eth_tx_burst, which is also when the driver lets go of what the peer has read.
  uint16_t send(uint16_t port, std::span<rte_mbuf*> packets);
  size_t unread_packets() const { return sent_.size(); }

  /// Takes all back. The device must have stopped.
  void settle();

 private:
  class Entries {
   public:
    explicit Entries(size_t capacity) : slots_(capacity) {}
    size_t size() const { return pushed_ - popped_; }
    rte_mbuf* front() const { return slots_[popped_ & (slots_.size() - 1)]; }
    void push(rte_mbuf* mbuf) { slots_[pushed_++ & (slots_.size() - 1)] = mbuf; }
    void pop() { ++popped_; }

   private:
    std::vector<rte_mbuf*> slots_;
    size_t pushed_ = 0;
    size_t popped_ = 0;
  };

  int draw(std::span<void*> mbufs) override;

  rte_mempool& receive_pool_;
  Mempool front_;
  Entries posted_;
  Entries sent_;
};

}  // namespace millrace::net::dpdk
