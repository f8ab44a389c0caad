// A device as a station on its network, shared between the cores that use it.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "net/dpdk/device.h"
#include "net/dpdk/memif_keeper.h"
#include "net/ip/host.h"

namespace millrace::net::dpdk {

class NicShare;

/// Packets of ARP, ICMP and IGMP that may be on their way out.
inline constexpr uint32_t kControlPackets = 256;

struct NicSettings {
  DevicePlan plan;
  uint32_t ipv4 = 0;
  Segment segment{};
  /// One for each member, which is a core that uses the device. It may be null.
  std::vector<Doorbell*> doorbells{};
  /// Packets that may wait for a member that did not read them itself.
  uint32_t hand_over_packets = 0;
  /// A backlog that has not moved for this long is dropped.
  Duration stuck_limit{};
  /// Whether it is a memif that leads straight to one other node.
  bool is_point_to_point = false;

  MempoolShape control_pool() const;
};

/// Member M reads the queues whose number is M modulo the members, and sends on the queue M modulo
/// the queues. What it cannot do itself, it hands over. Member 0 also runs the timers.
class Nic final : private Wire {
 public:
  Nic(const NicSettings& settings, rte_mempool& receive_pool);
  /// Sends what is waiting. No core may be polling, and MemifKeeper::end() must have been called.
  ~Nic() override;

  Device& device() { return device_; }
  const Station& station() const { return station_; }
  size_t members() const { return shares_.size(); }
  NicShare& share(size_t member) { return *shares_[member]; }
  /// Says that each member's packets arrive in the queue that it sends on.
  void set_steered() { is_steered_ = true; }

  UdpHeaders headers_for(const UdpRoute& route) const { return {station_, route, checksums_}; }
  /// Completes a packet from packet_for().
  void address(rte_mbuf* mbuf, const UdpHeaders& headers, const MacAddress& next_hop,
               uint16_t port_offset = 0) const {
    headers.write(packet_of(mbuf), next_hop, port_offset);
    if (checksums_ != Checksums::offloaded) return;
    mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM;
    mbuf->l2_len = station_.ethernet_header_bytes() & 0x7fU;
    mbuf->l3_len = kIpv4HeaderBytes;
  }

  /// Calls `use(host)` under the lock that also guards the device's settings. Not for datagrams.
  template <typename Use>
  auto with_host(const Use& use) {
    const std::scoped_lock lock(mutex_);
    host_deadline_.store({}, std::memory_order_relaxed);
    return use(host_);
  }

  /// The packets so far that arrived at a full queue, as last counted.
  uint64_t missed() const { return missed_.load(std::memory_order_relaxed); }
  void count_missed();

 private:
  friend class NicShare;

  void send(Bytes packet) override;
  void warn(std::string_view topic, std::string_view message) override;
  void run_timers(Instant now, bool is_hearing);

  // Before the device, which may hold its frames.
  MbufPool control_pool_;
  Device device_;
  Station station_;
  Checksums checksums_;
  bool is_steered_ = false;
  uint32_t hand_over_packets_;
  Duration stuck_limit_;
  std::vector<std::unique_ptr<NicShare>> shares_;

  alignas(kCacheLineBytes) std::mutex mutex_;
  Host host_;
  std::atomic<Instant> host_deadline_{};
  std::atomic<uint64_t> missed_{0};
  // Member 0's.
  bool is_up_ = false;
  Instant next_link_check_{};
  Instant next_keep_alive_{};
};

/// What NicShare::poll needs of its caller.
template <typename T>
concept Sorter = requires(T sorter, rte_mbuf* mbuf, const Arrival& datagram) {
  sorter.begin_burst();
  // The member that a datagram is for, after describing it in the mbuf's note; none for a stray.
  { sorter.sort(mbuf, datagram) } -> std::same_as<std::optional<uint16_t>>;
  // Takes over a packet that some member's sort() found to be for this one.
  sorter.deliver(mbuf);
  // That member has no room for it.
  sorter.on_overflow(mbuf);
};

/// One member's use of a Nic. Only that core may call it.
class NicShare {
 public:
  struct Discards {
    uint64_t strays = 0;
    uint64_t corrupt = 0;
    uint64_t overflows = 0;
  };

  NicShare(Nic& nic, uint16_t member, const NicSettings& settings);

  Nic& nic() const { return nic_; }
  uint16_t member() const { return member_; }
  uint16_t queue() const { return queue_; }

  /// Takes over a reference to a whole packet.
  void send(rte_mbuf* mbuf) { leaving_.push(mbuf); }
  void flush() {
    if (!leaving_.empty()) send_all();
  }

  /// Reads up to `bursts` from each of its queues, and returns the packets handled.
  template <Sorter T>
  size_t poll(Instant now, unsigned bursts, T& sorter);

