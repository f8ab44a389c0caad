#include "net/dpdk/device_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "net/dpdk/kernel_interface.h"
#include "net/dpdk/pci.h"

namespace millrace::net::dpdk {
namespace {

/// An Ethernet header with two tags, and a checksum; or af_packet's header for a slot.
constexpr uint32_t kMostOverheadBytes = 96;
constexpr uint32_t kMostBufferBytes = 32 * kKiB;
constexpr uint32_t kMostQueues = 256;
/// Each of af_xdp's takes 20 MiB, so more than this need a core each.
constexpr size_t kMostSharedXdpQueues = 16;
constexpr uint32_t kLog2MemifSlots = 10;

void plan_af_packet(DevicePlan& plan) {
  constexpr uint32_t kSlotsPerBlock = 4;  // Which makes a block whole pages.
  constexpr uint32_t kFewSlots = 256;
  DeviceName& name = plan.name;
  const uint32_t least_bytes = plan.mtu_bytes + kMostOverheadBytes;
  plan.queues = static_cast<uint16_t>(name.number("qpairs", 1, kMostQueues).value_or(1));
  plan.buffer_bytes =
      name.number("framesz", least_bytes, kMostBufferBytes).value_or(plan.buffer_bytes);
  const uint32_t block_bytes = name.number("blocksz", plan.buffer_bytes, INT32_MAX)
                                   .value_or(kSlotsPerBlock * plan.buffer_bytes);
  // The driver takes slots to be back to back, whatever the blocks are.
  if (block_bytes % plan.buffer_bytes != 0 || block_bytes % (4 * kKiB) != 0) {
    name.refuse(
        fmt::format("has blocks of {} bytes for slots of {}", block_bytes, plan.buffer_bytes),
        "make blocksz a multiple of both framesz and 4096, or leave both out");
  }
  const size_t bytes_per_slot = size_t{2} * plan.queues * plan.buffer_bytes;
  const bool has_room = may_lock_memory(bytes_per_slot * kReceiveDescriptors * 2);
  const uint32_t slots =
      name.number("framecnt", 1, 1U << 16U).value_or(has_room ? kReceiveDescriptors : kFewSlots);
  check_locked_memory(name, bytes_per_slot * slots);
  name.set_default("framesz", std::to_string(plan.buffer_bytes));
  name.set_default("blocksz", std::to_string(block_bytes));
  name.set_default("framecnt", std::to_string(slots));
}

// It gets only the packets of the interface's queues that it binds, so by default it binds all.
void plan_af_xdp(DevicePlan& plan, const InterfaceFacts& facts, size_t cores) {
  DeviceName& name = plan.name;
  const std::string interface = name.argument("iface").value_or("");
  const uint32_t interface_queues = facts.combined_queues;
  if (facts.receive_queues > interface_queues && !name.argument("start_queue") &&
      !name.argument("queue_count")) {
    name.refuse(fmt::format("can read only {} of its interface's {} receive queues",
                            interface_queues, facts.receive_queues),
                fmt::format("run `ethtool -L {} rx 1`, or make them combined queues", interface));
  }
  const std::optional<uint32_t> first = name.number("start_queue", 0, interface_queues - 1);
  const uint32_t queues = name.number("queue_count", 1, interface_queues - first.value_or(0))
                              .value_or(first ? 1 : interface_queues);
  if (queues > std::max(cores, kMostSharedXdpQueues)) {
    name.refuse(fmt::format("would read {} queues with {} cores", queues, cores),
                fmt::format("run `ethtool -L {} combined {}`", interface, cores));
  }
  name.set_default("queue_count", std::to_string(queues));
  plan.queues = static_cast<uint16_t>(queues);
  // It fills a ring of its own length, and copies what it sends into the receive pool.
  plan.posted_mbufs = 2 * kReceiveDescriptors + kSendDescriptors;
}

void plan_memif(DevicePlan& plan) {
  DeviceName& name = plan.name;
  const auto check_choice = [&](std::string_view key, std::string_view one,
                                std::string_view other) {
    const std::optional<std::string> value = name.argument(key);
    if (!value || value == one || value == other) return;
    name.refuse(fmt::format("has {}={}", key, *value), fmt::format("write {} or {}", one, other));
  };
  check_choice("role", "server", "client");
  check_choice("zero-copy", "yes", "no");
  if (plan.is_zero_copy() && plan.is_memif_server()) {
    name.refuse("is a server, which cannot be zero-copy", "move zero-copy=yes to the client");
  }
  // The driver never clears the mark of a packet that took two slots.
  name.number("bsize", plan.mtu_bytes + kEthernetHeaderBytes + kVlanTagBytes, kMostBufferBytes);
  name.set_default("bsize", std::to_string(plan.buffer_bytes));
  if (!plan.is_memif_server()) plan.posted_mbufs += plan.memif_slots();
}

}  // namespace

// A zero-copy ring is refilled only 32 slots at a time.
uint32_t DevicePlan::memif_slots() const {
  return 1U << name.number("rsize", 6, 14).value_or(kLog2MemifSlots);
}

DevicePlan plan_device(std::string_view text, uint32_t mtu_bytes, size_t cores) {
  DevicePlan plan{.name = DeviceName(text), .mtu_bytes = mtu_bytes};
  // NICs count their buffers in KiB.
  plan.buffer_bytes = static_cast<uint32_t>(
      round_up(std::max(mtu_bytes, kStandardMtuBytes) + kMostOverheadBytes, kKiB));
  const Driver driver = plan.name.driver();
  const uint32_t most_mtu_bytes = driver == Driver::af_xdp ? kMaxXdpMtuBytes : kMaxMtuBytes;
  if (mtu_bytes > most_mtu_bytes) {
    plan.name.refuse(fmt::format("cannot carry an MTU of {}", mtu_bytes),
                     fmt::format("set `mtu` to {} or less", most_mtu_bytes));
  }
  if (driver == Driver::memif) {
    plan_memif(plan);
  } else if (driver == Driver::af_packet || driver == Driver::af_xdp) {
    const InterfaceFacts facts = check_interface(plan.name, mtu_bytes);
    plan.interface_index = facts.index;
    plan.numa_node = facts.numa_node;
    if (driver == Driver::af_packet) plan_af_packet(plan);
    if (driver == Driver::af_xdp) plan_af_xdp(plan, facts, cores);
  } else {
    plan.queues = static_cast<uint16_t>(cores);
    plan.posted_mbufs += kReceiveDescriptors;
    plan.kept_mbufs += kSendDescriptors;
    if (driver == Driver::pci) plan.numa_node = numa_node_of_pci(plan.name);
  }
  return plan;
}

}  // namespace millrace::net::dpdk
