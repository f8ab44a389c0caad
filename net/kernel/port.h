#pragma once

#include "net/kernel/directory.h"
#include "net/kernel/lending_pool.h"
#include "net/kernel/method.h"
#include "net/packet_port.h"

namespace millrace::net::kernel {

/// One core's frames. They outlive its port, as the engine may hold some to the last.
struct PortPools {
  PortPools(const CoreNeeds& needs, uint32_t mtu_bytes);

  LendingPool send;
  LendingPool reserve;
  PagePool receive;
  PagePool local;
};

/// `socket` is bound and not connected. It, `directory` and `pools` must outlive the result, which
/// only the calling thread may use.
std::unique_ptr<PacketPort> make_port(int socket, const Directory& directory, PortPools& pools,
                                      Method method);

}  // namespace millrace::net::kernel
