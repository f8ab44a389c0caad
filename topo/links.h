// What a graph says about how its nodes are joined, and about the devices that they name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "topo/graph.h"

namespace millrace::topo {

inline constexpr uint32_t kMaxPortsPerNode = 16;

/// Whether it names a way onto a network. If no node does, memif joins them on one machine.
bool is_wired(const Node& node);

/// Whether the graph alone shows that two nodes run on one machine.
bool share_a_machine(const Graph& graph, uint32_t one, uint32_t other);

/// "10.0.0.1".
std::string dotted(uint32_t ipv4);
bool is_loopback(uint32_t ipv4);

/// The PCI address in a DPDK device string, in full and in lower case: "0000:3b:00.0".
std::optional<std::string> pci_address_of(std::string_view device);
/// What DPDK knows a device by: its PCI address, or a name such as "net_af_xdp0".
std::string device_name(std::string_view device);
/// The value of `key` in a device string, such as its `iface`; empty if there is none.
std::string device_argument(std::string_view device, std::string_view key);

}  // namespace millrace::topo
