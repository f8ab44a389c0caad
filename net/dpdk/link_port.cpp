#include "net/dpdk/link_port.h"

#include <algorithm>

#include "net/dpdk/eal.h"

namespace millrace::net::dpdk {
namespace {

static_assert(kEthernetHeaderBytes + kVlanTagBytes + kIpv4HeaderBytes + kUdpHeaderBytes +
                  kLinkHeaderBytes <=
              kFrameHeadroom);

constexpr unsigned kBurstsPerPoll = 2;

/// It outlives every port, as frames may.
ArrivedFrames arrived_frames;

class LinkPort final : public PacketPort {
 public:
  LinkPort(uint16_t core, const AddressBook& addresses, CorePools& pools,
           std::span<const std::unique_ptr<Nic>> nics, bool is_point_to_point)
      : pools_(pools),
        addresses_(addresses),
        first_core_(addresses.address_of({addresses.self(), 0})),
        cores_(nics.front()->members()),
        is_point_to_point_(is_point_to_point) {
    anyone_.set_mac(kBroadcastMac);
    for (const auto& nic : nics) shares_.push_back(&nic->share(core));
    for (size_t node = 0; node < addresses.node_count(); ++node) {
      add_route(static_cast<uint16_t>(node), core);
    }
  }

  FramePool& pool() override { return pools_.send; }
  FramePool& local_pool() override { return pools_.local; }
  FramePool& reserve() override { return pools_.reserve; }
  bool is_shared_memory() const override { return is_point_to_point_; }

  void transmit(CoreAddress to, Frame& frame) override {
    const Route& route = routes_[to.node];
    const std::optional<MacAddress> mac = route.next_hop->mac();
    if (!mac) return;  // ARP is asking, and the link repeats what it sends.
    rte_mbuf* const mbuf = packet_for(frame, route.headers.bytes() + kLinkHeaderBytes);
    route.share->nic().address(mbuf, route.headers, *mac, to.core);
    route.share->send(mbuf);
  }

  void flush(Instant /*now*/) override {
    for (NicShare* const share : shares_) share->flush();
  }

  size_t receive(Instant now, PacketSink& sink) override {
    size_t handled = 0;
    for (NicShare* const share : shares_) {
      CoreSorter sorter{*this, share, sink};
      handled += share->poll(now, kBurstsPerPoll, sorter);
    }
    return handled;
  }

  Instant listened_until(Instant now) const override { return shares_[0]->listened_until(now); }
  bool has_handed_over_packets() const override {
    return std::ranges::any_of(shares_, &NicShare::has_handed_over_packets);
  }
  bool must_be_polled() const override { return shares_[0]->reads_device(); }

  Instant next_deadline() const override {
    Instant deadline = kNever;
    for (const NicShare* const share : shares_) {
      deadline = std::min(deadline, share->next_deadline());
    }
    return deadline;
  }

  void add_discards(LinkCounters& counters) const override {
    for (const NicShare* const share : shares_) {
      counters.strays += share->discards().strays;
      counters.corrupt += share->discards().corrupt;
      counters.overflows += share->discards().overflows;
      if (share->member() == 0) counters.overflows += share->nic().missed();
    }
  }

 private:
  struct Route {
    UdpHeaders headers;
    const Neighbour* next_hop;
    NicShare* share;
  };

  struct CoreSorter {
    const LinkPort& port;
    const NicShare* share;
    PacketSink& sink;

    static void begin_burst() {}
    static void on_overflow(rte_mbuf* /*mbuf*/) {}

    std::optional<uint16_t> sort(rte_mbuf* mbuf, const Arrival& datagram) const {
      const auto core = static_cast<uint16_t>(datagram.to.port - port.first_core_.port);
      const std::optional<CoreAddress> peer = port.addresses_.peer_at(datagram.from);
      if (datagram.to.ipv4 != port.first_core_.ipv4 || core >= port.cores_ || !peer ||
          port.routes_[peer->node].share != share) {
        return std::nullopt;
      }
      note_of(mbuf).peer = *peer;
      frame_payload(mbuf, datagram.payload, &arrived_frames);
      return core;
    }

    void deliver(rte_mbuf* mbuf) const {
      MbufNote& note = note_of(mbuf);
      sink.on_packet(note.peer, FramePtr(&note.frame));
    }
  };

  /// This node's own is a filler.
  void add_route(uint16_t node, uint16_t core) {
    const uint16_t self = addresses_.self();
    const bool has_own_device = is_point_to_point_ && node != self;
    NicShare* const share = shares_[has_own_device ? node - (node > self ? 1U : 0U) : 0];
    const UdpRoute route{.from_port = addresses_.address_of({self, core}).port,
                         .to = addresses_.address_of({node, 0})};
    const Neighbour* next_hop = &anyone_;
    if (!is_point_to_point_ && node != self) {
      next_hop = share->nic().with_host(
          [&](Host& host) { return &host.arp().neighbour_for(route.to.ipv4); });
    }
    routes_.push_back({share->nic().headers_for(route), next_hop, share});
  }

  ThreadRegistration registration_;
  CorePools& pools_;
  const AddressBook& addresses_;
  UdpAddress first_core_;
  size_t cores_;
  bool is_point_to_point_;
  Neighbour anyone_;
  std::vector<NicShare*> shares_;
  std::vector<Route> routes_;  // By node.
};

}  // namespace

std::unique_ptr<PacketPort> make_link_port(uint16_t core, const AddressBook& addresses,
                                           CorePools& pools,
                                           std::span<const std::unique_ptr<Nic>> nics,
                                           bool is_point_to_point) {
  return std::make_unique<LinkPort>(core, addresses, pools, nics, is_point_to_point);
}

}  // namespace millrace::net::dpdk
