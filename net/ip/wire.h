#pragma once

#include <string_view>

#include "alloc/bytes.h"

namespace millrace::net {

/// Shorter packets are padded to it.
inline constexpr size_t kMinPacketBytes = 60;

/// All that ARP, ICMP and IGMP do to the world.
class Wire {
 public:
  virtual ~Wire() = default;
  /// Copies a whole Ethernet packet, and may lose it.
  virtual void send(Bytes packet) = 0;
  /// For the operator. There are few topics, and each may come any number of times.
  virtual void warn(std::string_view topic, std::string_view message) = 0;
};

}  // namespace millrace::net
