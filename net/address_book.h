#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "net/network.h"
#include "net/packet.h"

namespace millrace::net {

/// Which UDP address is which core's. Never changes, so every core may read it.
class AddressBook {
 public:
  /// Throws std::runtime_error if a device needs addresses that the nodes lack or share. Over
  /// memif, such nodes get made-up ones.
  explicit AddressBook(const NetworkSettings& settings);

  uint16_t self() const { return self_; }
  size_t node_count() const { return first_cores_.size(); }
  uint32_t ipv4_of(uint16_t node) const { return first_cores_[node].ipv4; }
  UdpAddress address_of(CoreAddress core) const;

  /// The other node that has this address.
  std::optional<uint16_t> peer_at(uint32_t ipv4) const;
  /// The core of `node` that would have this address.
  std::optional<uint16_t> core_at(uint16_t node, UdpAddress address) const;

 private:
  uint16_t self_;
  std::vector<UdpAddress> first_cores_;
  std::unordered_map<uint32_t, uint16_t> nodes_by_ipv4_;
};

}  // namespace millrace::net
