// The UDP payloads between two cores. docs/link.md describes the exchange.
#pragma once

#include <array>
#include <cstdint>

#include "net/packet_port.h"

namespace millrace::net::link {

inline constexpr uint16_t kMagic = 0x524d;  // "MR"
inline constexpr uint8_t kVersion = 2;

inline constexpr uint32_t kCrcBytes = 4;
inline constexpr uint32_t kTagBytes = 16;
static_assert(kTagBytes <= kFrameTailroom);

enum class PacketKind : uint8_t {
  greeting = 1,
  keyed_greeting = 2,
  data = 3,      // The payload is a frame.
  ack = 4,       // Also the heartbeat. With kFlagGap, the payload is a HeldFrames.
  sounding = 5,  // The payload is padding, to find out which sizes the path carries.
};

struct Prefix {
  uint16_t magic = kMagic;
  uint8_t version = kVersion;
  PacketKind kind{};
};

/// The frame is a copy of one sent before.
inline constexpr uint32_t kFlagResent = 1U << 0U;
/// The sender holds frames beyond the missing one that `ack` names.
inline constexpr uint32_t kFlagGap = 1U << 1U;
/// In an ack: soundings have arrived, and `sequence` is the padding of the largest.
inline constexpr uint32_t kFlagEcho = 1U << 2U;
inline constexpr uint32_t kKnownFlags = kFlagResent | kFlagGap | kFlagEcho;

/// Starts all but greetings. Positions in 32 bits are the low halves of ones that never wrap.
struct SessionHeader {
  Prefix prefix{};
  uint32_t flags = 0;
  uint64_t session = 0;
  uint64_t number = 0;        // Of the packet. Never used twice, so it is also the nonce.
  uint32_t sequence = 0;      // Of the frame.
  uint32_t ack = 0;           // All frames before this one have arrived.
  uint32_t received_end = 0;  // One past the highest packet number that has arrived.
  uint32_t lateness_us = 0;   // How long overtaken packets have lately taken to turn up.
};
static_assert(sizeof(SessionHeader) == kLinkHeaderBytes);

/// Bit N stands for the frame `ack` + N.
struct HeldFrames {
  std::array<uint64_t, kWindowFrames / 64> words{};

  bool has(uint64_t offset) const { return ((words[offset / 64] >> (offset % 64)) & 1U) != 0; }
  void add(uint64_t offset) { words[offset / 64] |= uint64_t{1} << (offset % 64); }
};

/// One core's share of the randomness in its keys.
using Salt = std::array<std::byte, 24>;

/// Followed by a Greeting, a tag and a checksum. Every version keeps all four as they are, so that
/// any two can prove to each other that they differ.
struct GreetingHeader {
  Prefix prefix{};
  uint32_t unused = 0;
  uint64_t number = 0;
  Salt salt{};
};
static_assert(sizeof(GreetingHeader) == kLinkHeaderBytes);

/// Why a core has given up on a node.
enum class Refusal : uint8_t { none = 0, mismatch = 1, small_path = 2, other = 3 };

/// In bytes of IP packet.
struct PathLimit {
  uint16_t failing_bytes = 0;
  uint16_t passing_bytes = 0;
};

/// The sender's PacketPort::takes_trains().
inline constexpr uint16_t kTraitTakesTrains = 1U << 0U;

struct Greeting {
  uint64_t incarnation = 0;
  uint64_t partner = 0;  // The incarnation with which the sender has a session here, or 0.
  uint64_t challenge = 0;
  uint64_t echo = 0;  // The challenge of the greeting that this answers, or 0.
  uint64_t fingerprint = 0;
  CoreAddress from{};
  CoreAddress to{};
  uint8_t replies_left = 0;
  Refusal refusal = Refusal::none;
  uint16_t traits = 0;  // Unknown ones are ignored.
  PathLimit path{};
};
static_assert(sizeof(Greeting) == 56);

/// A frame must have room for the link's own packets.
inline constexpr uint32_t kLeastFrameCapacity = 64;
static_assert(sizeof(Greeting) + kTagBytes + kCrcBytes <= kLeastFrameCapacity + kFrameTailroom);
static_assert(sizeof(HeldFrames) <= kLeastFrameCapacity);

template <typename T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace millrace::net::link
