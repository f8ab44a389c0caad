#pragma once

#include <memory>

#include "net/packet_port.h"

namespace millrace::net {

struct LinkSettings {
  CoreAddress self{};
  size_t node_count = 0;
  /// Random and not 0. All cores of a node process share it.
  uint64_t incarnation = 0;
  uint64_t fingerprint = 0;
  Duration peer_timeout{};
  std::string secret{};
};

inline LinkSettings link_settings(const NetworkSettings& network, uint16_t core) {
  return {.self = {network.self, core},
          .node_count = network.nodes.size(),
          .incarnation = network.incarnation,
          .fingerprint = network.fingerprint,
          .peer_timeout = network.peer_timeout,
          .secret = network.secret};
}

/// The link protocol for one core. It reads no clock, and does no I/O other than through `port`.
std::unique_ptr<Endpoint> make_link_endpoint(const LinkSettings& settings,
                                             std::unique_ptr<PacketPort> port);

}  // namespace millrace::net
