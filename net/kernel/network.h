#pragma once

#include "net/kernel/method.h"
#include "net/network.h"

namespace millrace::net::kernel {

/// A node's links over the kernel's UDP sockets. It has no feed ports, and does not start DPDK.
std::unique_ptr<Network> open_network(const NetworkSettings& settings,
                                      Method method = Method::multishot);

}  // namespace millrace::net::kernel
