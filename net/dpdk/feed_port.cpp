#include "net/dpdk/feed_port.h"

#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>
#include <stdexcept>

#include "alloc/key.h"
#include "net/dpdk/datagram_sender.h"
#include "net/dpdk/eal.h"
#include "net/dpdk/steering.h"
#include "net/feed.h"

namespace millrace::net::dpdk {
namespace {

constexpr unsigned kBurstsPerPoll = 8;
constexpr unsigned kBurstsInAQueue = kReceiveDescriptors / kBurstPackets;
constexpr uint16_t kFirstEphemeralPort = 49152;
constexpr uint16_t kEphemeralPorts = 16384;
/// A core hears nothing of what the device's core, or ARP, has done for its senders.
constexpr Duration kSenderPollInterval = std::chrono::microseconds(200);

uint64_t key_of(UdpAddress address) {
  return uint64_t{1} << 48U | uint64_t{address.ipv4} << 16U | address.port;
}

class PortFeed;

/// One core's use of one port.
class CoreFeedPort final : public FeedPort {
 public:
  CoreFeedPort(SharedFeedPort& shared, uint16_t member)
      : shared_(shared), share_(shared.nic.share(member)), feeds_(shared.subscriptions.size()) {}

  std::unique_ptr<Feed> open_feed(UdpAddress address, uint32_t source) override;
  std::unique_ptr<DatagramSender> open_sender(UdpAddress to, uint8_t time_to_live) override;

  NicShare& share() const { return share_; }
  bool has_waiting_senders() const { return senders_.has_waiting(); }
  size_t poll(Instant now, unsigned bursts) {
    return share_.poll(now, bursts, *this) + senders_.poll(now);
  }

  // As a Sorter.
  void begin_burst() { burst_time_ = std::chrono::system_clock::now().time_since_epoch(); }
  std::optional<uint16_t> sort(rte_mbuf* mbuf, const Arrival& datagram);
  void deliver(rte_mbuf* mbuf);
  void on_overflow(rte_mbuf* mbuf) {
    shared_.subscriptions[note_of(mbuf).subscription].drops.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  friend class PortFeed;

  [[noreturn]] void refuse(std::string_view problem) const {
    throw std::runtime_error(fmt::format("port '{}' {}", shared_.settings.name, problem));
  }

  SharedFeedPort& shared_;
  NicShare& share_;
  std::chrono::nanoseconds burst_time_{};
  std::vector<PortFeed*> feeds_;  // By subscription.
  uint32_t open_feeds_ = 0;
  uint32_t packets_per_feed_ = 0;
  SenderGroup senders_;
};

class PortFeed final : public Feed {
 public:
  PortFeed(CoreFeedPort& port, UdpAddress address, uint32_t source)
      : port_(port), shared_(port.shared_), address_(address), source_(source) {
    shared_.nic.with_host([&](Host& host) { subscribe(host); });
    port_.feeds_[place_] = this;
    port_.packets_per_feed_ = std::max(1U, kFeedBacklogPackets / ++port_.open_feeds_);
  }
  PortFeed(const PortFeed&) = delete;
  PortFeed& operator=(const PortFeed&) = delete;

  ~PortFeed() override {
    if (!is_stopped_) unsubscribe();
    rte_pktmbuf_free(lent_);
    port_.packets_per_feed_ = kFeedBacklogPackets / std::max(1U, --port_.open_feeds_);
  }

  void take(rte_mbuf* mbuf) {
    if (waiting_count_ >= port_.packets_per_feed_) {
      ++drops_;
      return rte_pktmbuf_free(mbuf);
    }
    ++waiting_count_;
    waiting_.push(mbuf);
  }

  std::optional<FeedPacket> next() override {
    if (lent_ != nullptr) rte_pktmbuf_free(std::exchange(lent_, nullptr));
    if (waiting_.empty()) return std::nullopt;
    --waiting_count_;
    lent_ = waiting_.pop();
    const MbufNote& note = note_of(lent_);
    sender_.sin_port = htons(note.sender_port);
    sender_.sin_addr.s_addr = htonl(note.sender_ipv4);
    return FeedPacket{note.frame.bytes(), reinterpret_cast<const sockaddr*>(&sender_),
                      note.received};
  }

  uint64_t take_drops() override {
    if (!is_stopped_) gather_drops();
    return std::exchange(drops_, 0);
  }

  void stop() override {
    if (is_stopped_) return;
    port_.poll(Clock::now(), kBurstsInAQueue);
    shared_.nic.count_missed();
    gather_drops();
    unsubscribe();
    is_stopped_ = true;
  }

  bool is_drained() const override { return is_stopped_ && waiting_.empty(); }

 private:
  Subscriptions::Entry& entry() { return shared_.subscriptions[place_]; }

