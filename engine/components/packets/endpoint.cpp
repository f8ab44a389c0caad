#include "engine/components/packets/endpoint.h"

#include <fmt/core.h>

#include "engine/components/packets/checks.h"
#include "engine/components/sockets/shared_port.h"

namespace millrace::components::packets {
namespace {

/// The options that hold for one feed. Those that are not given are named by nothing.
struct Keys {
  std::string_view address;
  std::string_view source;
  std::string_view interface;
  std::string_view via;
};

Keys keys_of(const Options& options, bool is_b) {
  const auto given = [&](std::string_view key) { return options.has(key) ? key : ""; };
  const Keys a{"address", given("source"), given("interface"), given("via")};
  if (!is_b) return a;
  Keys b{"address_b", given("source_b"), given("interface_b"), given("via_b")};
  if (b.source.empty()) b.source = a.source;
  if (b.interface.empty() && b.via.empty()) return {b.address, b.source, a.interface, a.via};
  return b;
}

class EndpointReader {
 public:
  EndpointReader(const Options& options, bool is_b, Use use, Diagnostics& found)
      : options_(options), keys_(keys_of(options, is_b)), use_(use), found_(found) {}

  std::optional<Endpoint> read() {
    const std::optional<SocketAddress> address =
        read_address(address_text(), options_, keys_.address, found_);
    if (!address) return std::nullopt;
    if (keys_.address == "address_b" && !may_have_group_options(*address)) {
      // They are for A's group alone.
      if (keys_.source == "source") keys_.source = {};
      if (keys_.interface == "interface") keys_.interface = {};
    }
    Endpoint endpoint{.address = *address, .where = options_.where(keys_.address)};
    if (!keys_.source.empty()) endpoint.source = read_source(*address);
    if (!keys_.via.empty()) endpoint.via = options_.text(keys_.via);
    if (!keys_.interface.empty()) {
      endpoint.interface = options_.text(keys_.interface);
      endpoint.interface_where = options_.where(keys_.interface);
    }
    check(*address);
    return endpoint;
  }

 private:
  bool may_have_group_options(const SocketAddress& address) const {
    return use_ == Use::select_from_capture || address.is_multicast();
  }

  // Only to the kernel does a port alone mean loopback.
  std::string address_text() const {
    const std::string& text = options_.text(keys_.address);
    const size_t colon = text.rfind(':');
    const bool has_host = colon != std::string::npos && colon != 0;
    if (has_host || (keys_.via.empty() && use_ != Use::select_from_capture)) return text;
    return fmt::format("0.0.0.0:{}", text.substr(colon == 0 ? 1 : 0));
  }

  std::optional<SocketAddress> read_source(const SocketAddress& group) {
    const std::string& host = options_.text(keys_.source);
    const bool needs_brackets = host.find(':') != std::string::npos && !host.starts_with('[');
    const auto parsed = SocketAddress::parse(needs_brackets ? fmt::format("[{}]:0", host)
                                                            : fmt::format("{}:0", host));
    const auto* const source = std::get_if<SocketAddress>(&parsed);
    if (source == nullptr || host.empty() || source->is_multicast() || source->is_any_host()) {
      refuse(keys_.source, "is not one host's address", "write one such as 10.0.0.7, with no port");
      return std::nullopt;
    }
    if (source->family() != group.family() && !group.is_any_host()) {
      refuse(keys_.source, "is of another IP version than the address", "write both in one");
    }
    return *source;
  }

  void check(const SocketAddress& address) {
    const bool may_pick_port = use_ == Use::receive && keys_.via.empty() && !address.is_multicast();
    if (address.port() == 0 && !may_pick_port) {
      refuse(keys_.address, "has the port 0", "write a port from 1 to 65535");
    }
    if (use_ == Use::send && address.is_any_host()) {
      refuse(keys_.address, "names no host to send to", "write HOST:PORT, such as 10.0.0.7:9000");
    }
    if (!keys_.via.empty() && address.family() != AF_INET) {
      refuse(keys_.address, "is IPv6, and a node's `ports` speak IPv4",
             fmt::format("write an IPv4 address, or remove `{}`", keys_.via));
    }
    if (!keys_.via.empty() && !keys_.interface.empty()) {
      refuse(keys_.interface, fmt::format("is the kernel's, which `{}` bypasses", keys_.via),
             "remove one of the two");
    }
    if (may_have_group_options(address)) return;
    for (const std::string_view key : {keys_.interface, keys_.source}) {
      if (key.empty()) continue;
      refuse(key, fmt::format("is for a multicast group, which `{}` is not", keys_.address),
             fmt::format("remove it, or write the group in `{}`, as in 239.1.1.1:7701",
                         keys_.address));
    }
  }

  void refuse(std::string_view key, std::string_view problem, std::string remedy) {
    found_.error(options_.where(key),
                 fmt::format("`{}` {} {}", key, in_quotes(options_.text(key)), problem),
                 std::move(remedy));
  }

  const Options& options_;
  Keys keys_;
  Use use_;
  Diagnostics& found_;
};

void check_apart(const Endpoint& a, const Endpoint& b, Diagnostics& found) {
  const bool arrive_together = a.address.has_host_of(b.address) &&
                               a.address.port() == b.address.port() && a.address.port() != 0 &&
                               a.interface == b.interface && a.via == b.via;
  if (!arrive_together) return;
  if (!a.source || !b.source || a.source->has_host_of(*b.source)) {
    found.error(b.where, "feeds A and B are the same",
                "write where the second copy arrives, or remove `address_b`");
  } else if (!a.via.empty()) {
    found.error(b.where, "feeds A and B differ only in their source, and a port takes a group once",
                "give B another port with `via_b`, or the kernel with `interface_b`");
  }
}

}  // namespace

std::vector<Endpoint> read_endpoints(const Options& options, Use use, Diagnostics& found) {
  check_needs(options, {"source", "address_b"}, "address", found);
  check_needs(options, {"source_b", "interface_b", "via_b"}, "address_b", found);
  std::vector<Endpoint> endpoints;
  for (const bool is_b : {false, true}) {
    if (!options.has(is_b ? "address_b" : "address")) continue;
    std::optional<Endpoint> endpoint = EndpointReader(options, is_b, use, found).read();
    if (endpoint) endpoints.push_back(std::move(*endpoint));
  }
  if (endpoints.size() == 2) check_apart(endpoints[0], endpoints[1], found);
  return endpoints;
}

std::vector<Endpoint> read_endpoints(const Options& options, Use use) {
  Diagnostics ignored;
  return read_endpoints(options, use, ignored);
}

OptionSpec option_for_b(const OptionSpec& of_a) {
  return {.name = fmt::format("{}_b", of_a.name),
          .type = of_a.type,
          .help = fmt::format("The `{}` of feed B, if it is not A's.", of_a.name)};
}

}  // namespace millrace::components::packets
