#include "net/packet.h"

#include <gmock/gmock.h>

#include <random>

#include "net/address_book.h"
#include "tests/net/packets.h"

namespace millrace::net {
namespace {

using Kind = Arrival::Kind;

constexpr UdpAddress kFrom{.ipv4 = kStationA.ipv4, .port = 7000};
constexpr UdpAddress kTo{.ipv4 = kStationB.ipv4, .port = 8001};

Packet make_datagram(std::string_view payload, Checksums checksums = Checksums::software,
                     const Station& from = kStationA) {
  const UdpHeaders headers(from, {.from_port = kFrom.port, .to = {kTo.ipv4, 8000}}, checksums);
  Packet packet(headers.bytes() + payload.size());
  std::ranges::copy(as_bytes(payload), &packet.front() + headers.bytes());
  headers.write(packet, kStationB.mac, 1);
  return packet;
}

Kind kind_of(Bytes packet, const Station& at = kStationB) { return parse_packet(packet, at).kind; }

Packet hello_with(const std::string& ip_header, const std::string& udp_length = "000d") {
  return from_hex("02000000000b02000000000a0800" + ip_header + "1b581f41" + udp_length +
                  "000068656c6c6f");
}

TEST(Datagram, IsWrittenAsTheStandardsSay) {
  EXPECT_EQ(make_datagram("hello"), from_hex("02000000000b02000000000a0800"
                                             "4500002100004000401126ca0a0000010a000002"
                                             "1b581f41000d6d6668656c6c6f"));
}

TEST(Datagram, LeavesAnOffloadingDeviceThePseudoHeadersSum) {
  EXPECT_EQ(make_datagram("hello", Checksums::offloaded),
            from_hex("02000000000b02000000000a0800"
                     "4500002100004000401100000a0000010a000002"
                     "1b581f41000d142168656c6c6f"));
}

TEST(Datagram, ReadsBackAtEverySizeDespitePadding) {
  std::mt19937 random(1);
  std::string payload;
  for (; payload.size() < 2000; payload += static_cast<char>(random())) {
    for (const Checksums checksums : {Checksums::software, Checksums::ipv4_only}) {
      Packet packet = make_datagram(payload, checksums);
      packet.resize(packet.size() + random() % 20, std::byte{0xee});
      const Arrival datagram = parse_packet(packet, kStationB);
      ASSERT_TRUE(datagram.kind == Kind::udp && datagram.from == kFrom && datagram.to == kTo &&
                  datagram.from_mac == kStationA.mac);
      ASSERT_EQ(as_text(datagram.payload), payload);
    }
  }
}

TEST(Datagram, NeverHasAChecksumOfZero) {
  for (unsigned word = 0; word <= 0xffff; ++word) {
    const Packet packet =
        make_datagram(std::string{static_cast<char>(word), static_cast<char>(word >> 8U)});
    ASSERT_NE(load<uint16_t>(&packet[packet.size() - 4]), 0);
    ASSERT_EQ(kind_of(packet), Kind::udp);
  }
}

TEST(Datagram, IsRefusedIfCutShortOrIfAnyBitFlips) {
  const Packet whole = make_datagram("some payload!");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_EQ(kind_of(Bytes(whole).first(size)), Kind::stray) << size;
  }
  for (size_t bit = 2 * sizeof(MacAddress) * 8; bit < whole.size() * 8; ++bit) {
    Packet damaged = whole;
    damaged[bit / 8] ^= std::byte{1} << (bit % 8);
    EXPECT_THAT(kind_of(damaged), testing::AnyOf(Kind::stray, Kind::corrupt)) << bit;
  }
}

TEST(Datagram, MayHaveAnUnfinishedChecksumButNoOtherWrongOne) {
  const auto with_checksum = [](const std::string& checksum) {
    return from_hex("02000000000b02000000000a08004500002100004000401126ca0a0000010a000002" +
                    ("1b581f41000d" + checksum) + "68656c6c6f");
  };
  EXPECT_EQ(kind_of(with_checksum("1421")), Kind::udp);
  EXPECT_EQ(kind_of(with_checksum("1422")), Kind::corrupt);
  EXPECT_EQ(parse_packet(with_checksum("1422"), kStationB, true).kind, Kind::udp);
}

TEST(Datagram, MayHaveOptionsButNotFragmentsOtherProtocolsOrFalseLengths) {
  const Packet with_options = hello_with("4600002500004000401123c40a0000010a00000201010101");
  EXPECT_EQ(as_text(parse_packet(with_options, kStationB).payload), "hello");
  const std::string plain = "4500002100004000401126ca0a0000010a000002";
  EXPECT_EQ(kind_of(hello_with(plain)), Kind::udp);
  EXPECT_EQ(kind_of(hello_with(plain, "00ff")), Kind::stray);
  EXPECT_EQ(kind_of(hello_with(plain, "0004")), Kind::stray);
  EXPECT_EQ(kind_of(hello_with("4500002100002000401146ca0a0000010a000002")), Kind::fragment);
  EXPECT_EQ(kind_of(hello_with("4500002100000001401166c90a0000010a000002")), Kind::fragment);
  EXPECT_EQ(kind_of(hello_with("4500002100004000400626d50a0000010a000002")), Kind::stray);
  EXPECT_EQ(kind_of(hello_with("4500000a00004000401126e10a0000010a000002")), Kind::stray);
  const Packet large = make_datagram(std::string(3000, 'x'));
  EXPECT_EQ(kind_of(Bytes(large).first(2000)), Kind::oversized);
}

TEST(Datagram, ReachesOnlyItsOwnVlanAndStation) {
  const auto on_vlan = [](Station station, uint16_t vlan) {
    station.segment.vlan = vlan;
    return station;
  };
  const Packet tagged = make_datagram("hello", Checksums::software, on_vlan(kStationA, 100));
  EXPECT_EQ(tagged, from_hex("02000000000b02000000000a810000640800"
                             "4500002100004000401126ca0a0000010a000002"
                             "1b581f41000d6d6668656c6c6f"));
  EXPECT_EQ(kind_of(tagged, on_vlan(kStationB, 100)), Kind::udp);
  EXPECT_EQ(kind_of(tagged, on_vlan(kStationB, 101)), Kind::stray);
  EXPECT_EQ(kind_of(tagged), Kind::stray);
  EXPECT_EQ(kind_of(make_datagram("hello"), on_vlan(kStationB, 100)), Kind::stray);
  EXPECT_EQ(kind_of(make_datagram("hello"), {.mac = kStationB.mac, .ipv4 = 9}), Kind::stray);
  EXPECT_EQ(kind_of(make_datagram("hello"), {.mac = {2}, .ipv4 = kTo.ipv4}), Kind::stray);
}

NetworkSettings with_nodes(std::vector<NodeAddress> nodes, const std::string& device = "any") {
  NetworkSettings settings;
  settings.nodes = std::move(nodes);
  settings.device = device;
  settings.cores.resize(2);
  return settings;
}

TEST(AddressBook, GivesEachCoreAPort) {
  const AddressBook book(with_nodes({{"a", kFrom.ipv4, 7000}, {"b", kTo.ipv4, 8000}}));
  EXPECT_EQ(book.address_of({1, 1}), kTo);
  EXPECT_EQ(book.peer_at(kTo), (CoreAddress{1, 1}));
  EXPECT_FALSE(book.peer_at(kFrom));
  EXPECT_FALSE(book.peer_at({kTo.ipv4, 7999}));
  EXPECT_FALSE(book.peer_at({kTo.ipv4, 8256}));
  EXPECT_FALSE(book.peer_at({kTo.ipv4 + 1, 8000}));
}

TEST(AddressBook, TellsApartPeersOnOneHost) {
  const AddressBook book(with_nodes({{"a", 1, 7000}, {"b", 2, 8010}, {"c", 2, 8000}}));
  EXPECT_EQ(book.peer_at({2, 8009}), (CoreAddress{2, 9}));
  EXPECT_EQ(book.peer_at({2, 8010}), (CoreAddress{1, 0}));
}

TEST(AddressBook, TellsApartMemifNodesWithNoAddresses) {
  const AddressBook book(with_nodes({{"a"}, {"b"}, {"c"}}, ""));
  EXPECT_EQ(book.peer_at(book.address_of({1, 3})), (CoreAddress{1, 3}));
}

TEST(AddressBook, RefusesPortsThatRunOut) {
  EXPECT_THAT([] { AddressBook(with_nodes({{"a", 1, 65535}, {"b", 2, 8000}})); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("up to 65534")));
}

}  // namespace
}  // namespace millrace::net
