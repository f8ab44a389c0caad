#include "net/address_book.h"

#include <fmt/core.h>

#include <limits>
#include <stdexcept>

namespace millrace::net {
namespace {

constexpr uint32_t kFirstMadeUpIpv4 = 0xa9fe0101;  // 169.254.1.1, link-local.
constexpr uint16_t kMadeUpBasePort = 7400;

void check_addresses(const NetworkSettings& settings) {
  const NodeAddress& self = settings.nodes.at(settings.self);
  for (const NodeAddress& node : settings.nodes) {
    if (node.ipv4 == 0 || node.base_port == 0) {
      throw std::runtime_error(
          fmt::format("node '{}' has no address; nodes joined by a device each need one, such as "
                      "`address: 10.0.0.1:7400`",
                      node.name));
    }
    if (&node != &self && node.ipv4 == self.ipv4) {
      throw std::runtime_error(fmt::format(
          "nodes '{}' and '{}' have the same IP address; give each node on a device its own",
          self.name, node.name));
    }
  }
  const size_t highest_base = std::numeric_limits<uint16_t>::max() - settings.cores.size() + 1;
  if (self.base_port > highest_base) {
    throw std::runtime_error(
        fmt::format("node '{}' needs a UDP port for each of its {} cores; give it a port up to {}",
                    self.name, settings.cores.size(), highest_base));
  }
}

}  // namespace

AddressBook::AddressBook(const NetworkSettings& settings) : self_(settings.self) {
  const bool is_made_up = settings.device.empty();
  if (!is_made_up) check_addresses(settings);
  for (const NodeAddress& node : settings.nodes) {
    const auto index = static_cast<uint16_t>(first_cores_.size());
    first_cores_.push_back(is_made_up ? UdpAddress{kFirstMadeUpIpv4 + index, kMadeUpBasePort}
                                      : UdpAddress{node.ipv4, node.base_port});
    if (index != self_) peers_.push_back({key_of(first_cores_.back()), index});
  }
  std::ranges::sort(peers_, {}, &Peer::key);
}

}  // namespace millrace::net
