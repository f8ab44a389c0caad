#include "net/dpdk/datagram_sender.h"

#include <algorithm>
#include <cerrno>

#include "net/dpdk/nic.h"

namespace millrace::net::dpdk {
namespace {

/// How long a first datagram waits for ARP, as it does in the kernel, with time for a link to rise.
constexpr Duration kLongestArpWait = std::chrono::seconds(5);

}  // namespace

class PortSender final : public DatagramSender {
 public:
  PortSender(SenderGroup& group, NicShare& share, FramePool& pool, const UdpRoute& route)
      : group_(group), share_(share), pool_(pool), headers_(share.nic().headers_for(route)) {
    const uint32_t to = route.to.ipv4;
    if (is_group(to) || share.nic().station().is_broadcast(to)) {
      everyone_.set_mac(is_group(to) ? mac_of_group(to) : kBroadcastMac);
    } else {
      next_hop_ = share.nic().with_host([to](Host& host) { return &host.arp().neighbour_for(to); });
    }
    group_.senders_.push_back(this);
  }
  PortSender(const PortSender&) = delete;
  PortSender& operator=(const PortSender&) = delete;
  ~PortSender() override { std::erase(group_.senders_, this); }

  size_t max_payload_bytes() const override { return pool_.frame_capacity(); }

  bool try_send(Bytes payload) override {
    const std::optional<MacAddress> mac = next_hop_->mac();
    if (payload.size() > max_payload_bytes()) return refuse_in_order(EMSGSIZE);
    if (!mac && is_unreachable_) return refuse_in_order(EHOSTUNREACH);
    Frame* const frame = mac ? pool_.acquire() : nullptr;
    is_blocked_ = frame == nullptr;
    if (is_blocked_) return false;
    std::ranges::copy(payload, frame->data);
    frame->size = static_cast<uint32_t>(payload.size());
    rte_mbuf* const mbuf = packet_for(*frame, headers_.bytes());
    share_.nic().address(mbuf, headers_, *mac);
    share_.send(mbuf);
    unsettled_.push(frame);
    return true;
  }

  Tally tally() override {
    settle();
    return tally_;
  }

  bool is_waiting() const { return is_blocked_ || !unsettled_.empty(); }

  bool poll(Instant now) {
    if (is_blocked_ && !next_hop_->mac()) {
      arp_deadline_ = std::min(arp_deadline_, now + kLongestArpWait);
      is_unreachable_ = now >= arp_deadline_;
    }
    is_blocked_ = false;  // The task tries again in this turn, if it still wants to.
    return settle();
  }

 private:
  bool settle() {
    const uint64_t before = tally_.settled;
    while (!unsettled_.empty()) {
      const Fate fate = note_of(mbuf_of(unsettled_.front())).fate.load(std::memory_order_acquire);
      if (fate == Fate::waiting) break;
      release(unsettled_.pop());
      count(fate == Fate::taken ? 0 : ENETDOWN);
    }
    return tally_.settled > before;
  }

  /// Progress counts from the front, so this waits for those before it.
  bool refuse_in_order(int error) {
    settle();
    if (!unsettled_.empty()) return false;
    count(error);
    return true;
  }

  void count(int error) {
    ++tally_.settled;
    if (error == 0) return;
    ++tally_.refused;
    tally_.last_error = error;
  }

  SenderGroup& group_;
  NicShare& share_;
  FramePool& pool_;
  UdpHeaders headers_;
  Neighbour everyone_;
  const Neighbour* next_hop_ = &everyone_;
  FrameQueue unsettled_;
  Tally tally_;
  bool is_blocked_ = false;
  bool is_unreachable_ = false;
  Instant arp_deadline_ = kNever;
};

std::unique_ptr<DatagramSender> SenderGroup::open(NicShare& share, FramePool& pool,
                                                  const UdpRoute& route) {
  return std::make_unique<PortSender>(*this, share, pool, route);
}

size_t SenderGroup::poll(Instant now) {
  size_t with_news = 0;
  for (PortSender* const sender : senders_) with_news += sender->poll(now) ? 1 : 0;
  return with_news;
}

bool SenderGroup::has_waiting() const {
  return std::ranges::any_of(senders_, &PortSender::is_waiting);
}

}  // namespace millrace::net::dpdk
