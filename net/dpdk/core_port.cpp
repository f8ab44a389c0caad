#include "net/dpdk/core_port.h"

#include "net/dpdk/eal.h"

namespace millrace::net::dpdk {
namespace {

static_assert(kPacketHeaderBytes + kLinkHeaderBytes <= kFrameHeadroom);

constexpr Duration kFullRingRetry = std::chrono::microseconds(200);

void deliver(rte_mbuf* mbuf, PacketSink& sink) {
  MbufNote& note = note_of(mbuf);
  sink.on_packet(note.peer, FramePtr(&note.frame));
}

/// What every core does for itself: its pools, and its packets' IPv4 and UDP headers.
class CorePort : public PacketPort {
 public:
  CorePort(uint16_t core, CorePools& pools, Gateway& gateway)
      : pools_(pools),
        gateway_(gateway),
        address_(gateway.addresses().address_of({gateway.addresses().self(), core})) {}

  FramePool& pool() final { return pools_.send; }
  FramePool& local_pool() final { return pools_.local; }
  FramePool& reserve() final { return pools_.reserve; }

 protected:
  Gateway& gateway() const { return gateway_; }

  /// Makes a packet of the frame's own mbuf, and returns a second reference to it.
  rte_mbuf* packet_for(CoreAddress to, Frame& frame) const {
    constexpr size_t kHeaderBytes = kPacketHeaderBytes + kLinkHeaderBytes;
    rte_mbuf* const mbuf = mbuf_of(&frame);
    mbuf->data_off =
        static_cast<uint16_t>(frame.data - kHeaderBytes - static_cast<std::byte*>(mbuf->buf_addr));
    mbuf->data_len = static_cast<uint16_t>(kHeaderBytes + frame.size);
    mbuf->pkt_len = mbuf->data_len;
    const Checksums checksums = gateway_.checksums();
    if (checksums == Checksums::offloaded) {
      mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM;
      mbuf->l2_len = kEthernetHeaderBytes;
      mbuf->l3_len = kIpv4HeaderBytes;
    }
    write_udp_headers(packet_of(mbuf), address_, gateway_.addresses().address_of(to), checksums);
    note_of(mbuf).peer = to;
    rte_mbuf_refcnt_update(mbuf, 1);
    return mbuf;
  }

 private:
  ThreadRegistration registration_;
  CorePools& pools_;
  Gateway& gateway_;
  UdpAddress address_;
};

class GatewayPort final : public CorePort {
 public:
  using CorePort::CorePort;

  void transmit(CoreAddress to, Frame& frame) override { gateway().send(packet_for(to, frame)); }
  void flush(Instant /*now*/) override { gateway().flush(); }

  size_t receive(Instant now, PacketSink& sink) override {
    size_t handled = gateway().poll(now, arrived_);
    for (; !arrived_.empty(); ++handled) deliver(arrived_.pop(), sink);
    return handled;
  }

  bool has_handed_over_packets() const override { return gateway().has_handed_over_packets(); }
  bool must_be_polled() const override { return gateway().has_devices(); }
  Instant next_deadline() const override { return gateway().next_deadline(); }

  void add_discards(LinkCounters& counters) const override {
    counters.strays += gateway().discards().strays;
    counters.overflows += gateway().discards().overflows;
  }

 private:
  MbufQueue arrived_;
};

class HandOverPort final : public CorePort {
 public:
  HandOverPort(uint16_t core, CorePools& pools, Gateway& gateway)
      : CorePort(core, pools, gateway), rings_(gateway.hand_over(core)) {}

  void transmit(CoreAddress to, Frame& frame) override { leaving_.push(packet_for(to, frame)); }

  void flush(Instant now) override {
    if (leaving_.empty()) return;
    retry_at_ = kNever;
    while (!leaving_.empty()) {
      rte_mbuf* const mbuf = leaving_.pop();
      if (!rings_.outbound.try_push(mbuf)) {
        leaving_.push_front(mbuf);
        retry_at_ = now + kFullRingRetry;
        break;
      }
    }
    gateway().wake_core_0();
  }

  size_t receive(Instant /*now*/, PacketSink& sink) override {
    size_t handled = 0;
    rte_mbuf* mbuf = nullptr;
    for (; handled < kBurstPackets && rings_.inbound.try_pop(mbuf); ++handled) deliver(mbuf, sink);
    return handled;
  }

  Instant listened_until(Instant /*now*/) const override { return gateway().listened_until(); }
  bool has_handed_over_packets() const override { return !rings_.inbound.empty(); }
  bool must_be_polled() const override { return false; }
  Instant next_deadline() const override { return retry_at_; }

 private:
  HandOver& rings_;
  MbufQueue leaving_;
  Instant retry_at_ = kNever;
};

}  // namespace

std::unique_ptr<PacketPort> make_core_port(uint16_t core, CorePools& pools, Gateway& gateway) {
  if (core == 0) return std::make_unique<GatewayPort>(core, pools, gateway);
  return std::make_unique<HandOverPort>(core, pools, gateway);
}

}  // namespace millrace::net::dpdk
