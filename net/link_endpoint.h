#pragma once

#include <memory>

#include "net/packet_port.h"

namespace millrace::net {

struct LinkSettings {
  size_t node_count = 0;
  /// Random and not 0. All cores of a node process share it.
  uint64_t incarnation = 0;
  uint64_t fingerprint = 0;
  Duration peer_timeout{};
};

/// The link protocol for one core. It reads no clock, and does no I/O other than through `port`.
std::unique_ptr<Endpoint> make_link_endpoint(const LinkSettings& settings,
                                             std::unique_ptr<PacketPort> port);

}  // namespace millrace::net
