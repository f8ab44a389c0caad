// The keys that a node and a port have in common: how a device sits on its network.
#pragma once

#include <string_view>
#include <vector>

#include "topo/block.h"
#include "topo/draft.h"
#include "topo/graph.h"

namespace millrace::topo {

/// `device`, `address`, `gateway`, `netmask`, `vlan` and `mtu`.
std::vector<OptionSpec> interface_keys();

Interface read_interface(const Block& block, Diagnostics& diagnostics);

bool is_in_subnet(uint32_t other, uint32_t ipv4, const Interface& interface);

/// Checks a device's own address against its netmask and gateway.
void check_subnet(uint32_t ipv4, const Interface& interface, const Block& block,
                  Diagnostics& diagnostics);

/// The valid ports of a node whose own device and address have been read.
std::vector<Port> read_ports(const DraftNode& draft, const Node& node, Diagnostics& diagnostics);

}  // namespace millrace::topo