  bool reads_device() const { return member_ == queue_; }
  bool has_handed_over_packets() const { return !inbox_.empty() || !outbox_.empty(); }
  Instant next_deadline() const;
  /// Roughly when every queue that may hold this member's packets was last read.
  Instant listened_until(Instant now) const;
  const Discards& discards() const { return discards_; }

 private:
  friend class Nic;

  bool may_use_device() const { return !keeper_ || keeper_->is_cores_turn(); }
  template <Sorter T>
  void sort(std::span<rte_mbuf*> packets, Instant now, T& sorter);
  Arrival parse(rte_mbuf* mbuf) const;
  void on_other_packet(rte_mbuf* mbuf, const Arrival& arrival, Instant now);
  bool try_hand_over(uint16_t member, rte_mbuf* mbuf);
  void end_run();
  void post(Mailbox& mailbox, MbufQueue& packets);
  size_t forward_outbox();
  void send_all();
  void transmit();
  void keep_house(Instant now);

  Nic& nic_;
  Device& device_;
  uint16_t member_;
  uint16_t queue_;
  uint16_t queues_;
  uint16_t members_;
  bool saw_full_burst_ = false;
  MbufQueue leaving_;
  Instant stuck_since_ = kNever;
  Instant last_arrival_{};
  Instant next_housekeeping_{};
  std::optional<MemifKeeper> keeper_;
  // Packets in a row for one other member.
  MbufQueue run_;
  uint16_t run_member_ = 0;
  Instant next_count_{};
  Discards discards_;

  // Other members use these.
  alignas(kCacheLineBytes) Doorbell* doorbell_;
  std::atomic<Instant> listened_until_{};
  Mailbox inbox_;
  Mailbox outbox_;
};

template <Sorter T>
size_t NicShare::poll(Instant now, unsigned bursts, T& sorter) {
  size_t handled = 0;
  if (!inbox_.empty()) {
    MbufQueue arrived;
    inbox_.collect(arrived);
    for (; !arrived.empty(); ++handled) sorter.deliver(arrived.pop());
  }
  if (!reads_device()) return handled;
  if (now >= next_housekeeping_) keep_house(now);
  if (!outbox_.empty()) handled += forward_outbox();
  for (unsigned queue = queue_; queue < queues_ && may_use_device(); queue += members_) {
    for (unsigned left = bursts; left > 0; --left) {
      std::array<rte_mbuf*, kBurstPackets> burst;
      const std::span<rte_mbuf*> packets = device_.receive(static_cast<uint16_t>(queue), burst);
      if (packets.empty()) break;
      sort(packets, now, sorter);
      handled += packets.size();
      if (packets.size() < kBurstPackets) break;
      saw_full_burst_ = true;
    }
  }
  if (keeper_) keeper_->tend(now, last_arrival_);
  return handled;
}

template <Sorter T>
void NicShare::sort(std::span<rte_mbuf*> packets, Instant now, T& sorter) {
  last_arrival_ = now;
  sorter.begin_burst();
  // Another core or a device wrote them, so their first lines are fetched side by side.
  for (rte_mbuf* const mbuf : packets) {
    const MutableBytes packet = packet_of(mbuf);
    const size_t ahead = std::min(packet.size(), packets.size() == 1 ? kKiB / 2 : kKiB / 8);
    for (size_t at = 0; at < ahead; at += kCacheLineBytes) rte_prefetch0(&packet[at]);
  }
  for (rte_mbuf* const mbuf : packets) {
    const Arrival arrival = parse(mbuf);
    const std::optional<uint16_t> member =
        arrival.kind == Arrival::Kind::udp ? sorter.sort(mbuf, arrival) : std::nullopt;
    if (!member) {
      on_other_packet(mbuf, arrival, now);
    } else if (*member == member_) {
      sorter.deliver(mbuf);
    } else if (!try_hand_over(*member, mbuf)) {
      sorter.on_overflow(mbuf);
      rte_pktmbuf_free(mbuf);
    }
  }
  if (!run_.empty()) end_run();
}

inline Arrival NicShare::parse(rte_mbuf* mbuf) const {
  // Some NICs take the tag off, or spread a packet over mbufs, without being asked.
  if (mbuf->nb_segs > 1) rte_pktmbuf_linearize(mbuf);
  if ((mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0) rte_vlan_insert(&mbuf);
  const bool is_checked =
      (mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
  return parse_packet(packet_of(mbuf), nic_.station_, is_checked);
}

/// Points the note's frame at a datagram's payload, which lies in the mbuf.
inline void frame_payload(rte_mbuf* mbuf, Bytes payload, FramePool* pool) {
  const auto size = static_cast<uint32_t>(payload.size());
  note_of(mbuf).frame = {
      .data = const_cast<std::byte*>(payload.data()), .size = size, .capacity = size, .pool = pool};
}

}  // namespace millrace::net::dpdk
