#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "alloc/ring.h"
#include "net/address_book.h"
#include "net/dpdk/device.h"
#include "net/dpdk/memif_keeper.h"

namespace millrace::net::dpdk {

/// Packets that may wait between core 0 and another core, in each direction.
inline constexpr uint32_t kHandOverPackets = 512;
/// Packets for Gateway's ARP to have on their way.
inline constexpr uint32_t kArpPackets = 64;

/// The rings between core 0 and one other core. Each holds a reference to its mbufs.
struct HandOver {
  Ring<rte_mbuf*> outbound{kHandOverPackets};
  Ring<rte_mbuf*> inbound{kHandOverPackets};
  Doorbell* doorbell = nullptr;
};

/// A node's devices, and the work that core 0 does on them for all cores: it finds peers by ARP,
/// sorts what arrives by UDP port, and sends what other cores hand over.
///
/// Any core may call the methods in the first group; only core 0 may call the rest.
class Gateway {
 public:
  /// `device_names` has one device for all peers, or a memif for each in the order of the nodes.
  Gateway(const NetworkSettings& settings, const AddressBook& addresses,
          const std::vector<std::string>& device_names, rte_mempool& receive_pool);

  const AddressBook& addresses() const { return addresses_; }
  Checksums checksums() const { return checksums_; }
  HandOver& hand_over(uint16_t core) { return *hand_overs_[core - 1U]; }
  void wake_core_0() const;
  /// Roughly when the devices were last read.
  Instant listened_until() const { return listened_until_.load(std::memory_order_relaxed); }

  /// Takes over a reference to a packet that lacks only its MAC addresses.
  void send(rte_mbuf* mbuf);
  void flush();
  /// Moves a burst each way, and queues core 0's own packets. Returns the number of the others.
  size_t poll(Instant now, MbufQueue& for_core_0);

  bool has_devices() const { return !devices_.empty(); }
  bool has_handed_over_packets() const;
  Instant next_deadline() const;
  const LinkCounters& discards() const { return discards_; }

 private:
  struct Neighbour {
    Device* device = nullptr;  // Null for this node.
    std::optional<MacAddress> mac;
    Instant heard_at{};
    Instant asked_at{};
  };

  bool may_use_devices() const { return !keeper_ || MemifKeeper::is_cores_turn(); }
  size_t collect_outbound();
  size_t receive_from(Device& device, MbufQueue& for_core_0);
  /// The core that the packet is for, after describing its payload in its note.
  std::optional<uint16_t> classify(rte_mbuf* mbuf, Device& device);
  void hand_to(uint16_t core, rte_mbuf* mbuf);
  void on_arp(const Arp& arp, Device& device);
  void learn(uint16_t node, const MacAddress& mac);
  void ask_for(uint16_t node);
  void send_arp(Device& device, bool is_reply, uint32_t target_ipv4, const MacAddress& to);
  void keep_house();

  // Read by every core.
  const AddressBook& addresses_;
  Checksums checksums_ = Checksums::software;
  Doorbell* doorbell_;
  std::vector<std::unique_ptr<HandOver>> hand_overs_;
  std::atomic<Instant> listened_until_{};

  alignas(kCacheLineBytes) rte_mempool& receive_pool_;
  Duration stuck_limit_;
  ArrivedFrames arrived_frames_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::optional<MemifKeeper> keeper_;
  std::vector<Neighbour> neighbours_;
  std::vector<Doorbell*> to_ring_;
  Instant now_{};
  Instant next_housekeeping_{};
  LinkCounters discards_;
};

}  // namespace millrace::net::dpdk
