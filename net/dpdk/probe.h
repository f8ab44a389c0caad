#pragma once

#include <cstdint>

#include "net/dpdk/device_name.h"

namespace millrace::net::dpdk {

/// Starts a virtual device, or finds a PCI device that the EAL has probed, and returns its port.
/// Throws std::runtime_error with the cause and the remedy.
uint16_t probe(const DeviceName& device);

/// Throws std::runtime_error for a step that the device's driver has refused.
[[noreturn]] void fail_to(std::string_view step, const DeviceName& device, int error);

}  // namespace millrace::net::dpdk
