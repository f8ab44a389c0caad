// What a device will need, worked out before DPDK starts, as its memory is sized from that.
#pragma once

#include "alloc/pages.h"
#include "net/dpdk/device_name.h"

namespace millrace::net::dpdk {

inline constexpr uint16_t kBurstPackets = 32;
inline constexpr uint16_t kReceiveDescriptors = 2048;
inline constexpr uint16_t kSendDescriptors = 1024;
/// A packet must fit a page, after the mbuf's and the kernel's headers.
inline constexpr uint32_t kMaxXdpMtuBytes = 3400;

struct DevicePlan {
  /// With the arguments that the user left out filled in.
  DeviceName name;
  uint32_t mtu_bytes = 0;
  /// Of an mbuf that it receives into.
  uint32_t buffer_bytes = 0;
  /// The most that will be used. Those of af_packet and af_xdp must all be read.
  uint16_t queues = 1;
  /// The mbufs that one queue may keep of the receive pool, and of those that it was given to send.
  uint32_t posted_mbufs = kBurstPackets;
  uint32_t kept_mbufs = kBurstPackets;
  NumaNode numa_node{};
  int interface_index = 0;  // The kernel's, for af_packet and af_xdp.

  bool is_zero_copy() const { return name.argument("zero-copy") == "yes"; }
  bool is_memif_server() const { return name.argument("role") == "server"; }
  uint32_t memif_slots() const;
};

/// Throws std::runtime_error with the cause and the remedy.
DevicePlan plan_device(std::string_view text, uint32_t mtu_bytes, size_t cores);

}  // namespace millrace::net::dpdk
