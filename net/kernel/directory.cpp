#include "net/kernel/directory.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "net/packet_port.h"

namespace millrace::net::kernel {
namespace {

constexpr size_t kPortCount = 65536;

void check_own_ports(const NetworkSettings& settings) {
  const NodeAddress& self = settings.nodes.at(settings.self);
  const size_t cores = settings.cores.size();
  if (cores == 0 || cores > kMaxCoresPerNode) {
    throw std::runtime_error(fmt::format("node '{}' has {} cores; give it from 1 to {}", self.name,
                                         cores, kMaxCoresPerNode));
  }
  if (self.base_port + cores > kPortCount) {
    throw std::runtime_error(
        fmt::format("node '{}' needs a UDP port for each of its {} cores; give it a port up to {}",
                    self.name, cores, kPortCount - cores));
  }
  for (const NodeAddress& other : settings.nodes) {
    if (&other == &self || other.ipv4 != self.ipv4) continue;
    if (other.base_port < self.base_port || other.base_port >= self.base_port + cores) continue;
    throw std::runtime_error(fmt::format(
        "node '{}' needs the UDP ports {} to {}, one for each core, but node '{}' has "
        "port {}; set their ports at least {} apart",
        self.name, self.base_port, self.base_port + cores - 1, other.name, other.base_port, cores));
  }
}

}  // namespace

Directory::Directory(const NetworkSettings& settings)
    : nodes_(settings.nodes), self_(settings.self) {
  for (const NodeAddress& node : nodes_) {
    if (node.ipv4 == 0 || node.base_port == 0) {
      throw std::runtime_error(fmt::format(
          "node '{}' has no address; give it one such as `address: 10.0.0.1:7400`", node.name));
    }
    nodes_by_key_.emplace_back(key_of(node.ipv4, node.base_port),
                               static_cast<uint16_t>(nodes_by_key_.size()));
  }
  check_own_ports(settings);
  std::ranges::sort(nodes_by_key_);
}

sockaddr_in Directory::address_of(CoreAddress core) const {
  const NodeAddress& node = nodes_[core.node];
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<uint16_t>(node.base_port + core.core)),
          .sin_addr = {htonl(node.ipv4)},
          .sin_zero = {}};
}

std::optional<CoreAddress> Directory::peer_at(const sockaddr_in& address) const {
  const uint64_t key = key_of(ntohl(address.sin_addr.s_addr), ntohs(address.sin_port));
  const auto above = std::ranges::partition_point(
      nodes_by_key_, [key](const auto& entry) { return entry.first <= key; });
  if (above == nodes_by_key_.begin()) return std::nullopt;
  const auto [base, node] = *std::prev(above);
  if (key - base >= kMaxCoresPerNode || node == self_) return std::nullopt;
  return CoreAddress{node, static_cast<uint16_t>(key - base)};
}

std::string host_text(const sockaddr_in& address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address.sin_addr, text.data(), text.size());
}

}  // namespace millrace::net::kernel
