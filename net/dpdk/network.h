#pragma once

#include "net/network.h"

namespace millrace::net::dpdk {

/// Starts DPDK for the feed ports, and for the links if the node has peers and that transport.
std::unique_ptr<Network> open_network(const NetworkSettings& settings);

}  // namespace millrace::net::dpdk
