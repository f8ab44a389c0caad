#include "net/ip/host.h"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>

namespace millrace::net {
namespace {

using Kind = Arrival::Kind;

enum class IcmpType : uint8_t { echo_reply = 0, unreachable = 3, echo_request = 8 };
constexpr uint8_t kFragmentationNeeded = 4;
constexpr uint32_t kLeastIpv4MtuBytes = 68;

/// It holds big-endian numbers, as the wire does.
struct IcmpHeader {
  IcmpType type;
  uint8_t code;
  uint16_t checksum;
  uint16_t unused;
  uint16_t next_mtu_bytes;
};

// In the IPv4 header that an error quotes.
constexpr size_t kQuotedSourceAt = sizeof(IcmpHeader) + 12;
constexpr size_t kQuotedDestinationAt = sizeof(IcmpHeader) + 16;

}  // namespace

Host::Host(const Station& station, Wire& wire)
    : station_(station),
      wire_(wire),
      arp_(station_, wire),
      igmp_(station_, wire),
      echo_(station.ethernet_header_bytes() + station.mtu_bytes) {}

void Host::on_link_up() {
  arp_.on_link_up();
  igmp_.on_link_up();
}

bool Host::on_packet(const Arrival& arrival, Instant now) {
  switch (arrival.kind) {
    case Kind::outgoing:
      return true;
    case Kind::arp:
      return arp_.on_message(arrival.payload, now);
    case Kind::icmp:
      return on_icmp(arrival);
    case Kind::igmp:
      return igmp_.on_message(arrival.payload, now);
    case Kind::fragment:
    case Kind::oversized:
      warn_of_large_datagram(arrival);
      return false;
    case Kind::stray:
    case Kind::corrupt:
    case Kind::udp:
      break;
  }
  return false;
}

void Host::run_timers(Instant now) {
  arp_.run_timers(now);
  igmp_.run_timers(now);
}

Instant Host::next_deadline() const {
  return std::min(arp_.next_deadline(), igmp_.next_deadline());
}

bool Host::on_icmp(const Arrival& arrival) {
  const uint32_t from = arrival.from.ipv4;
  // An answer to a broadcast, or from one, would multiply traffic.
  if (arrival.payload.size() < sizeof(IcmpHeader) || arrival.to.ipv4 != station_.ipv4 ||
      is_group(from) || station_.is_broadcast(from) || is_group(arrival.from_mac)) {
    return false;
  }
  const auto header = load<IcmpHeader>(arrival.payload.data());
  if (header.type == IcmpType::unreachable) {
    // The others say that a peer has not started yet, which the link finds out for itself.
    return header.code != kFragmentationNeeded || on_fragmentation_needed(arrival);
  }
  if (header.type != IcmpType::echo_request ||
      kIpv4HeaderBytes + arrival.payload.size() > station_.mtu_bytes) {
    return false;
  }
  answer_echo(arrival);
  return true;
}

void Host::answer_echo(const Arrival& request) {
  const MutableBytes packet = MutableBytes(echo_).first(station_.ethernet_header_bytes() +
                                                        kIpv4HeaderBytes + request.payload.size());
  const MutableBytes reply =
      write_ipv4_header(write_ethernet_header(packet, station_, request.from_mac, EtherType::ipv4),
                        station_.ipv4, request.from.ipv4, IpProtocol::icmp);
  std::ranges::copy(request.payload, reply.begin());
  auto header = load<IcmpHeader>(reply.data());
  header.type = IcmpType::echo_reply;
  header.checksum = 0;
  store(reply.data(), header);
  store(&reply[offsetof(IcmpHeader, checksum)], internet_checksum(reply));
  wire_.send(packet);
}

bool Host::on_fragmentation_needed(const Arrival& arrival) {
  const Bytes message = arrival.payload;
  if (message.size() < sizeof(IcmpHeader) + kIpv4HeaderBytes) return false;
  const uint32_t mtu_bytes = be16toh(load<IcmpHeader>(message.data()).next_mtu_bytes);
  if (be32toh(load<uint32_t>(&message[kQuotedSourceAt])) != station_.ipv4 ||
      mtu_bytes < kLeastIpv4MtuBytes || mtu_bytes >= station_.mtu_bytes) {
    return false;
  }
  wire_.warn("path",
             fmt::format("router {0} drops large packets to {1}: the path's MTU is {2}, not {3}; "
                         "set `mtu: {2}`, or raise the MTU along the path",
                         dotted(arrival.from.ipv4),
                         dotted(be32toh(load<uint32_t>(&message[kQuotedDestinationAt]))), mtu_bytes,
                         station_.mtu_bytes));
  return true;
}

void Host::warn_of_large_datagram(const Arrival& arrival) {
  if (arrival.to.ipv4 != station_.ipv4 && !igmp_.is_member(arrival.to.ipv4)) return;
  const std::string from = dotted(arrival.from.ipv4);
  if (arrival.kind == Kind::fragment) {
    return wire_.warn("fragment", fmt::format("datagrams from {} arrive in fragments, which are "
                                              "dropped; raise the MTU of the sender and the path, "
                                              "or send smaller datagrams",
                                              from));
  }
  wire_.warn("oversized",
             fmt::format("datagrams from {} are larger than the MTU of {}, and are dropped; raise "
                         "`mtu` or, if they were merged on the way, run `ethtool -K IF gro off` "
                         "here and `ethtool -K IF tx-udp-segmentation off` at a veth's other end",
                         from, station_.mtu_bytes));
}

}  // namespace millrace::net
