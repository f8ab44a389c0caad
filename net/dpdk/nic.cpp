#include "net/dpdk/nic.h"

#include <algorithm>
#include <thread>

#include "alloc/log.h"

namespace millrace::net::dpdk {
namespace {

using std::chrono::milliseconds;

constexpr Duration kHousekeepingInterval = milliseconds(10);
/// A NIC is slow to give its link's state and its counters, so it is asked only for a reason.
constexpr Duration kQueryInterval = milliseconds(100);
/// For a NIC to fetch the last packets before it is stopped.
constexpr Duration kLastPacketsTime = milliseconds(2);

Checksums checksums_for(const Device& device, const NicSettings& settings) {
  if (settings.is_point_to_point) return Checksums::ipv4_only;
  return device.offloads_checksums() ? Checksums::offloaded : Checksums::software;
}

}  // namespace

// Between nodes, a memif carries only announcements.
MempoolShape NicSettings::control_pool() const {
  constexpr uint32_t kMostHeaderBytes = kEthernetHeaderBytes + kVlanTagBytes;
  return {.mbuf_count = kControlPackets + plan.kept_mbufs,
          .buffer_bytes =
              is_point_to_point ? uint32_t{kMinPacketBytes} : plan.mtu_bytes + kMostHeaderBytes,
          .numa_node = plan.numa_node};
}

Nic::Nic(const NicSettings& settings, rte_mempool& receive_pool)
    : control_pool_(settings.control_pool(), settings.control_pool().buffer_bytes, kControlPackets),
      device_(settings.plan, receive_pool),
      station_{.mac = device_.mac(),
               .ipv4 = settings.ipv4,
               .segment = settings.segment,
               .mtu_bytes = settings.plan.mtu_bytes,
               .hears_itself = settings.plan.name.driver() == Driver::af_packet},
      checksums_(checksums_for(device_, settings)),
      hand_over_packets_(settings.hand_over_packets),
      stuck_limit_(settings.stuck_limit),
      host_(station_, *this) {
  for (size_t member = 0; member < settings.doorbells.size(); ++member) {
    shares_.push_back(std::make_unique<NicShare>(*this, static_cast<uint16_t>(member), settings));
  }
}

Nic::~Nic() {
  for (const auto& share : shares_) share->doorbell_ = nullptr;  // Their cores have gone.
  for (const auto& share : shares_) share->flush();
  for (const auto& share : shares_) {
    if (!share->reads_device()) continue;
    share->outbox_.collect(share->leaving_);
    share->transmit();
  }
  if (device_.plan().name.driver() == Driver::pci) std::this_thread::sleep_for(kLastPacketsTime);
}

void Nic::count_missed() {
  const std::scoped_lock lock(mutex_);
  missed_.store(device_.count_missed(), std::memory_order_relaxed);
}

void Nic::send(Bytes packet) {
  if (packet.size() > control_pool_.frame_capacity()) return;
  const FramePtr frame(control_pool_.acquire());
  if (!frame) return;  // Whoever wants an answer asks again.
  std::ranges::copy(packet, frame->data);
  frame->size = static_cast<uint32_t>(packet.size());
  MbufQueue packets;
  packets.push(packet_for(*frame, 0));
  share(0).post(share(0).outbox_, packets);
}

void Nic::warn(std::string_view topic, std::string_view message) {
  logging::warn_once(
      topic,
      std::string("device '").append(device_.plan().name.name()).append("': ").append(message));
}

void Nic::run_timers(Instant now, bool is_hearing) {
  const bool is_memif = device_.plan().name.driver() == Driver::memif;
  if (is_memif || (now >= next_link_check_ && !(is_up_ && is_hearing))) {
    next_link_check_ = now + kQueryInterval;
    const bool was_up = std::exchange(is_up_, device_.is_up());
    if (is_up_ && !was_up) with_host([](Host& host) { host.on_link_up(); });
  }
  if (!is_up_) return;
  if (is_memif && now >= next_keep_alive_) {
    next_keep_alive_ = now + MemifKeeper::kKeepAliveInterval;
    with_host([](Host& host) { host.arp().announce(); });
  }
  if (now < host_deadline_.load(std::memory_order_relaxed)) return;
  with_host([&](Host& host) {
    host.run_timers(now);
    host_deadline_.store(host.next_deadline(), std::memory_order_relaxed);
  });
}

NicShare::NicShare(Nic& nic, uint16_t member, const NicSettings& settings)
    : nic_(nic),
      device_(nic.device_),
      member_(member),
      queue_(member % device_.queues()),
      queues_(device_.queues()),
      members_(static_cast<uint16_t>(settings.doorbells.size())),
      doorbell_(settings.doorbells[member]) {
  if (member == 0 && settings.plan.name.driver() == Driver::memif) keeper_.emplace(device_);
}

Instant NicShare::next_deadline() const {
  if (!reads_device()) return kNever;
  return std::min(next_housekeeping_, keeper_ ? keeper_->next_deadline() : kNever);
}

Instant NicShare::listened_until(Instant now) const {
  const size_t first = nic_.is_steered_ ? queue_ : 0;
  const size_t end = nic_.is_steered_ ? first + 1 : std::min(queues_, members_);
  for (size_t reader = first; reader < end; ++reader) {
    if (reader == member_) continue;
    now = std::min(now, nic_.share(reader).listened_until_.load(std::memory_order_relaxed));
  }
  return now;
}

void NicShare::on_other_packet(rte_mbuf* mbuf, const Arrival& arrival, Instant now) {
  using Kind = Arrival::Kind;
  if (arrival.kind == Kind::corrupt) {
    ++discards_.corrupt;
  } else if (arrival.kind == Kind::udp || arrival.kind == Kind::stray) {
    ++discards_.strays;
  } else if (arrival.kind != Kind::outgoing) {
    const bool is_ours = nic_.with_host([&](Host& host) { return host.on_packet(arrival, now); });
    if (!is_ours) ++discards_.strays;
  }
  rte_pktmbuf_free(mbuf);
}

// Waiting for room would let one busy core hold up all the others.
bool NicShare::try_hand_over(uint16_t member, rte_mbuf* mbuf) {
  if (!run_.empty() && run_member_ != member) end_run();
  if (run_.empty() && nic_.share(member).inbox_.size() >= nic_.hand_over_packets_) {
    ++discards_.overflows;
    return false;
  }
  run_member_ = member;
  run_.push(mbuf);
  return true;
}

void NicShare::end_run() {
  NicShare& target = nic_.share(run_member_);
  target.post(target.inbox_, run_);
}

void NicShare::post(Mailbox& mailbox, MbufQueue& packets) {
  mailbox.post(packets);
  if (doorbell_ != nullptr) doorbell_->ring();
}

// Other cores should not wait for the end of this one's turn.
size_t NicShare::forward_outbox() {
  outbox_.collect(leaving_);
  flush();
  return 1;
}

void NicShare::send_all() {
  if (!reads_device()) {
    NicShare& sender = nic_.share(queue_);
    sender.post(sender.outbox_, leaving_);
  } else if (may_use_device()) {
    transmit();
  }
}

void NicShare::transmit() {
  while (!leaving_.empty()) {
    std::array<rte_mbuf*, kBurstPackets> burst;
    size_t count = 0;
    while (count < kBurstPackets && !leaving_.empty()) burst[count++] = leaving_.pop();
    const uint16_t accepted = device_.send(queue_, std::span(burst).first(count));
    for (rte_mbuf* const mbuf : std::span(burst).first(accepted)) {
      note_of(mbuf).fate.store(Fate::taken, std::memory_order_release);
    }
    if (accepted > 0) stuck_since_ = kNever;
    if (accepted < count) {
      while (count > accepted) leaving_.push_front(burst[--count]);
      return;
    }
  }
}

void NicShare::keep_house(Instant now) {
  next_housekeeping_ = now + kHousekeepingInterval;
  listened_until_.store(now, std::memory_order_relaxed);
  flush();  // After a pause of ours, a backlog is not stuck until it has been offered again.
  stuck_since_ = leaving_.empty() ? kNever : std::min(stuck_since_, now);
  // A dead peer must not keep mbufs that others need.
  if (stuck_since_ != kNever && now - stuck_since_ >= nic_.stuck_limit_) {
    const size_t dropped = leaving_.clear();
    // Until the peer has started, all that waits is hellos.
    if (last_arrival_ != Instant{}) discards_.overflows += dropped;
    stuck_since_ = kNever;
  }
  if (saw_full_burst_ && now >= next_count_) {
    saw_full_burst_ = false;
    next_count_ = now + kQueryInterval;
    nic_.count_missed();
  }
  if (member_ != 0) return;
  if (may_use_device()) {
    nic_.run_timers(now, now - last_arrival_ < kQueryInterval);
  } else {
    next_housekeeping_ = now + kHousekeepingInterval / 10;
  }
}

}  // namespace millrace::net::dpdk
