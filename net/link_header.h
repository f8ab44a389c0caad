// What starts every UDP payload between two cores. docs/network.md describes the exchange.
#pragma once

#include <cstdint>

#include "alloc/bytes.h"

namespace millrace::net {

inline constexpr uint16_t kLinkMagic = 0x524d;  // "MR"
inline constexpr uint8_t kLinkVersion = 1;

enum class PacketKind : uint8_t {
  hello = 1,    // Asks for the peer's incarnation. The payload is our fingerprint.
  welcome = 2,  // Gives ours. The payload is our fingerprint.
  refusal = 3,  // We will not talk to this peer, for LinkHeader::refusal.
  data = 4,     // The payload is a frame.
  ack = 5,      // Also the heartbeat.
};

enum class Refusal : uint16_t {
  none = 0,
  other_version = 1,
  other_topology = 2,
  restarted = 3,
  silent = 4,
  undelivered = 5,
};

/// The frame is a copy of one sent before.
inline constexpr uint16_t kFlagResent = 1U << 0U;
/// The frame numbered `ack` is missing, and a later one has arrived.
inline constexpr uint16_t kFlagGap = 1U << 1U;
/// A resent frame was news, so the loss was real.
inline constexpr uint16_t kFlagRepaired = 1U << 2U;
inline constexpr uint16_t kKnownFlags = kFlagResent | kFlagGap | kFlagRepaired;

/// Every version keeps this size, the first 24 bytes' layout and the kinds hello and
/// refusal, so that any two versions can tell each other that they differ.
struct LinkHeader {
  uint16_t magic = kLinkMagic;
  uint8_t version = kLinkVersion;
  PacketKind kind = PacketKind::ack;
  uint16_t flags = 0;
  Refusal refusal = Refusal::none;
  uint64_t sender_incarnation = 0;
  uint64_t receiver_incarnation = 0;  // 0 in a hello.
  uint64_t sequence = 0;              // Of a frame, from 0.
  uint64_t ack = 0;                   // All frames before this one have arrived.
};

inline constexpr size_t kLinkHeaderBytes = 40;
static_assert(sizeof(LinkHeader) == kLinkHeaderBytes);

/// The most cores that a node can have. Each takes a UDP port.
inline constexpr uint16_t kMaxCoresPerNode = 256;

}  // namespace millrace::net
