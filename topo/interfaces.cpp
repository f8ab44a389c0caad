#include "topo/interfaces.h"

#include <fmt/format.h>

#include <algorithm>

#include "topo/links.h"
#include "topo/text.h"
#include "topo/values.h"

namespace millrace::topo {
namespace {

constexpr uint8_t kAddressBits = 32;

uint32_t mask_of(const Interface& interface) {
  return UINT32_MAX << static_cast<unsigned>(kAddressBits - interface.prefix_bits);
}

/// 0 if the key is absent or faulty.
uint32_t read_host(const Options& values, const std::string& key, Diagnostics& diagnostics) {
  if (!values.has(key)) return 0;
  if (const std::optional<uint32_t> host = parse_host(values.text(key))) return *host;
  diagnostics.error(values.where(key),
                    fmt::format("'{}' cannot be {}", key, in_quotes(values.text(key))),
                    "write one host's IPv4 address and no port, such as 10.0.0.1");
  return 0;
}

/// The first and last addresses of a subnet name no host, unless it has only two.
bool is_reserved(uint32_t ipv4, const Interface& interface) {
  const uint32_t host_bits = ~mask_of(interface);
  return host_bits > 1 && ((ipv4 & host_bits) == 0 || (ipv4 & host_bits) == host_bits);
}

/// Two af_packet devices can read one interface, but an AF_XDP socket owns its queue.
bool is_same_device(const std::string& one, const std::string& other) {
  if (one.empty() || other.empty()) return false;
  if (device_name(one) == device_name(other)) return true;
  const auto agree_on = [&](std::string_view key) {
    return device_argument(one, key) == device_argument(other, key);
  };
  return one.starts_with("net_af_xdp") && other.starts_with("net_af_xdp") && agree_on("iface") &&
         agree_on("start_queue");
}

/// `holder` is the link or an earlier port of the same node.
void check_clash(const Port& port, const Options& values, const Port& holder,
                 std::string_view holder_name, Diagnostics& diagnostics) {
  if (is_same_device(port.device, holder.device)) {
    diagnostics.error(
        values.where("device"),
        fmt::format("port {} has the device of {}", in_quotes(port.name), holder_name),
        "give each its own, and number virtual devices apart, as in net_af_packet1");
  } else if (port.ipv4 != 0 && port.ipv4 == holder.ipv4) {
    diagnostics.warning(
        values.where("address"),
        fmt::format("port {} has the address of {}", in_quotes(port.name), holder_name),
        "give each its own, unless their networks are separate");
  }
}

}  // namespace

std::vector<OptionSpec> interface_keys() {
  return {{.name = "address"},
          {.name = "device"},
          {.name = "gateway"},
          {.name = "netmask"},
          {.name = "vlan", .type = OptionType::integer, .min = 1, .max = 4094},
          {.name = "mtu", .type = OptionType::integer, .min = 576, .max = 9000}};
}

Interface read_interface(const Block& block, Diagnostics& diagnostics) {
  const Options& values = block.values();
  Interface interface{.gateway = read_host(values, "gateway", diagnostics)};
  if (values.has("vlan")) interface.vlan = static_cast<uint16_t>(values.integer("vlan"));
  if (values.has("mtu")) interface.mtu_bytes = static_cast<uint32_t>(values.integer("mtu"));
  if (!values.has("netmask")) return interface;
  if (const std::optional<uint8_t> bits = parse_netmask(values.text("netmask"))) {
    interface.prefix_bits = *bits;
  } else {
    diagnostics.error(values.where("netmask"),
                      "'netmask' cannot be " + in_quotes(values.text("netmask")),
                      "write a mask such as 255.255.255.0, or its length from 1 to 32");
  }
  return interface;
}

bool is_in_subnet(uint32_t other, uint32_t ipv4, const Interface& interface) {
  return ((other ^ ipv4) & mask_of(interface)) == 0;
}

void check_subnet(uint32_t ipv4, const Interface& interface, const Block& block,
                  Diagnostics& diagnostics) {
  const Options& values = block.values();
  const bool has_netmask = values.has("netmask");
  if (has_netmask ? !parse_netmask(values.text("netmask")) : block.is_faulty("netmask")) return;
  const std::string subnet =
      fmt::format("{}/{}", dotted(ipv4 & mask_of(interface)), interface.prefix_bits);
  const auto refuse = [&](const std::string& key, uint32_t address, std::string_view problem) {
    diagnostics.error(values.where(key),
                      fmt::format("{} {} is {} {}", key, dotted(address), problem, subnet),
                      fmt::format("name another host of that subnet, or {} 'netmask'",
                                  has_netmask ? "correct the" : "add a"));
  };
  constexpr std::string_view kReserved = "the network or broadcast address of";
  // With neither key, the subnet is only a guess, and decides nothing.
  if ((has_netmask || interface.gateway != 0) && is_reserved(ipv4, interface)) {
    refuse("address", ipv4, kReserved);
  }
  if (interface.gateway == 0) return;
  if (!is_in_subnet(interface.gateway, ipv4, interface)) {
    refuse("gateway", interface.gateway, "outside the subnet");
  } else if (interface.gateway == ipv4) {
    refuse("gateway", interface.gateway, "the device's own address in");
  } else if (is_reserved(interface.gateway, interface)) {
    refuse("gateway", interface.gateway, kReserved);
  }
}

std::vector<Port> read_ports(const DraftNode& draft, const Node& node, Diagnostics& diagnostics) {
  std::vector<Port> ports;
  const Port link{.name = "", .device = node.device, .ipv4 = node.address.value_or(Address{}).ipv4};
  for (const DraftPort& written : draft.ports) {
    Port port{.name = written.name, .where = written.block.where};
    check_name("port", port.name, port.where, diagnostics);
    if (const auto first = std::ranges::find(ports, port.name, &Port::name); first != ports.end()) {
      report_repeat("port", port.name, port.where, first->where, diagnostics);
      continue;
    }
    if (ports.size() == kMaxPortsPerNode) {
      diagnostics.error(
          port.where,
          fmt::format("node {} has more than {} ports", in_quotes(node.name), kMaxPortsPerNode),
          "move some to another node");
      break;
    }
    const Block block(written.block,
                      {.subject = "port " + in_quotes(port.name), .keys = interface_keys()},
                      diagnostics);
    const Options& values = block.values();
    if (values.has("device")) port.device = trimmed(values.text("device"));
    port.ipv4 = read_host(values, "address", diagnostics);
    port.interface = read_interface(block, diagnostics);
    if (port.ipv4 != 0) check_subnet(port.ipv4, port.interface, block, diagnostics);
    check_clash(port, values, link, "its node's link", diagnostics);
    for (const Port& earlier : ports) {
      check_clash(port, values, earlier, "port " + in_quotes(earlier.name), diagnostics);
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

}  // namespace millrace::topo
