#include "net/packet.h"

#include <endian.h>
#include <fmt/core.h>

namespace millrace::net {
namespace {

using Kind = Arrival::Kind;

constexpr size_t kSourceMacAt = 6;
constexpr size_t kEtherTypeAt = 12;
constexpr uint16_t kVlanIdBits = 0x0fff;

constexpr uint8_t kIpv4WithoutOptions = 0x45;
constexpr uint8_t kNetworkControlService = 0xc0;
constexpr uint16_t kDontFragment = 0x4000;
constexpr uint16_t kFragmentBits = 0x3fff;
constexpr uint32_t kRouterAlertOption = 0x94040000;
constexpr uint32_t kLimitedBroadcast = 0xffffffff;

// These hold big-endian numbers, as the wire does.
struct Ipv4Header {
  uint8_t version_and_words = kIpv4WithoutOptions;
  uint8_t service = 0;
  uint16_t length = 0;
  uint16_t id = 0;
  uint16_t fragment = 0;
  uint8_t time_to_live = kDefaultTimeToLive;
  IpProtocol protocol = IpProtocol::udp;
  uint16_t checksum = 0;
  uint32_t source = 0;
  uint32_t destination = 0;
};
static_assert(sizeof(Ipv4Header) == kIpv4HeaderBytes);

struct UdpHeader {
  uint16_t source = 0;
  uint16_t destination = 0;
  uint16_t length = 0;
  uint16_t checksum = 0;
};
static_assert(sizeof(UdpHeader) == kUdpHeaderBytes);

constexpr uint16_t kValidSum = 0xffff;

uint16_t fold(uint64_t sum) {
  const auto halves = static_cast<uint32_t>((sum + std::rotl(sum, 32)) >> 32U);
  return static_cast<uint16_t>((halves + std::rotl(halves, 16)) >> 16U);
}

/// The Internet's ones' complement sum. It comes out in the byte order that went in.
uint16_t internet_sum(Bytes bytes, uint64_t sum = 0) {
  const size_t words = bytes.size() / sizeof(uint32_t);
  for (size_t word = 0; word < words; ++word) {
    sum += load<uint32_t>(bytes.data() + word * sizeof(uint32_t));
  }
  unsigned shift = 0;
  for (const std::byte byte : bytes.subspan(words * sizeof(uint32_t))) {
    sum += std::to_integer<uint64_t>(byte) << shift;
    shift += 8;
  }
  return fold(sum);
}

uint64_t pseudo_header_sum(const Ipv4Header& ip, const UdpHeader& udp) {
  return uint64_t{ip.source} + ip.destination + htobe16(static_cast<uint16_t>(IpProtocol::udp)) +
         udp.length;
}

uint32_t host_bits(const Segment& segment) {
  return static_cast<uint32_t>(uint64_t{kLimitedBroadcast} >> segment.prefix_bits);
}

uint16_t load_be16(const std::byte* from) { return be16toh(load<uint16_t>(from)); }

Kind parse_udp(Bytes bytes, const Ipv4Header& ip, bool device_checked, Arrival& arrival) {
  if (bytes.size() < kUdpHeaderBytes) return Kind::stray;
  const auto udp = load<UdpHeader>(bytes.data());
  if (be16toh(udp.length) != bytes.size()) return Kind::stray;
  if (udp.checksum != 0 && !device_checked) {
    const uint64_t unfinished = pseudo_header_sum(ip, udp);
    if (udp.checksum != fold(unfinished) && internet_sum(bytes, unfinished) != kValidSum) {
      return Kind::corrupt;
    }
  }
  arrival.from.port = be16toh(udp.source);
  arrival.to.port = be16toh(udp.destination);
  arrival.payload = bytes.subspan(kUdpHeaderBytes);
  return Kind::udp;
}

Kind parse_ipv4(Bytes bytes, const Station& station, bool device_checked_udp, Arrival& arrival) {
  if (bytes.size() < kIpv4HeaderBytes) return Kind::stray;
  const auto ip = load<Ipv4Header>(bytes.data());
  const size_t header_bytes = (ip.version_and_words & 0x0fU) * sizeof(uint32_t);
  const size_t length = be16toh(ip.length);
  if (ip.version_and_words >> 4U != 4 || header_bytes < kIpv4HeaderBytes || header_bytes > length ||
      header_bytes > bytes.size()) {
    return Kind::stray;
  }
  const uint16_t sum = header_bytes == kIpv4HeaderBytes
                           ? internet_sum(bytes.first<kIpv4HeaderBytes>())
                           : internet_sum(bytes.first(header_bytes));
  const uint32_t to = be32toh(ip.destination);
  if (sum != kValidSum) return Kind::corrupt;
  if (to != station.ipv4 && !is_group(to) && !station.is_broadcast(to)) return Kind::stray;
  arrival.from.ipv4 = be32toh(ip.source);
  arrival.to.ipv4 = to;

  const bool is_udp = ip.protocol == IpProtocol::udp;
  if (length > bytes.size()) {
    return is_udp && length > station.mtu_bytes ? Kind::oversized : Kind::stray;
  }
  if ((be16toh(ip.fragment) & kFragmentBits) != 0) return is_udp ? Kind::fragment : Kind::stray;
  const Bytes payload = bytes.subspan(header_bytes, length - header_bytes);
  if (is_udp) return parse_udp(payload, ip, device_checked_udp, arrival);
  if (ip.protocol != IpProtocol::icmp && ip.protocol != IpProtocol::igmp) return Kind::stray;
  if (internet_sum(payload) != kValidSum) return Kind::corrupt;
  arrival.payload = payload;
  return ip.protocol == IpProtocol::icmp ? Kind::icmp : Kind::igmp;
}

Kind parse_ethernet(Bytes packet, const Station& station, bool device_checked_udp,
                    Arrival& arrival) {
  if (packet.size() < kEthernetHeaderBytes + kVlanTagBytes) return Kind::stray;
  const auto has_own_mac_at = [&](size_t offset) {
    return std::memcmp(&packet[offset], station.mac.data(), sizeof(MacAddress)) == 0;
  };
  if (station.hears_itself && has_own_mac_at(kSourceMacAt)) return Kind::outgoing;
  if (!is_group(load<MacAddress>(packet.data())) && !has_own_mac_at(0)) return Kind::stray;
  arrival.from_mac = load<MacAddress>(&packet[kSourceMacAt]);

  size_t type_at = kEtherTypeAt;
  uint16_t vlan = 0;  // Also that of a tag that only gives a priority.
  if (EtherType{load_be16(&packet[type_at])} == EtherType::vlan) {
    vlan = load_be16(&packet[type_at + sizeof(EtherType)]) & kVlanIdBits;
    type_at += kVlanTagBytes;
  }
  if (vlan != station.segment.vlan) return Kind::stray;
  const EtherType type{load_be16(&packet[type_at])};
  const Bytes payload = packet.subspan(type_at + sizeof(EtherType));
  if (type == EtherType::ipv4) return parse_ipv4(payload, station, device_checked_udp, arrival);
  if (type != EtherType::arp) return Kind::stray;
  arrival.payload = payload;
  return Kind::arp;
}

}  // namespace

MacAddress mac_of_group(uint32_t group) {
  const auto byte = [group](unsigned shift) { return static_cast<uint8_t>(group >> shift); };
  return {0x01, 0x00, 0x5e, static_cast<uint8_t>(byte(16) & 0x7fU), byte(8), byte(0)};
}

std::string dotted(uint32_t ipv4) {
  return fmt::format("{}.{}.{}.{}", ipv4 >> 24U, ipv4 >> 16U & 0xffU, ipv4 >> 8U & 0xffU,
                     ipv4 & 0xffU);
}

bool Station::is_broadcast(uint32_t address) const {
  // A network of one or two addresses has none to spare.
  return address == kLimitedBroadcast ||
         (segment.prefix_bits < 31 && address == (ipv4 | host_bits(segment)));
}

uint32_t Station::next_hop(uint32_t address) const {
  const bool is_near = ((address ^ ipv4) & ~host_bits(segment)) == 0;
  return is_near || segment.gateway == 0 ? address : segment.gateway;
}

uint16_t internet_checksum(Bytes bytes) { return static_cast<uint16_t>(~internet_sum(bytes)); }

MutableBytes write_ethernet_header(MutableBytes packet, const Station& from, const MacAddress& to,
                                   EtherType type) {
  std::byte* at = store(store(packet.data(), to), from.mac);
  if (from.segment.vlan != 0) {
    at = store(at, htobe16(static_cast<uint16_t>(EtherType::vlan)));
    at = store(at, htobe16(from.segment.vlan));
  }
  store(at, htobe16(static_cast<uint16_t>(type)));
  return packet.subspan(from.ethernet_header_bytes());
}

MutableBytes write_ipv4_header(MutableBytes packet, uint32_t from, uint32_t to,
                               IpProtocol protocol) {
  Ipv4Header ip{.length = htobe16(static_cast<uint16_t>(packet.size())),
                .fragment = htobe16(kDontFragment),
                .protocol = protocol,
                .source = htobe32(from),
                .destination = htobe32(to)};
  if (protocol == IpProtocol::igmp) {
    ++ip.version_and_words;
    ip.service = kNetworkControlService;
    ip.time_to_live = 1;
    store(&packet[kIpv4HeaderBytes], htobe32(kRouterAlertOption));
  }
  const MutableBytes header = packet.first(ipv4_header_bytes(protocol));
  store(header.data(), ip);
  store(&header[offsetof(Ipv4Header, checksum)], internet_checksum(header));
  return packet.subspan(header.size());
}

UdpHeaders::UdpHeaders(const Station& from, const UdpRoute& route, Checksums checksums)
    : to_port_(route.to.port),
      ethernet_bytes_(static_cast<uint8_t>(from.ethernet_header_bytes())),
      checksums_(checksums) {
  write_ethernet_header(ethernet_, from, {}, EtherType::ipv4);
  const Ipv4Header ip{.fragment = htobe16(kDontFragment),
                      .time_to_live = route.time_to_live,
                      .source = htobe32(from.ipv4),
                      .destination = htobe32(route.to.ipv4)};
  const UdpHeader udp{.source = htobe16(route.from_port)};
  store(store(ip_and_udp_.data(), ip), udp);
  ip_sum_ = internet_sum(Bytes(ip_and_udp_).first<kIpv4HeaderBytes>());
  pseudo_header_sum_ = fold(pseudo_header_sum(ip, udp));
}

void UdpHeaders::write(MutableBytes packet, const MacAddress& next_hop,
                       uint16_t port_offset) const {
  store(packet.data(), ethernet_);
  store(packet.data(), next_hop);
  const MutableBytes ip = packet.subspan(ethernet_bytes_);
  const MutableBytes udp = ip.subspan(kIpv4HeaderBytes);
  store(ip.data(), ip_and_udp_);

  const uint16_t ip_length = htobe16(static_cast<uint16_t>(ip.size()));
  const uint16_t udp_length = htobe16(static_cast<uint16_t>(udp.size()));
  store(&ip[offsetof(Ipv4Header, length)], ip_length);
  store(&udp[offsetof(UdpHeader, destination)],
        htobe16(static_cast<uint16_t>(to_port_ + port_offset)));
  store(&udp[offsetof(UdpHeader, length)], udp_length);

  const uint64_t unfinished = uint64_t{pseudo_header_sum_} + udp_length;
  if (checksums_ == Checksums::offloaded) {
    store(&udp[offsetof(UdpHeader, checksum)], fold(unfinished));
    return;
  }
  store(&ip[offsetof(Ipv4Header, checksum)],
        static_cast<uint16_t>(~fold(uint64_t{ip_sum_} + ip_length)));
  if (checksums_ == Checksums::software) {
    const auto checksum = static_cast<uint16_t>(~internet_sum(udp, unfinished));
    // Zero would mean "no checksum".
    store(&udp[offsetof(UdpHeader, checksum)], checksum == 0 ? kValidSum : checksum);
  }
}

Arrival parse_packet(Bytes packet, const Station& station, bool device_checked_udp) {
  Arrival arrival;
  arrival.kind = parse_ethernet(packet, station, device_checked_udp, arrival);
  return arrival;
}

}  // namespace millrace::net
