// Finds the UDP datagram in a captured frame.
#pragma once

#include <optional>

#include "engine/components/packets/datagram.h"

namespace millrace::components::packets {

enum class LinkType : uint8_t {
  ethernet,  // With any VLAN tags.
  linux_cooked,
  linux_cooked_2,
  raw_ip,
  loopback,  // BSD's, in either byte order.
};

struct Dissection {
  enum class Kind : uint8_t {
    datagram,
    other,      // Not UDP over IP.
    fragment,   // Of a UDP datagram.
    cut_short,  // The frame ends before its headers say that it does.
    malformed,  // Its headers disagree.
  };

  Kind kind = Kind::other;
  /// As far as they could be read. A port that could not is 0.
  std::optional<SocketAddress> source{};
  std::optional<SocketAddress> destination{};
  Bytes payload{};
};

/// Checksums are not read, since a capture at the sender lacks those that its device adds.
Dissection dissect(LinkType link, Bytes frame);

}  // namespace millrace::components::packets
