#include "net/address_book.h"

#include <fmt/core.h>

#include <limits>
#include <stdexcept>

#include "net/link_header.h"

namespace millrace::net {
namespace {

constexpr uint32_t kFirstMadeUpIpv4 = 0xa9fe0101;  // 169.254.1.1, link-local.
constexpr uint16_t kMadeUpBasePort = 7400;

/// Why these addresses cannot tell the nodes apart, if they cannot.
std::optional<std::string> find_fault(const std::vector<NodeAddress>& nodes) {
  std::unordered_map<uint32_t, std::string_view> owners;
  for (const NodeAddress& node : nodes) {
    if (node.ipv4 == 0 || node.base_port == 0) {
      return fmt::format(
          "node '{}' has no address; nodes joined by a device each need one, such as "
          "`address: 10.0.0.1:7400`",
          node.name);
    }
    if (const auto [owner, is_new] = owners.emplace(node.ipv4, node.name); !is_new) {
      return fmt::format(
          "nodes '{}' and '{}' have the same IP address; give each node on a device its own",
          owner->second, node.name);
    }
  }
  return std::nullopt;
}

}  // namespace

AddressBook::AddressBook(const NetworkSettings& settings) : self_(settings.self) {
  const std::optional<std::string> fault = find_fault(settings.nodes);
  if (fault && !settings.device.empty()) throw std::runtime_error(*fault);
  for (const NodeAddress& node : settings.nodes) {
    const auto index = static_cast<uint16_t>(first_cores_.size());
    first_cores_.push_back(fault ? UdpAddress{kFirstMadeUpIpv4 + index, kMadeUpBasePort}
                                 : UdpAddress{node.ipv4, node.base_port});
    nodes_by_ipv4_.emplace(first_cores_.back().ipv4, index);
  }
  const size_t highest_base = std::numeric_limits<uint16_t>::max() - settings.cores.size() + 1;
  if (first_cores_.at(self_).port > highest_base) {
    throw std::runtime_error(
        fmt::format("node '{}' needs a UDP port for each of its {} cores; give it a port up to {}",
                    settings.nodes[self_].name, settings.cores.size(), highest_base));
  }
}

UdpAddress AddressBook::address_of(CoreAddress core) const {
  const UdpAddress first = first_cores_[core.node];
  return {.ipv4 = first.ipv4, .port = static_cast<uint16_t>(first.port + core.core)};
}

std::optional<uint16_t> AddressBook::peer_at(uint32_t ipv4) const {
  const auto found = nodes_by_ipv4_.find(ipv4);
  if (found == nodes_by_ipv4_.end() || found->second == self_) return std::nullopt;
  return found->second;
}

std::optional<uint16_t> AddressBook::core_at(uint16_t node, UdpAddress address) const {
  const UdpAddress first = first_cores_[node];
  const int core = address.port - first.port;
  if (address.ipv4 != first.ipv4 || core < 0 || core >= kMaxCoresPerNode) return std::nullopt;
  return static_cast<uint16_t>(core);
}

}  // namespace millrace::net