  void subscribe(Host& host) {
    const std::optional<uint32_t> place = shared_.subscriptions.find_or_add(address_);
    if (!place) port_.refuse("has more feeds than its tasks declared; open at most two in a task");
    place_ = *place;
    if (entry().member != Subscriptions::kNobody) {
      port_.refuse(fmt::format("already has a feed of {}:{}; give each task its own group or port",
                               dotted(address_.ipv4), address_.port));
    }
    Nic& nic = shared_.nic;
    if (nic.device().queues() > 1) {
      rule_ = steer_by_flow(nic.device().port(), nic.station().segment.vlan, address_,
                            port_.share_.queue());
    }
    entry().drops = 0;
    entry().source = source_;
    entry().member = port_.share_.member();
    if (!is_group(address_.ipv4)) return;
    host.igmp().join(address_.ipv4, source_, Clock::now());
    admit_groups(host);
  }

  void unsubscribe() {
    port_.feeds_[place_] = nullptr;
    shared_.nic.with_host([&](Host& host) {
      entry().member = Subscriptions::kNobody;
      rule_.reset();
      if (!is_group(address_.ipv4)) return;
      host.igmp().leave(address_.ipv4, source_, Clock::now());
      admit_groups(host);
    });
  }

  void admit_groups(Host& host) {
    std::vector<MacAddress> macs;
    for (const uint32_t group : host.igmp().groups()) macs.push_back(mac_of_group(group));
    std::ranges::sort(macs);
    macs.erase(std::unique(macs.begin(), macs.end()), macs.end());
    shared_.nic.device().admit(macs);
  }

  // Nobody knows whose packets the device missed, so the first feed to ask reports them.
  void gather_drops() {
    if (entry().drops.load(std::memory_order_relaxed) > 0) drops_ += entry().drops.exchange(0);
    const uint64_t missed = shared_.nic.missed();
    uint64_t reported = shared_.reported_missed.load(std::memory_order_relaxed);
    if (missed > reported && shared_.reported_missed.compare_exchange_strong(reported, missed)) {
      drops_ += missed - reported;
    }
  }

  CoreFeedPort& port_;
  SharedFeedPort& shared_;
  UdpAddress address_;
  uint32_t source_;
  uint32_t place_ = 0;
  FlowRule rule_;
  MbufQueue waiting_;
  uint32_t waiting_count_ = 0;
  rte_mbuf* lent_ = nullptr;
  sockaddr_in sender_{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {}, .sin_zero = {}};
  uint64_t drops_ = 0;
  bool is_stopped_ = false;
};

std::unique_ptr<Feed> CoreFeedPort::open_feed(UdpAddress address, uint32_t source) {
  const uint32_t own = shared_.settings.ipv4;
  if (address.ipv4 == 0) address.ipv4 = own;
  if (address.ipv4 == 0) refuse("has no address to listen on; give it an `address`");
  if (address.ipv4 != own && !is_group(address.ipv4)) {
    refuse(fmt::format("has the address {}, not {}; listen on that, or on a multicast group",
                       dotted(own), dotted(address.ipv4)));
  }
  if (address.port == 0) refuse("cannot listen on UDP port 0; give a port from 1 to 65535");
  return std::make_unique<PortFeed>(*this, address, source);
}

std::unique_ptr<DatagramSender> CoreFeedPort::open_sender(UdpAddress to, uint8_t time_to_live) {
  const uint32_t own = shared_.settings.ipv4;
  if (own == 0) refuse("has no address to send from; give it an `address`");
  if (to.ipv4 == own || to.ipv4 == 0 || to.port == 0) {
    refuse(fmt::format("cannot send to {}:{}; give another host's address, or a group, and a port",
                       dotted(to.ipv4), to.port));
  }
  const auto from_port =
      static_cast<uint16_t>(kFirstEphemeralPort + shared_.senders++ % kEphemeralPorts);
  return senders_.open(share_, shared_.send_pools[share_.member()], {from_port, to, time_to_live});
}

std::optional<uint16_t> CoreFeedPort::sort(rte_mbuf* mbuf, const Arrival& datagram) {
  // A broadcast goes to the feed of the port's own address.
  const uint32_t to = is_group(datagram.to.ipv4) ? datagram.to.ipv4 : shared_.settings.ipv4;
  const std::optional<uint32_t> place = shared_.subscriptions.find({to, datagram.to.port});
  if (!place) return std::nullopt;
  const Subscriptions::Entry& entry = shared_.subscriptions[*place];
  const int32_t member = entry.member.load(std::memory_order_acquire);
  const uint32_t source = entry.source.load(std::memory_order_relaxed);
  if (member == Subscriptions::kNobody || (source != 0 && source != datagram.from.ipv4)) {
    return std::nullopt;
  }
  frame_payload(mbuf, datagram.payload, nullptr);
  MbufNote& note = note_of(mbuf);
  note.sender_ipv4 = datagram.from.ipv4;
  note.sender_port = datagram.from.port;
  note.subscription = *place;
  note.received = burst_time_;
  return static_cast<uint16_t>(member);
}

void CoreFeedPort::deliver(rte_mbuf* mbuf) {
  PortFeed* const feed = feeds_[note_of(mbuf).subscription];
  if (feed == nullptr) return rte_pktmbuf_free(mbuf);
  feed->take(mbuf);
}

class CoreFeedPorts final : public FeedPorts {
 public:
  explicit CoreFeedPorts(std::vector<std::unique_ptr<CoreFeedPort>> by_index)
      : by_index_(std::move(by_index)) {
    for (const auto& port : by_index_) {
      if (port) ports_.push_back(port.get());
    }
  }

