// Any bytes, as an Ethernet packet: what parses lies within them and survives being written again.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "net/packet.h"

using namespace millrace;
using namespace millrace::net;

namespace {

void check_datagram(const Datagram& datagram) {
  std::vector<std::byte> packet(kPacketHeaderBytes + datagram.payload.size());
  std::ranges::copy(datagram.payload, packet.begin() + kPacketHeaderBytes);
  write_udp_headers(packet, datagram.from, datagram.to, Checksums::software);
  const auto again = parse_datagram(packet);
  if (!again || again->from != datagram.from || again->to != datagram.to ||
      !std::ranges::equal(again->payload, datagram.payload)) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input = std::as_bytes(std::span(data, size));
  for (const bool device_checked_udp : {false, true}) {
    if (const auto datagram = parse_datagram(input, device_checked_udp)) check_datagram(*datagram);
  }
  if (const auto arp = parse_arp(input)) {
    std::array<std::byte, kArpPacketBytes> packet{};
    write_arp(packet, *arp, kBroadcastMac);
    if (parse_arp(packet) != arp) std::abort();
  }
  return 0;
}
