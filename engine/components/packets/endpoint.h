// Where datagrams are received or sent, as the options of `udp` and `pcap` say.
#pragma once

#include <optional>
#include <vector>

#include "engine/api/component.h"
#include "engine/components/sockets/socket_address.h"

namespace millrace::components::packets {

struct Endpoint {
  SocketAddress address;
  Location where;
  /// The only sender that counts. Its port is 0.
  std::optional<SocketAddress> source{};
  std::string interface{};  // The kernel's, by name or address. Empty to let it choose.
  Location interface_where{};
  std::string via{};  // One of the node's `ports`. Empty for the kernel.
};

enum class Use : uint8_t { receive, send, select_from_capture };

/// That of `address`, and then that of `address_b`, as far as they are given and right.
std::vector<Endpoint> read_endpoints(const Options& options, Use use, Diagnostics& found);
/// For options that have been checked.
std::vector<Endpoint> read_endpoints(const Options& options, Use use);

/// The option that does for feed B what `of_a` does for feed A.
OptionSpec option_for_b(const OptionSpec& of_a);

}  // namespace millrace::components::packets
