#include "topo/links.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "topo/text.h"

namespace millrace::topo {
namespace {

std::string_view before_arguments(std::string_view device) {
  return trimmed(device.substr(0, device.find(',')));
}

std::optional<uint32_t> parse_hex(const std::string& text) {
  uint32_t number = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number, 16);
  if (error != std::errc{} || end != last) return std::nullopt;
  return number;
}

}  // namespace

bool is_wired(const Node& node) { return node.transport == Transport::udp || !node.device.empty(); }

bool share_a_machine(const Graph& graph, uint32_t one, uint32_t other) {
  if (one == other || std::ranges::none_of(graph.nodes, is_wired)) return true;
  const std::optional<Address>& first = graph.nodes[one].address;
  const std::optional<Address>& second = graph.nodes[other].address;
  return first && second &&
         (first->ipv4 == second->ipv4 || is_loopback(first->ipv4) || is_loopback(second->ipv4));
}

std::string dotted(uint32_t ipv4) {
  return fmt::format("{}.{}.{}.{}", ipv4 >> 24U, ipv4 >> 16U & 255U, ipv4 >> 8U & 255U,
                     ipv4 & 255U);
}

bool is_loopback(uint32_t ipv4) { return ipv4 >> 24U == 127; }

std::optional<std::string> pci_address_of(std::string_view device) {
  const std::vector<std::string> halves = split(before_arguments(device), '.');
  std::vector<std::string> parts = split(halves.front(), ':');
  if (parts.size() == 2) parts.insert(parts.begin(), "0");
  if (halves.size() != 2 || parts.size() != 3) return std::nullopt;
  parts.push_back(halves.back());
  std::array<uint32_t, 4> numbers{};
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<uint32_t> number = parse_hex(parts[i]);
    if (!number) return std::nullopt;
    numbers[i] = *number;
  }
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

std::string device_name(std::string_view device) {
  return pci_address_of(device).value_or(std::string(before_arguments(device)));
}

std::string device_argument(std::string_view device, std::string_view key) {
  for (const std::string_view argument : split(device, ',')) {
    const size_t equals = argument.find('=');
    if (equals != std::string_view::npos && trimmed(argument.substr(0, equals)) == key) {
      return std::string(trimmed(argument.substr(equals + 1)));
    }
  }
  return "";
}

}  // namespace millrace::topo
