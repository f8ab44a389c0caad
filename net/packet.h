// Ethernet, ARP, IPv4 and UDP headers. Addresses and ports are in host byte order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "alloc/bytes.h"
#include "net/ip.h"

namespace millrace::net {

using MacAddress = std::array<uint8_t, 6>;
inline constexpr MacAddress kBroadcastMac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

inline constexpr size_t kEthernetHeaderBytes = 14;
inline constexpr size_t kIpv4HeaderBytes = 20;
inline constexpr size_t kUdpHeaderBytes = 8;
inline constexpr size_t kPacketHeaderBytes =
    kEthernetHeaderBytes + kIpv4HeaderBytes + kUdpHeaderBytes;
/// Padded to Ethernet's minimum.
inline constexpr size_t kArpPacketBytes = 60;

enum class Checksums : uint8_t {
  software,
  offloaded,  // The device completes both.
  ipv4_only,  // For shared memory, which corrupts nothing.
};

/// Fills the first kPacketHeaderBytes of `packet`, but for the MAC addresses. The rest is payload.
void write_udp_headers(MutableBytes packet, UdpAddress from, UdpAddress to, Checksums checksums);
void write_mac_addresses(MutableBytes packet, const MacAddress& from, const MacAddress& to);

struct Datagram {
  MacAddress from_mac{};
  UdpAddress from;
  UdpAddress to;
  Bytes payload;
};

/// Nothing, unless the packet is a whole UDP datagram with right checksums.
std::optional<Datagram> parse_datagram(Bytes packet, bool device_checked_udp = false);

struct Arp {
  bool is_reply = false;
  MacAddress sender_mac{};
  uint32_t sender_ipv4 = 0;
  uint32_t target_ipv4 = 0;

  friend bool operator==(const Arp&, const Arp&) = default;
};

void write_arp(std::span<std::byte, kArpPacketBytes> packet, const Arp& arp, const MacAddress& to);
std::optional<Arp> parse_arp(Bytes packet);

}  // namespace millrace::net
