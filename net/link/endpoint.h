// The link protocol: all that a transport needs to make an Endpoint of its PacketPort.
#pragma once

#include <array>
#include <memory>

#include "net/link/wire.h"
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
  /// The source of this core's salt and challenges. Keys are only as fresh as this is.
  std::array<std::byte, 32> entropy{};
  /// A key seals 2 to the power of this many packets. Both ends must agree.
  uint8_t packets_per_key_log2 = 22;
  /// What greetings claim.
  uint8_t version = link::kVersion;
};

/// Draws new entropy from the system.
LinkSettings link_settings(const NetworkSettings& network, uint16_t core);

/// The link protocol for one core. It reads no clock, and does no I/O other than through `port`.
std::unique_ptr<Endpoint> make_link_endpoint(const LinkSettings& settings,
                                             std::unique_ptr<PacketPort> port);

}  // namespace millrace::net
