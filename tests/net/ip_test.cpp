// ARP, ICMP and IGMP on a made-up clock, and the arithmetic of RSS.
#include <gmock/gmock.h>

#include <random>

#include "net/ip/host.h"
#include "net/ip/rss.h"
#include "tests/net/packets.h"

namespace millrace::net {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr uint32_t kGroup = 0xef010203;

struct TestHost final : Wire {
  explicit TestHost(const Station& own) : station(own), host(own, *this) {}

  void send(Bytes packet) override { sent.emplace_back(packet.begin(), packet.end()); }
  void warn(std::string_view /*topic*/, std::string_view message) override {
    warnings.emplace_back(message);
  }

  bool hear(Bytes packet) { return host.on_packet(parse_packet(packet, station), now); }
  void tell(TestHost& other) {
    for (const Packet& packet : std::exchange(sent, {})) other.hear(packet);
  }

  void pass(Duration time) {
    const Instant end = now + time;
    while (host.next_deadline() <= end) host.run_timers(now = std::max(now, host.next_deadline()));
    now = end;
  }

  /// Empties `sent` into the IGMP messages, without their checksums.
  std::vector<Packet> reports() {
    std::vector<Packet> messages;
    for (const Packet& packet : std::exchange(sent, {})) {
      const Arrival arrival = parse_packet(packet, kStationA);
      if (arrival.kind != Arrival::Kind::igmp) continue;
      Packet& message = messages.emplace_back(arrival.payload.begin(), arrival.payload.end());
      message.erase(message.begin() + 2, message.begin() + 4);
    }
    return messages;
  }

  Station station;
  Host host;
  Instant now = Instant{} + 1h;
  std::vector<Packet> sent;
  std::vector<std::string> warnings;
};

/// From station A to the MAC address of B. It fills in the message's checksum.
Packet message_of(IpProtocol protocol, uint32_t to, const std::string& hex) {
  const Packet message = from_hex(hex);
  Packet packet(kEthernetHeaderBytes + ipv4_header_bytes(protocol) + message.size());
  const MutableBytes body =
      write_ipv4_header(write_ethernet_header(packet, kStationA, kStationB.mac, EtherType::ipv4),
                        kStationA.ipv4, to, protocol);
  std::ranges::copy(message, body.begin());
  store(&body[2], internet_checksum(body));
  return packet;
}

TEST(Arp, AsksAndAnswersAsTheStandardSays) {
  TestHost a(kStationA);
  TestHost b(kStationB);
  const Neighbour& neighbour = a.host.arp().neighbour_for(kStationB.ipv4);
  a.pass(0s);
  const std::string padding(36, '0');
  EXPECT_THAT(a.sent, ElementsAre(from_hex("ffffffffffff02000000000a0806"
                                           "000108000604000102000000000a0a000001"
                                           "0000000000000a000002" +
                                           padding)));
  a.tell(b);
  EXPECT_THAT(b.sent, ElementsAre(from_hex("02000000000a02000000000b0806"
                                           "000108000604000202000000000b0a000002"
                                           "02000000000a0a000001" +
                                           padding)));
  EXPECT_FALSE(neighbour.mac());
  b.tell(a);
  EXPECT_EQ(neighbour.mac(), kStationB.mac);
}

TEST(Arp, BacksOffToOneRequestASecond) {
  TestHost a(kStationA);
  a.host.arp().neighbour_for(kStationB.ipv4);
  a.pass(10s);
  a.sent.clear();
  a.pass(60s);
  EXPECT_THAT(a.sent, SizeIs(60));
}

TEST(Arp, FollowsAPeerToAnotherMacAddressWhetherOrNotItSaysSo) {
  TestHost a(kStationA);
  const Neighbour& neighbour = a.host.arp().neighbour_for(kStationB.ipv4);
  TestHost announcer(kStationB);
  announcer.host.on_link_up();
  announcer.pass(0s);
  announcer.tell(a);
  EXPECT_EQ(neighbour.mac(), kStationB.mac);

  TestHost quiet({.mac = {2, 0, 0, 0, 0, 0xc}, .ipv4 = kStationB.ipv4});
  a.pass(7s);
  a.tell(quiet);
  quiet.tell(a);
  EXPECT_EQ(neighbour.mac(), quiet.station.mac);
}

TEST(Arp, AsksForTheGatewayOfAFarAddress) {
  Station routed = kStationA;
  routed.segment = {.prefix_bits = 24, .gateway = kStationB.ipv4};
  TestHost a(routed);
  TestHost gateway(kStationB);
  const Neighbour& far = a.host.arp().neighbour_for(0x0a000105);
  const Neighbour& near = a.host.arp().neighbour_for(0x0a000005);
  a.pass(0s);
  a.tell(gateway);
  gateway.tell(a);
  EXPECT_EQ(far.mac(), kStationB.mac);
  EXPECT_FALSE(near.mac());
  a.pass(10s);
  EXPECT_THAT(a.warnings, IsEmpty());
  a.pass(10s);
  EXPECT_THAT(a.warnings, testing::Contains(HasSubstr("gateway 10.0.0.2 does not answer")));
}

TEST(Arp, WarnsOfAnotherStationWithItsAddress) {
  TestHost a(kStationA);
  TestHost twin({.mac = kStationB.mac, .ipv4 = kStationA.ipv4});
  twin.host.arp().announce();
  twin.tell(a);
  EXPECT_THAT(a.warnings,
              ElementsAre(HasSubstr("02:00:00:00:00:0b also claims the address 10.0.0.1")));
}

TEST(Icmp, EchoesARequestButNotABroadcast) {
  TestHost b(kStationB);
  EXPECT_FALSE(b.hear(message_of(IpProtocol::icmp, 0x0a0000ff, "08000000123400016869")));
  EXPECT_TRUE(b.hear(message_of(IpProtocol::icmp, kStationB.ipv4, "08000000123400016869")));
  ASSERT_THAT(b.sent, SizeIs(1));
  const Arrival reply = parse_packet(b.sent[0], kStationA);
  EXPECT_EQ(reply.kind, Arrival::Kind::icmp);
  EXPECT_THAT(reply.payload, testing::ElementsAreArray(from_hex("00008561123400016869")));
}

TEST(Icmp, NamesTheRouterThatDropsLargePackets) {
  TestHost b(kStationB);
  b.hear(message_of(IpProtocol::icmp, kStationB.ipv4,
                    "0304000000000500450005dc00004000401100000a0000020a000101"));
  EXPECT_THAT(b.warnings, ElementsAre(AllOf(HasSubstr("router 10.0.0.1"), HasSubstr("10.0.1.1"),
                                            HasSubstr("set `mtu: 1280`"))));
}

class IgmpTest : public testing::Test {
 protected:
  void join(uint32_t source) { b_.host.igmp().join(kGroup, source, b_.now); }
  void leave(uint32_t source) { b_.host.igmp().leave(kGroup, source, b_.now); }
  void query(const std::string& hex) { b_.hear(message_of(IpProtocol::igmp, kAllHostsGroup, hex)); }

