#include "net/ip/arp.h"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>

namespace millrace::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstRetry = 10ms;
constexpr Duration kLongestRetry = 1s;
constexpr unsigned kUnansweredToWarn = 12;
constexpr Duration kRefreshInterval = 5s;
constexpr unsigned kAnnouncements = 3;
constexpr Duration kAnnouncementInterval = 1s;

using Preamble = std::array<uint8_t, 6>;
constexpr Preamble kIpv4OverEthernet = {0, 1, 8, 0, 6, 4};
constexpr uint16_t kRequest = 1;
constexpr uint16_t kReply = 2;

struct [[gnu::packed]] Message {
  Preamble preamble;
  uint16_t operation;
  MacAddress sender_mac;
  uint32_t sender_ipv4;
  MacAddress target_mac;
  uint32_t target_ipv4;
};
static_assert(sizeof(Message) == 28);

}  // namespace

const Neighbour& Arp::neighbour_for(uint32_t ipv4) {
  const auto [entry, is_new] = entries_.try_emplace(station_.next_hop(ipv4));
  if (is_new) deadline_ = {};
  return entry->second.neighbour;
}

void Arp::on_link_up() {
  if (station_.ipv4 != 0) {
    announcements_left_ = kAnnouncements;
    announce_at_ = {};
  }
  for (auto& [ipv4, entry] : entries_) {
    entry.ask_at = {};
    entry.unanswered = 0;
  }
  deadline_ = {};
}

void Arp::announce() { send(kRequest, station_.ipv4, kBroadcastMac); }

bool Arp::on_message(Bytes message, Instant now) {
  if (message.size() < sizeof(Message)) return false;
  const auto arp = load<Message>(message.data());
  const uint16_t operation = be16toh(arp.operation);
  const MacAddress mac = arp.sender_mac;
  if (arp.preamble != kIpv4OverEthernet || (operation != kRequest && operation != kReply) ||
      is_group(mac)) {
    return false;
  }
  const uint32_t sender = be32toh(arp.sender_ipv4);
  if (sender == station_.ipv4) {
    if (mac == station_.mac || sender == 0) return true;
    wire_.warn("address",
               fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x} also claims the address {}, "
                           "so packets will go astray; give each an address of its own",
                           mac[0], mac[1], mac[2], mac[3], mac[4], mac[5], dotted(sender)));
    return true;
  }
  if (const auto known = entries_.find(sender); known != entries_.end()) {
    Entry& entry = known->second;
    entry.neighbour.set_mac(mac);
    entry.unanswered = 0;
    entry.ask_at = now + kRefreshInterval;
    deadline_ = std::min(deadline_, entry.ask_at);
  }
  const uint32_t target = be32toh(arp.target_ipv4);
  if (operation == kRequest && target == station_.ipv4 && target != 0) send(kReply, sender, mac);
  return true;
}

void Arp::run_timers(Instant now) {
  if (now < deadline_) return;
  if (now >= announce_at_) {
    announce();
    announce_at_ = --announcements_left_ > 0 ? now + kAnnouncementInterval : kNever;
  }
  deadline_ = announce_at_;
  for (auto& [ipv4, entry] : entries_) {
    if (now >= entry.ask_at) ask(ipv4, entry, now);
    deadline_ = std::min(deadline_, entry.ask_at);
  }
}

// A refresh troubles only the neighbour. If that goes unanswered, its address may have moved.
void Arp::ask(uint32_t ipv4, Entry& entry, Instant now) {
  const std::optional<MacAddress> mac = entry.neighbour.mac();
  send(kRequest, ipv4, mac && entry.unanswered == 0 ? *mac : kBroadcastMac);
  entry.ask_at =
      now + (mac ? kLongestRetry : std::min(kLongestRetry, kFirstRetry * (1U << entry.unanswered)));
  entry.unanswered = std::min(entry.unanswered + 1, kUnansweredToWarn);
  // Any other neighbour may just not have started yet.
  if (entry.unanswered == kUnansweredToWarn && ipv4 == station_.segment.gateway) {
    wire_.warn("gateway", fmt::format("the gateway {} does not answer ARP; check `gateway`, `vlan` "
                                      "and the cable",
                                      dotted(ipv4)));
  }
}

void Arp::send(uint16_t operation, uint32_t target_ipv4, const MacAddress& to) {
  std::array<std::byte, kMinPacketBytes> packet{};
  store(write_ethernet_header(packet, station_, to, EtherType::arp).data(),
        Message{.preamble = kIpv4OverEthernet,
                .operation = htobe16(operation),
                .sender_mac = station_.mac,
                .sender_ipv4 = htobe32(station_.ipv4),
                .target_mac = operation == kReply ? to : MacAddress{},
                .target_ipv4 = htobe32(target_ipv4)});
  wire_.send(packet);
}

}  // namespace millrace::net
