#include "net/dpdk/gateway.h"

#include <algorithm>
#include <array>

namespace millrace::net::dpdk {
namespace {

using std::chrono::milliseconds;

constexpr Duration kHousekeepingInterval = milliseconds(20);
/// Between requests for an address that a packet is waiting for.
constexpr Duration kAskInterval = milliseconds(20);
/// Between requests to a quiet peer. They keep its address fresh, and a live memif from silence.
constexpr Duration kProbeInterval = milliseconds(250);
constexpr Duration kLongestStuck = milliseconds(1000);

}  // namespace

Gateway::Gateway(const NetworkSettings& settings, const AddressBook& addresses,
                 const std::vector<std::string>& device_names, rte_mempool& receive_pool)
    : addresses_(addresses),
      doorbell_(settings.cores.front().doorbell),
      receive_pool_(receive_pool),
      // The frames of a lost peer must be back in their pool by the time that the link lets go.
      stuck_limit_(std::min(kLongestStuck, settings.peer_timeout / 2)),
      neighbours_(addresses.node_count()) {
  for (const CoreNeeds& core : std::span(settings.cores).subspan(1)) {
    hand_overs_.push_back(std::make_unique<HandOver>());
    hand_overs_.back()->doorbell = core.doorbell;
  }
  to_ring_.reserve(kBurstPackets);
  if (device_names.empty()) return;

  for (const std::string& name : device_names) {
    devices_.push_back(std::make_unique<Device>(name, receive_pool));
  }
  checksums_ = devices_.front()->checksums();
  if (is_memif(device_names.front())) keeper_.emplace(devices_);

  const bool is_point_to_point = settings.device.empty();
  size_t peers = 0;
  for (size_t node = 0; node < neighbours_.size(); ++node) {
    if (node == addresses.self()) continue;
    neighbours_[node].device = devices_[is_point_to_point ? peers++ : 0].get();
    if (is_point_to_point) neighbours_[node].mac = kBroadcastMac;
  }
}

void Gateway::wake_core_0() const {
  if (doorbell_ != nullptr) doorbell_->ring();
}

void Gateway::send(rte_mbuf* mbuf) {
  const uint16_t node = note_of(mbuf).peer.node;
  const Neighbour& neighbour = neighbours_[node];
  if (neighbour.mac) {
    write_mac_addresses(packet_of(mbuf), neighbour.device->mac(), *neighbour.mac);
    neighbour.device->enqueue(mbuf);
    return;
  }
  // Only a hello can precede the peer's first packet, and the link repeats it.
  rte_pktmbuf_free(mbuf);
  if (now_ - neighbour.asked_at >= kAskInterval) ask_for(node);
}

void Gateway::flush() {
  if (!may_use_devices()) return;
  for (const auto& device : devices_) {
    if (device->has_backlog()) device->transmit();
  }
}

size_t Gateway::poll(Instant now, MbufQueue& for_core_0) {
  now_ = now;
  size_t handled = collect_outbound();
  if (handled > 0) flush();  // Other cores should not wait for the end of this one's turn.
  if (may_use_devices()) {
    for (const auto& device : devices_) handled += receive_from(*device, for_core_0);
  }
  if (keeper_) keeper_->tend(now);
  if (now >= next_housekeeping_) keep_house();
  return handled;
}

bool Gateway::has_handed_over_packets() const {
  return std::ranges::any_of(hand_overs_, [](const auto& each) { return !each->outbound.empty(); });
}

Instant Gateway::next_deadline() const {
  if (!has_devices()) return kNever;
  return std::min(next_housekeeping_, keeper_ ? keeper_->next_deadline() : kNever);
}

size_t Gateway::collect_outbound() {
  size_t collected = 0;
  for (const auto& hand_over : hand_overs_) {
    rte_mbuf* mbuf = nullptr;
    for (size_t left = kHandOverPackets; left > 0 && hand_over->outbound.try_pop(mbuf); --left) {
      send(mbuf);
      ++collected;
    }
  }
  return collected;
}

size_t Gateway::receive_from(Device& device, MbufQueue& for_core_0) {
  std::array<rte_mbuf*, kBurstPackets> burst;
  size_t others = 0;
  for (rte_mbuf* const mbuf : device.receive(burst, now_)) {
    const std::optional<uint16_t> core = classify(mbuf, device);
    if (!core) {
      rte_pktmbuf_free(mbuf);
    } else if (*core == 0) {
      for_core_0.push(mbuf);
    } else {
      hand_to(*core, mbuf);
      ++others;
    }
  }
  for (Doorbell* const doorbell : to_ring_) doorbell->ring();
  to_ring_.clear();
  return others;
}

std::optional<uint16_t> Gateway::classify(rte_mbuf* mbuf, Device& device) {
  const MutableBytes packet = packet_of(mbuf);
  const bool checked =
      (mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
  if (const auto datagram = parse_datagram(packet, checked)) {
    const auto core = addresses_.core_at(addresses_.self(), datagram->to);
    const auto node = addresses_.peer_at(datagram->from.ipv4);
    const auto their_core = node ? addresses_.core_at(*node, datagram->from) : std::nullopt;
    if (core && *core <= hand_overs_.size() && node && their_core &&
        neighbours_[*node].device == &device) {
      learn(*node, datagram->from_mac);
      const auto size = static_cast<uint32_t>(datagram->payload.size());
      MbufNote& note = note_of(mbuf);
      note.peer = {.node = *node, .core = *their_core};
      note.frame = {.data = packet.data() + (datagram->payload.data() - packet.data()),
                    .size = size,
                    .capacity = size,
                    .pool = &arrived_frames_};
      return core;
    }
  } else if (const auto arp = parse_arp(packet)) {
    on_arp(*arp, device);
    return std::nullopt;
  }
  ++discards_.strays;
  return std::nullopt;
}

// Waiting for room would let one busy core hold up all the others.
void Gateway::hand_to(uint16_t core, rte_mbuf* mbuf) {
  HandOver& target = hand_over(core);
  if (!target.inbound.try_push(mbuf)) {
    rte_pktmbuf_free(mbuf);
    ++discards_.overflows;
  } else if (target.doorbell != nullptr && std::ranges::count(to_ring_, target.doorbell) == 0) {
    to_ring_.push_back(target.doorbell);
  }
}

void Gateway::on_arp(const Arp& arp, Device& device) {
  if (arp.target_ipv4 != addresses_.ipv4_of(addresses_.self())) return;
  const auto node = addresses_.peer_at(arp.sender_ipv4);
  if (node && neighbours_[*node].device == &device) learn(*node, arp.sender_mac);
  if (!arp.is_reply) send_arp(device, true, arp.sender_ipv4, arp.sender_mac);
}

void Gateway::learn(uint16_t node, const MacAddress& mac) {
  neighbours_[node].mac = mac;
  neighbours_[node].heard_at = now_;
}

void Gateway::ask_for(uint16_t node) {
  Neighbour& neighbour = neighbours_[node];
  if (neighbour.device == nullptr) return;
  neighbour.asked_at = now_;
  send_arp(*neighbour.device, false, addresses_.ipv4_of(node),
           neighbour.mac.value_or(kBroadcastMac));
}

void Gateway::send_arp(Device& device, bool is_reply, uint32_t target_ipv4, const MacAddress& to) {
  rte_mbuf* const mbuf = rte_pktmbuf_alloc(&receive_pool_);
  if (mbuf == nullptr) return;  // Whoever wants the answer asks again.
  rte_pktmbuf_append(mbuf, kArpPacketBytes);
  const Arp arp{.is_reply = is_reply,
                .sender_mac = device.mac(),
                .sender_ipv4 = addresses_.ipv4_of(addresses_.self()),
                .target_ipv4 = target_ipv4};
  write_arp(packet_of(mbuf).first<kArpPacketBytes>(), arp, to);
  device.enqueue(mbuf);
}

void Gateway::keep_house() {
  next_housekeeping_ = now_ + kHousekeepingInterval;
  listened_until_.store(now_, std::memory_order_relaxed);
  flush();  // After a pause of ours, a backlog is not stuck until it has been offered again.
  for (const auto& device : devices_) {
    const size_t dropped = device->drop_backlog_if_stuck(now_, stuck_limit_);
    // Until the peer has started, all that waits is hellos.
    if (device->last_arrival() != Instant{}) discards_.overflows += dropped;
  }
  for (size_t node = 0; node < neighbours_.size(); ++node) {
    const Neighbour& neighbour = neighbours_[node];
    if (now_ - std::max(neighbour.heard_at, neighbour.asked_at) >= kProbeInterval) {
      ask_for(static_cast<uint16_t>(node));
    }
  }
}

}  // namespace millrace::net::dpdk
