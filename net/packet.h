// Ethernet, VLAN, IPv4 and UDP headers. Addresses and ports are in host byte order.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "alloc/bytes.h"
#include "net/ip.h"

namespace millrace::net {

using MacAddress = std::array<uint8_t, 6>;
inline constexpr MacAddress kBroadcastMac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

inline constexpr size_t kEthernetHeaderBytes = 14;
inline constexpr size_t kVlanTagBytes = 4;
inline constexpr size_t kIpv4HeaderBytes = 20;
inline constexpr size_t kUdpHeaderBytes = 8;
inline constexpr uint8_t kDefaultTimeToLive = 64;

enum class EtherType : uint16_t { ipv4 = 0x0800, arp = 0x0806, vlan = 0x8100 };
enum class IpProtocol : uint8_t { icmp = 1, igmp = 2, udp = 17 };

constexpr bool is_group(uint32_t ipv4) { return ipv4 >> 28U == 0xe; }
constexpr bool is_group(const MacAddress& mac) { return (mac[0] & 1U) != 0; }
MacAddress mac_of_group(uint32_t group);

std::string dotted(uint32_t ipv4);

/// Who a port is on its network.
struct Station {
  MacAddress mac{};
  uint32_t ipv4 = 0;
  Segment segment{};
  uint32_t mtu_bytes = kStandardMtuBytes;
  /// Whether its device also shows it the packets that leave the interface.
  bool hears_itself = false;

  size_t ethernet_header_bytes() const {
    return kEthernetHeaderBytes + (segment.vlan != 0 ? kVlanTagBytes : 0);
  }
  bool is_broadcast(uint32_t address) const;
  /// Whose MAC address a packet for `address` goes to.
  uint32_t next_hop(uint32_t address) const;
};

/// The Internet's checksum, to be stored as it is. It is 0 for bytes that include a right one.
uint16_t internet_checksum(Bytes bytes);

/// Returns the rest of `packet`.
MutableBytes write_ethernet_header(MutableBytes packet, const Station& from, const MacAddress& to,
                                   EtherType type);

/// Heads an ICMP or IGMP message that fills the rest of `packet`, and returns that rest. IGMP gets
/// the router alert option and stays on the segment.
MutableBytes write_ipv4_header(MutableBytes packet, uint32_t from, uint32_t to,
                               IpProtocol protocol);
constexpr size_t ipv4_header_bytes(IpProtocol protocol) {
  return kIpv4HeaderBytes + (protocol == IpProtocol::igmp ? sizeof(uint32_t) : 0);
}

enum class Checksums : uint8_t {
  software,
  offloaded,  // The device completes both.
  ipv4_only,  // For shared memory, which corrupts nothing.
};

struct UdpRoute {
  uint16_t from_port = 0;
  UdpAddress to;
  uint8_t time_to_live = kDefaultTimeToLive;
};

/// The headers of one route's datagrams, built once. Routers may not fragment them.
class UdpHeaders {
 public:
  UdpHeaders(const Station& from, const UdpRoute& route, Checksums checksums);

  size_t bytes() const { return ethernet_bytes_ + ip_and_udp_.size(); }
  /// Fills the first bytes() of `packet`, whose rest is payload. `port_offset` is added to the
  /// destination port.
  void write(MutableBytes packet, const MacAddress& next_hop, uint16_t port_offset = 0) const;

 private:
  std::array<std::byte, kEthernetHeaderBytes + kVlanTagBytes> ethernet_{};
  std::array<std::byte, kIpv4HeaderBytes + kUdpHeaderBytes> ip_and_udp_{};
  // Without the lengths.
  uint16_t ip_sum_;
  uint16_t pseudo_header_sum_;
  uint16_t to_port_;
  uint8_t ethernet_bytes_;
  Checksums checksums_;
};

/// What a station makes of a packet.
struct Arrival {
  enum class Kind : uint8_t {
    stray,     // Malformed, or for another station, VLAN or protocol.
    corrupt,   // With a wrong checksum.
    outgoing,  // The station's own interface sent it.
    udp,
    arp,
    icmp,
    igmp,
    fragment,   // A part of a UDP datagram.
    oversized,  // UDP above the MTU, which the device has cut short.
  };

  Kind kind = Kind::stray;
  MacAddress from_mac{};
  /// Only UDP has ports, and ARP has neither. `to` is the station, a broadcast or any group.
  UdpAddress from{};
  UdpAddress to{};
  Bytes payload{};
};

/// A UDP checksum passes if it is right, absent, or unfinished as a kernel leaves it on a veth.
Arrival parse_packet(Bytes packet, const Station& station, bool device_checked_udp = false);

}  // namespace millrace::net
