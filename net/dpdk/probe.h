#pragma once

#include <string>

namespace millrace::net::dpdk {

/// Starts a virtual device. False if DPDK cannot, in which case its log says why.
bool probe_virtual_device(const std::string& name);

}  // namespace millrace::net::dpdk
