#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "net/packet_port.h"

namespace millrace::net {

/// Which UDP address is which core's, for a DPDK node. Never changes, so every core may read it.
class AddressBook {
 public:
  /// Throws std::runtime_error if a device needs addresses that the nodes lack, or if another node
  /// has this one's. Nodes joined by memif get made-up ones.
  explicit AddressBook(const NetworkSettings& settings);

  uint16_t self() const { return self_; }
  size_t node_count() const { return first_cores_.size(); }
  UdpAddress address_of(CoreAddress core) const {
    const UdpAddress first = first_cores_[core.node];
    return {.ipv4 = first.ipv4, .port = static_cast<uint16_t>(first.port + core.core)};
  }

  /// The core of another node that would have this address. Nodes that use the kernel may share an
  /// IP address.
  std::optional<CoreAddress> peer_at(UdpAddress address) const {
    const uint64_t key = key_of(address);
    const auto after = std::ranges::upper_bound(peers_, key, {}, &Peer::key);
    if (after == peers_.begin() || key - after[-1].key >= kMaxCoresPerNode) return std::nullopt;
    return CoreAddress{after[-1].node, static_cast<uint16_t>(key - after[-1].key)};
  }

 private:
  struct Peer {
    uint64_t key;
    uint16_t node;
  };

  static uint64_t key_of(UdpAddress address) {
    return uint64_t{address.ipv4} << 32U | address.port;
  }

  uint16_t self_;
  std::vector<UdpAddress> first_cores_;
  std::vector<Peer> peers_;  // By key.
};

}  // namespace millrace::net
