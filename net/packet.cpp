#include "net/packet.h"

#include <endian.h>

#include <algorithm>

namespace millrace::net {
namespace {

constexpr size_t kSourceMacAt = 6;
constexpr size_t kEtherTypeAt = 12;
constexpr uint16_t kEtherTypeIpv4 = 0x0800;
constexpr uint16_t kEtherTypeArp = 0x0806;

constexpr uint8_t kIpv4WithoutOptions = 0x45;
constexpr uint16_t kDontFragment = 0x4000;
constexpr uint16_t kFragmentBits = 0x3fff;
constexpr uint8_t kTimeToLive = 64;
constexpr uint8_t kProtocolUdp = 17;

// These hold big-endian numbers, as the wire does.
struct Ipv4Header {
  uint8_t version_and_words = kIpv4WithoutOptions;
  uint8_t service = 0;
  uint16_t length = 0;
  uint16_t id = 0;
  uint16_t fragment = 0;
  uint8_t time_to_live = kTimeToLive;
  uint8_t protocol = kProtocolUdp;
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

using ArpPreamble = std::array<uint8_t, 6>;
constexpr ArpPreamble kIpv4OverEthernet = {0, 1, 8, 0, 6, 4};
constexpr uint16_t kArpRequest = 1;
constexpr uint16_t kArpReply = 2;

struct [[gnu::packed]] ArpBody {
  ArpPreamble preamble;
  uint16_t operation;
  MacAddress sender_mac;
  uint32_t sender_ipv4;
  MacAddress target_mac;
  uint32_t target_ipv4;
};
static_assert(sizeof(ArpBody) == 28);

constexpr uint16_t kValidSum = 0xffff;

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
  while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
  return static_cast<uint16_t>(sum);
}

uint16_t checksum_of(Bytes bytes, uint64_t sum = 0) {
  return static_cast<uint16_t>(~internet_sum(bytes, sum));
}

uint64_t pseudo_header_sum(const Ipv4Header& ip, const UdpHeader& udp) {
  return uint64_t{ip.source} + ip.destination + htobe16(kProtocolUdp) + udp.length;
}

/// What follows the Ethernet header, or nothing if the packet has another type.
Bytes ethernet_payload(Bytes packet, uint16_t ether_type) {
  if (packet.size() < kEthernetHeaderBytes) return {};
  if (be16toh(load<uint16_t>(&packet[kEtherTypeAt])) != ether_type) return {};
  return packet.subspan(kEthernetHeaderBytes);
}

/// What follows the header of a sound, unfragmented IPv4 packet of UDP, or nothing.
Bytes ipv4_payload(Bytes packet, const Ipv4Header& ip) {
  const size_t header_bytes = (ip.version_and_words & 0x0fU) * sizeof(uint32_t);
  const size_t length = be16toh(ip.length);
  const bool is_sound = (ip.version_and_words >> 4U) == 4 && header_bytes >= kIpv4HeaderBytes &&
                        header_bytes <= length && length <= packet.size() &&
                        internet_sum(packet.first(header_bytes)) == kValidSum;
  if (!is_sound || ip.protocol != kProtocolUdp || (be16toh(ip.fragment) & kFragmentBits) != 0) {
    return {};
  }
  return packet.subspan(header_bytes, length - header_bytes);
}

}  // namespace

void write_udp_headers(MutableBytes packet, UdpAddress from, UdpAddress to, Checksums checksums) {
  store(&packet[kEtherTypeAt], htobe16(kEtherTypeIpv4));
  const MutableBytes ip_bytes = packet.subspan(kEthernetHeaderBytes);
  const MutableBytes udp_bytes = ip_bytes.subspan(kIpv4HeaderBytes);

  Ipv4Header ip{.length = htobe16(static_cast<uint16_t>(ip_bytes.size())),
                .fragment = htobe16(kDontFragment),
                .source = htobe32(from.ipv4),
                .destination = htobe32(to.ipv4)};
  if (checksums != Checksums::offloaded) {
    ip.checksum = checksum_of(std::as_bytes(std::span(&ip, 1)));
  }
  store(ip_bytes.data(), ip);

  UdpHeader udp{.source = htobe16(from.port),
                .destination = htobe16(to.port),
                .length = htobe16(static_cast<uint16_t>(udp_bytes.size()))};
  if (checksums == Checksums::offloaded) {
    udp.checksum = internet_sum({}, pseudo_header_sum(ip, udp));
  } else if (checksums == Checksums::software) {
    store(udp_bytes.data(), udp);
    udp.checksum = checksum_of(udp_bytes, pseudo_header_sum(ip, udp));
    if (udp.checksum == 0) udp.checksum = kValidSum;  // Zero would mean "no checksum".
  }
  store(udp_bytes.data(), udp);
}

void write_mac_addresses(MutableBytes packet, const MacAddress& from, const MacAddress& to) {
  store(store(packet.data(), to), from);
}

std::optional<Datagram> parse_datagram(Bytes packet, bool device_checked_udp) {
  const Bytes ip_bytes = ethernet_payload(packet, kEtherTypeIpv4);
  if (ip_bytes.size() < kIpv4HeaderBytes) return std::nullopt;
  const auto ip = load<Ipv4Header>(ip_bytes.data());

  const Bytes udp_bytes = ipv4_payload(ip_bytes, ip);
  if (udp_bytes.size() < kUdpHeaderBytes) return std::nullopt;
  const auto udp = load<UdpHeader>(udp_bytes.data());
  if (be16toh(udp.length) != udp_bytes.size()) return std::nullopt;
  if (udp.checksum != 0 && !device_checked_udp &&
      internet_sum(udp_bytes, pseudo_header_sum(ip, udp)) != kValidSum) {
    return std::nullopt;
  }
  return Datagram{.from_mac = load<MacAddress>(&packet[kSourceMacAt]),
                  .from = {.ipv4 = be32toh(ip.source), .port = be16toh(udp.source)},
                  .to = {.ipv4 = be32toh(ip.destination), .port = be16toh(udp.destination)},
                  .payload = udp_bytes.subspan(kUdpHeaderBytes)};
}

void write_arp(std::span<std::byte, kArpPacketBytes> packet, const Arp& arp, const MacAddress& to) {
  std::ranges::fill(packet, std::byte{0});
  write_mac_addresses(packet, arp.sender_mac, to);
  store(&packet[kEtherTypeAt], htobe16(kEtherTypeArp));
  store(&packet[kEthernetHeaderBytes],
        ArpBody{.preamble = kIpv4OverEthernet,
                .operation = htobe16(arp.is_reply ? kArpReply : kArpRequest),
                .sender_mac = arp.sender_mac,
                .sender_ipv4 = htobe32(arp.sender_ipv4),
                .target_mac = arp.is_reply ? to : MacAddress{},
                .target_ipv4 = htobe32(arp.target_ipv4)});
}

std::optional<Arp> parse_arp(Bytes packet) {
  const Bytes bytes = ethernet_payload(packet, kEtherTypeArp);
  if (bytes.size() < sizeof(ArpBody)) return std::nullopt;
  const auto body = load<ArpBody>(bytes.data());
  const uint16_t operation = be16toh(body.operation);
  if (body.preamble != kIpv4OverEthernet || (operation != kArpRequest && operation != kArpReply)) {
    return std::nullopt;
  }
  return Arp{.is_reply = operation == kArpReply,
             .sender_mac = body.sender_mac,
             .sender_ipv4 = be32toh(body.sender_ipv4),
             .target_ipv4 = be32toh(body.target_ipv4)};
}

}  // namespace millrace::net
