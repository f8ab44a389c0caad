#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>
#include <vector>

#include "net/network.h"

namespace millrace::net::kernel {

/// Which socket address is which core's. Nodes may share an IP address, and then each has the ports
/// up to the next one's. Never changes, so every core may read it.
class Directory {
 public:
  /// Throws std::runtime_error if a node has no address, or this node's ports do not fit.
  explicit Directory(const NetworkSettings& settings);

  sockaddr_in address_of(CoreAddress core) const;
  /// The core of another node that would have this address.
  std::optional<CoreAddress> peer_at(const sockaddr_in& address) const;
  const std::string& name_of(uint16_t node) const { return nodes_[node].name; }
  size_t node_count() const { return nodes_.size(); }

 private:
  /// Orders by IP address, and then by port.
  static uint64_t key_of(uint32_t ipv4, uint16_t port) { return uint64_t{ipv4} << 32U | port; }

  std::vector<NodeAddress> nodes_;
  uint16_t self_;
  std::vector<std::pair<uint64_t, uint16_t>> nodes_by_key_;
};

/// Such as "10.0.0.1".
std::string host_text(const sockaddr_in& address);

}  // namespace millrace::net::kernel
