#pragma once

#include <span>
#include <string>

#include "net/dpdk/mbuf.h"
#include "net/packet.h"

namespace millrace::net::dpdk {

inline constexpr uint16_t kBurstPackets = 32;
/// The most mbufs that a device keeps in each direction.
inline constexpr uint16_t kMaxDescriptors = 1024;

bool is_pci_address(const std::string& device);
bool is_memif(const std::string& device);

/// An Ethernet device with one queue each way, and the packets that it has yet to accept.
class Device {
 public:
  /// `name` is a virtual device string, or the PCI address that the EAL has probed. A memif is left
  /// for MemifKeeper to start.
  Device(const std::string& name, rte_mempool& receive_pool);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const MacAddress& mac() const { return mac_; }
  Checksums checksums() const { return checksums_; }

  /// Stops it first if it was started. Returns 0 or a negative errno.
  int restart();
  bool is_started() const { return started_; }
  bool is_up() const;

  std::span<rte_mbuf*> receive(std::span<rte_mbuf*, kBurstPackets> burst, Instant now);
  Instant last_arrival() const { return last_arrival_; }

  /// Takes over a reference.
  void enqueue(rte_mbuf* mbuf) { backlog_.push(mbuf); }
  bool has_backlog() const { return !backlog_.empty(); }
  /// Offers the device the backlog, and keeps what it refuses.
  void transmit();
  /// Drops the backlog if calls have found it unmoved for `limit`, so that a dead peer cannot keep
  /// mbufs that others need. Returns the number dropped.
  size_t drop_backlog_if_stuck(Instant now, Duration limit);

 private:
  void configure(const std::string& name, rte_mempool& receive_pool);

  uint16_t port_;
  MacAddress mac_{};
  Checksums checksums_ = Checksums::software;
  bool started_ = false;
  Instant last_arrival_{};
  MbufQueue backlog_;
  Instant stuck_since_ = kNever;
};

}  // namespace millrace::net::dpdk
