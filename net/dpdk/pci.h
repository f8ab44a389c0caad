// Why DPDK will not be able to drive a PCI device, found out before it tries.
#pragma once

#include <string>

#include "alloc/pages.h"
#include "net/dpdk/device_name.h"

namespace millrace::net::dpdk {

/// `root` is put before /sys and /dev.
NumaNode numa_node_of_pci(const DeviceName& device, const std::string& root = "");

/// Throws std::runtime_error with the cause and the remedy.
void check_pci_device(const DeviceName& device, size_t memory_bytes, bool huge_pages,
                      const std::string& root = "");

}  // namespace millrace::net::dpdk
