// Any bytes, as an Ethernet packet for a host: a datagram survives being written again, and all
// that the host sends is sound.
#include <algorithm>
#include <cstdlib>

#include "net/ip/host.h"
#include "tests/net/packets.h"

using namespace millrace;
using namespace millrace::net;

namespace {

using Kind = Arrival::Kind;

class CheckedWire final : public Wire {
 public:
  void send(Bytes packet) override {
    if (packet.size() > kEthernetHeaderBytes + kVlanTagBytes + kStandardMtuBytes ||
        parse_packet(packet, kStationA).kind == Kind::corrupt) {
      std::abort();
    }
  }
  void warn(std::string_view /*topic*/, std::string_view /*message*/) override {}
};

void check_datagram(const Arrival& datagram, const Station& station) {
  const Station sender{.ipv4 = datagram.from.ipv4, .segment = station.segment};
  const UdpHeaders headers(sender, {datagram.from.port, datagram.to}, Checksums::software);
  Packet packet(headers.bytes() + datagram.payload.size());
  std::ranges::copy(datagram.payload, packet.data() + headers.bytes());
  headers.write(packet, station.mac);
  const Arrival again = parse_packet(packet, station);
  if (again.kind != Kind::udp || again.from != datagram.from || again.to != datagram.to ||
      !std::ranges::equal(again.payload, datagram.payload)) {
    std::abort();
  }
}

void give_to_host(const Arrival& arrival, const Station& station) {
  CheckedWire wire;
  Host host(station, wire);
  const Instant now = Instant{} + std::chrono::hours(1);
  host.arp().neighbour_for(kStationA.ipv4);
  host.igmp().join(0xef010101, 0, now);
  host.igmp().join(0xe8010101, kStationA.ipv4, now);
  host.on_packet(arrival, now);
  host.run_timers(now + std::chrono::hours(1));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input = std::as_bytes(std::span(data, size));
  for (const uint16_t vlan : {0, 100}) {
    Station station = kStationB;
    station.segment.vlan = vlan;
    const Arrival arrival = parse_packet(input, station, /*device_checked_udp=*/size % 2 == 0);
    if (arrival.kind == Kind::udp) check_datagram(arrival, station);
    give_to_host(arrival, station);
  }
  // A fuzzer seldom gets a checksum right, so the messages are also given with no headers.
  for (const Kind kind : {Kind::arp, Kind::icmp, Kind::igmp}) {
    give_to_host({kind, kStationA.mac, {kStationA.ipv4}, {kStationB.ipv4}, input}, kStationB);
  }
  return 0;
}
