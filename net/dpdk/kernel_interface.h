// What af_packet and af_xdp need of the kernel, and what their drivers leave undone.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "alloc/pages.h"
#include "net/dpdk/device_name.h"
#include "net/file_descriptor.h"
#include "net/packet.h"

namespace millrace::net::dpdk {

/// From a device's folder in /sys.
NumaNode read_numa_node(const std::string& folder);

bool may_lock_memory(size_t bytes);
/// Throws std::runtime_error with the remedy.
void check_locked_memory(const DeviceName& device, size_t bytes);

struct InterfaceFacts {
  int index = 0;
  uint32_t receive_queues = 1;
  uint32_t combined_queues = 1;  // Those of them that also send.
  NumaNode numa_node{};
};

/// Throws std::runtime_error with the remedy unless this process can use the device's `iface` for
/// packets of `mtu_bytes`.
InterfaceFacts check_interface(const DeviceName& device, uint32_t mtu_bytes);

class KernelInterface {
 public:
  explicit KernelInterface(int index) : index_(index) {}

  /// Lets these multicast addresses through the interface's filter, for as long as this lives.
  void admit(std::span<const MacAddress> groups);

  /// This process's packet sockets on the interface. The driver does not say which are its own.
  std::vector<int> packet_sockets() const;
  /// The packets that found the socket's ring full since the last call.
  static uint64_t take_drops(int packet_socket);

 private:
  int index_;
  FileDescriptor memberships_;
};

}  // namespace millrace::net::dpdk
