#include "engine/components/packets/link_layers.h"

#include <algorithm>
#include <array>
#include <utility>

namespace millrace::components::packets {
namespace {

using Kind = Dissection::Kind;

constexpr uint16_t kIpv4Type = 0x0800;
constexpr uint16_t kIpv6Type = 0x86DD;
constexpr std::array<uint16_t, 3> kVlanTypes{0x8100, 0x88A8, 0x9100};
constexpr size_t kVlanTagBytes = 4;
constexpr size_t kIpv4HeaderBytes = 20;
constexpr size_t kIpv6HeaderBytes = 40;
constexpr size_t kIpv6ExtensionUnit = 8;
constexpr size_t kUdpHeaderBytes = 8;

uint8_t u8_at(Bytes bytes, size_t offset) { return static_cast<uint8_t>(bytes[offset]); }

uint16_t u16_at(Bytes bytes, size_t offset) { return ntohs(load<uint16_t>(&bytes[offset])); }

/// An IP packet that carries UDP.
struct Packet {
  Bytes source;
  Bytes destination;
  Bytes captured;
  size_t header_bytes = 0;
  size_t total_bytes = 0;  // As the header says.
  bool is_fragment = false;
  bool has_udp_header = true;
};

Dissection dissect_udp(const Packet& packet) {
  const Bytes udp = packet.captured.subspan(std::min(packet.header_bytes, packet.captured.size()));
  const bool has_ports = packet.has_udp_header && udp.size() >= 4;
  Dissection found{
      .source = SocketAddress::of(packet.source, has_ports ? u16_at(udp, 0) : 0),
      .destination = SocketAddress::of(packet.destination, has_ports ? u16_at(udp, 2) : 0)};
  const size_t length = udp.size() >= kUdpHeaderBytes ? u16_at(udp, 4) : kUdpHeaderBytes;
  if (packet.is_fragment) {
    found.kind = Kind::fragment;
  } else if (length < kUdpHeaderBytes || packet.header_bytes + length > packet.total_bytes) {
    found.kind = Kind::malformed;
  } else if (length > udp.size()) {
    found.kind = Kind::cut_short;
  } else {
    found.kind = Kind::datagram;
    found.payload = udp.subspan(kUdpHeaderBytes, length - kUdpHeaderBytes);
  }
  return found;
}

Dissection dissect_ipv4(Bytes ip) {
  constexpr uint16_t kMoreFragments = 0x2000;
  constexpr uint16_t kFragmentOffset = 0x1FFF;
  if (ip.size() < kIpv4HeaderBytes) return {.kind = Kind::cut_short};
  if (u8_at(ip, 9) != IPPROTO_UDP) return {};
  const size_t header_bytes = size_t{4} * (u8_at(ip, 0) & 0x0FU);
  if (header_bytes < kIpv4HeaderBytes) return {.kind = Kind::malformed};
  return dissect_udp({.source = ip.subspan(12, 4),
                      .destination = ip.subspan(16, 4),
                      .captured = ip,
                      .header_bytes = header_bytes,
                      .total_bytes = u16_at(ip, 2),
                      .is_fragment = (u16_at(ip, 6) & (kMoreFragments | kFragmentOffset)) != 0,
                      .has_udp_header = (u16_at(ip, 6) & kFragmentOffset) == 0});
}

Dissection dissect_ipv6(Bytes ip) {
  constexpr uint16_t kMoreFragments = 0x0001;
  constexpr uint16_t kFragmentOffset = 0xFFF8;
  constexpr std::array<uint8_t, 4> kExtensions{IPPROTO_HOPOPTS, IPPROTO_ROUTING, IPPROTO_FRAGMENT,
                                               IPPROTO_DSTOPTS};
  if (ip.size() < kIpv6HeaderBytes) return {.kind = Kind::cut_short};
  Packet packet{.source = ip.subspan(8, 16),
                .destination = ip.subspan(24, 16),
                .captured = ip,
                .header_bytes = kIpv6HeaderBytes,
                .total_bytes = kIpv6HeaderBytes + u16_at(ip, 4)};
  uint8_t next = u8_at(ip, 6);
  while (packet.has_udp_header && std::ranges::count(kExtensions, next) != 0) {
    const size_t at = packet.header_bytes;
    if (ip.size() < at + kIpv6ExtensionUnit) return {.kind = Kind::cut_short};
    packet.header_bytes += kIpv6ExtensionUnit;
    if (std::exchange(next, u8_at(ip, at)) == IPPROTO_FRAGMENT) {
      packet.is_fragment = (u16_at(ip, at + 2) & (kMoreFragments | kFragmentOffset)) != 0;
      packet.has_udp_header = (u16_at(ip, at + 2) & kFragmentOffset) == 0;
    } else {
      packet.header_bytes += kIpv6ExtensionUnit * u8_at(ip, at + 1);
    }
  }
  return next == IPPROTO_UDP ? dissect_udp(packet) : Dissection{};
}

Dissection dissect_ip(Bytes frame, size_t offset) {
  if (frame.size() <= offset) return {.kind = Kind::cut_short};
  const unsigned version = u8_at(frame, offset) >> 4U;
  if (version == 4) return dissect_ipv4(frame.subspan(offset));
  return version == 6 ? dissect_ipv6(frame.subspan(offset)) : Dissection{};
}

/// A link header of `header_bytes` has an EtherType at `type_offset`.
Dissection dissect_typed(Bytes frame, size_t type_offset, size_t header_bytes) {
  for (; frame.size() >= header_bytes; header_bytes += kVlanTagBytes) {
    const uint16_t type = u16_at(frame, type_offset);
    if (type == kIpv4Type || type == kIpv6Type) return dissect_ip(frame, header_bytes);
    if (std::ranges::count(kVlanTypes, type) == 0) return {};
    type_offset = header_bytes + 2;
  }
  return {.kind = Kind::cut_short};
}

}  // namespace

Dissection dissect(LinkType link, Bytes frame) {
  switch (link) {
    case LinkType::ethernet:
      return dissect_typed(frame, 12, 14);
    case LinkType::linux_cooked:
      return dissect_typed(frame, 14, 16);
    case LinkType::linux_cooked_2:
      return dissect_typed(frame, 0, 20);
    case LinkType::loopback:
      // Its word for IPv6 differs from system to system, so the packet's own version decides.
      return dissect_ip(frame, 4);
    case LinkType::raw_ip:
      break;
  }
  return dissect_ip(frame, 0);
}

}  // namespace millrace::components::packets
