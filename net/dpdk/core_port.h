#pragma once

#include <memory>

#include "net/dpdk/gateway.h"
#include "net/packet_port.h"

namespace millrace::net::dpdk {

struct CorePools {
  MbufPool send;
  MbufPool reserve;
  MbufPool local;
};

/// Core 0's port drives the gateway; any other's hands its packets to core 0. Call it on the core's
/// own thread.
std::unique_ptr<PacketPort> make_core_port(uint16_t core, CorePools& pools, Gateway& gateway);

}  // namespace millrace::net::dpdk
