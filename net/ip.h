// IPv4 addresses, and how a port sits on its network. All numbers are in host byte order.
#pragma once

#include <cstdint>

namespace millrace::net {

inline constexpr uint32_t kStandardMtuBytes = 1500;
inline constexpr uint32_t kMaxMtuBytes = 9000;

struct UdpAddress {
  uint32_t ipv4 = 0;
  uint16_t port = 0;

  friend bool operator==(const UdpAddress&, const UdpAddress&) = default;
};

/// What the kernel would know of an interface, for a device that DPDK drives.
struct Segment {
  /// With a gateway, addresses outside this prefix are reached through it. Without, none is.
  uint8_t prefix_bits = 24;
  uint32_t gateway = 0;  // 0 for none.
  uint16_t vlan = 0;     // 0 for untagged.
};

}  // namespace millrace::net