  void expect_reports(size_t count, const std::string& hex) {
    b_.pass(10s);
    EXPECT_THAT(b_.reports(), AllOf(SizeIs(count), Each(from_hex(hex))));
  }

  TestHost b_{kStationB};
};

TEST_F(IgmpTest, JoinsAnswersAndLeaves) {
  join(0);
  expect_reports(3, "22000000000104000000ef010203");
  query("1164000000000000027d0000");
  expect_reports(1, "22000000000102000000ef010203");
  query("11640000ef090909027d0000");
  expect_reports(0, "");
  join(0);
  leave(0);
  expect_reports(0, "");
  leave(0);
  expect_reports(3, "22000000000103000000ef010203");
  query("1164000000000000027d0000");
  expect_reports(0, "");
  EXPECT_EQ(b_.host.next_deadline(), kNever);
}

TEST_F(IgmpTest, NamesItsSources) {
  join(0x0a000009);
  expect_reports(3, "22000000000105000001ef0102030a000009");
  query("11640000ef010203027d0000");
  expect_reports(1, "22000000000101000001ef0102030a000009");
  leave(0x0a000009);
  expect_reports(3, "22000000000106000001ef0102030a000009");
}

TEST_F(IgmpTest, SpeaksVersion2ForAWhileAfterSuchAQuery) {
  query("1164000000000000");
  join(0);
  expect_reports(3, "1600ef010203");
  query("1164000000000000");
  expect_reports(1, "1600ef010203");
  leave(0);
  expect_reports(3, "1700ef010203");
  b_.pass(300s);
  join(0);
  expect_reports(3, "22000000000104000000ef010203");
  EXPECT_THAT(b_.warnings, IsEmpty());
}

// The first line of Microsoft's table for verifying RSS.
TEST(Rss, HashesAsNicsDo) {
  const std::vector<uint8_t> key = {0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
                                    0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0};
  EXPECT_EQ(toeplitz_hash(key, {0x420995bb, 2794}, {0xa18e6450, 1766}), 0x51ccc178);
}

TEST(Rss, SendsEachCoresPortToItsQueueWhoeverSends) {
  std::mt19937 random(1);
  const auto any_address = [&] { return UdpAddress{uint32_t(random()), uint16_t(random() / 2)}; };
  for (const size_t table_size : {64, 128, 512, 2048}) {
    const std::vector<uint8_t> key = port_steering_key(40, table_size);
    const UdpAddress first = any_address();
    const std::vector<uint16_t> table = port_steering_table(key, table_size, first, 64, 24);
    for (uint16_t core = 0; core < 64; ++core) {
      const UdpAddress to{first.ipv4, static_cast<uint16_t>(first.port + core)};
      EXPECT_EQ(table[toeplitz_hash(key, any_address(), to) % table_size], core % 24);
    }
  }
}

}  // namespace
}  // namespace millrace::net