  FeedPort& port(size_t index) override {
    if (!by_index_.at(index))
      throw std::runtime_error("this core was not planned to use that port");
    return *by_index_[index];
  }

  size_t poll(Instant now) override {
    now_ = now;
    size_t handled = 0;
    for (CoreFeedPort* const port : ports_) handled += port->poll(now, kBurstsPerPoll);
    return handled;
  }

  void flush(Instant /*now*/) override {
    for (const CoreFeedPort* const port : ports_) port->share().flush();
  }

  bool has_handed_over_packets() const override {
    return std::ranges::any_of(
        ports_, [](const CoreFeedPort* port) { return port->share().has_handed_over_packets(); });
  }

  bool must_be_polled() const override {
    return std::ranges::any_of(
        ports_, [](const CoreFeedPort* port) { return port->share().reads_device(); });
  }

  Instant next_deadline() const override {
    Instant deadline = kNever;
    for (const CoreFeedPort* const port : ports_) {
      deadline = std::min({deadline, port->share().next_deadline(),
                           port->has_waiting_senders() ? now_ + kSenderPollInterval : kNever});
    }
    return deadline;
  }

 private:
  ThreadRegistration registration_;
  std::vector<std::unique_ptr<CoreFeedPort>> by_index_;
  std::vector<CoreFeedPort*> ports_;
  Instant now_{};
};

}  // namespace

Subscriptions::Subscriptions(uint32_t users) : entries_(std::bit_ceil(4 * size_t{users} + 64)) {}

uint32_t Subscriptions::place_for(uint64_t key) const {
  for (size_t place = scramble(key);; ++place) {
    place &= entries_.size() - 1;
    const uint64_t there = entries_[place].address.load(std::memory_order_acquire);
    if (there == key || there == 0) return static_cast<uint32_t>(place);
  }
}

std::optional<uint32_t> Subscriptions::find(UdpAddress address) const {
  const uint64_t key = key_of(address);
  const uint32_t place = place_for(key);
  if (entries_[place].address.load(std::memory_order_relaxed) != key) return std::nullopt;
  return place;
}

std::optional<uint32_t> Subscriptions::find_or_add(UdpAddress address) {
  const uint32_t place = place_for(key_of(address));
  if (entries_[place].address != 0) return place;
  if (2 * used_ >= entries_.size()) return std::nullopt;
  ++used_;
  entries_[place].address = key_of(address);
  return place;
}

SharedFeedPort::SharedFeedPort(FeedPortSettings port, const NicSettings& nic_settings,
                               Mempool receive_mempool, std::span<const MempoolShape> send_shapes)
    : settings(std::move(port)),
      receive_pool(std::move(receive_mempool)),
      nic(nic_settings, *receive_pool),
      subscriptions(settings.users) {
  const auto payload_bytes =
      static_cast<uint32_t>(settings.mtu_bytes - kIpv4HeaderBytes - kUdpHeaderBytes);
  for (const MempoolShape& shape : send_shapes) {
    send_pools.emplace_back(shape, payload_bytes, kSenderPackets);
  }
}

std::unique_ptr<FeedPorts> make_feed_ports(uint16_t core,
                                           std::span<const std::unique_ptr<SharedFeedPort>> ports) {
  std::vector<std::unique_ptr<CoreFeedPort>> by_index(ports.size());
  bool is_listed = false;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (!ports[index]) continue;
    const std::vector<uint16_t>& cores = ports[index]->settings.cores;
    const auto at = std::ranges::find(cores, core);
    if (at == cores.end()) continue;
    by_index[index] =
        std::make_unique<CoreFeedPort>(*ports[index], static_cast<uint16_t>(at - cores.begin()));
    is_listed = true;
  }
  if (!is_listed) return nullptr;
  return std::make_unique<CoreFeedPorts>(std::move(by_index));
}

}  // namespace millrace::net::dpdk
