#pragma once

#include <rte_ethdev.h>

#include <optional>
#include <span>

#include "net/dpdk/device_plan.h"
#include "net/dpdk/kernel_interface.h"
#include "net/dpdk/zero_copy.h"

namespace millrace::net::dpdk {

/// An Ethernet device and its queues. Each queue may be used by one core.
class Device {
 public:
  /// A memif is left for MemifKeeper to start.
  Device(DevicePlan plan, rte_mempool& receive_pool);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const DevicePlan& plan() const { return plan_; }
  uint16_t port() const { return port_; }
  uint16_t queues() const { return queues_; }
  const MacAddress& mac() const { return mac_; }
  bool offloads_checksums() const { return offloads_checksums_; }

  /// Stops it first if it was started. Returns 0 or a negative errno.
  int restart();
  bool is_started() const { return started_; }
  bool is_up() const;

  std::span<rte_mbuf*> receive(uint16_t queue, std::span<rte_mbuf*, kBurstPackets> burst) {
    if (!started_) return {};
    const auto packets = burst.first(rte_eth_rx_burst(port_, queue, burst.data(), kBurstPackets));
    if (!packets.empty() && ledger_) on_zero_copy_arrivals(packets);
    return packets;
  }

  /// Takes over a reference to the first so many.
  uint16_t send(uint16_t queue, std::span<rte_mbuf*> packets) {
    if (!started_) return 0;
    if (ledger_) return ledger_->send(port_, packets);
    return rte_eth_tx_burst(port_, queue, packets.data(), static_cast<uint16_t>(packets.size()));
  }

  // One core at a time may call these.
  /// The only multicast addresses that need to get through its filter.
  void admit(std::span<const MacAddress> groups);
  /// The packets so far that arrived at a full queue.
  uint64_t count_missed();

 private:
  void check(int result, std::string_view step) const;
  void configure(rte_mempool& receive_pool);
  rte_eth_conf configuration(const rte_eth_dev_info& info) const;
  void on_zero_copy_arrivals(std::span<rte_mbuf*> packets);

  uint16_t port_ = 0;
  bool started_ = false;
  std::unique_ptr<ZeroCopyLedger> ledger_;
  DevicePlan plan_;
  uint16_t queues_ = 1;
  MacAddress mac_{};
  bool offloads_checksums_ = false;
  std::optional<KernelInterface> interface_;
  std::vector<int> packet_sockets_;
  uint64_t socket_drops_ = 0;
};

}  // namespace millrace::net::dpdk
