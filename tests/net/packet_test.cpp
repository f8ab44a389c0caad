#include "net/packet.h"

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

#include "net/address_book.h"

namespace millrace::net {
namespace {

using Packet = std::vector<std::byte>;

constexpr MacAddress kMacA = {2, 0, 0, 0, 0, 0xa};
constexpr MacAddress kMacB = {2, 0, 0, 0, 0, 0xb};
constexpr UdpAddress kFrom{.ipv4 = 0x0a000001, .port = 7000};
constexpr UdpAddress kTo{.ipv4 = 0x0a000002, .port = 8001};

Packet from_hex(const std::string& hex) {
  Packet packet;
  for (size_t at = 0; at < hex.size(); at += 2) {
    packet.push_back(static_cast<std::byte>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return packet;
}

Packet make_datagram(std::string_view payload, Checksums checksums = Checksums::software) {
  Packet packet(kPacketHeaderBytes + payload.size());
  std::ranges::copy(as_bytes(payload), packet.begin() + kPacketHeaderBytes);
  write_udp_headers(packet, kFrom, kTo, checksums);
  write_mac_addresses(packet, kMacA, kMacB);
  return packet;
}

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
      const Datagram datagram = parse_datagram(packet).value_or(Datagram{});
      ASSERT_TRUE(datagram.from == kFrom && datagram.to == kTo && datagram.from_mac == kMacA);
      ASSERT_EQ(as_text(datagram.payload), payload);
    }
  }
}

TEST(Datagram, NeverHasAChecksumOfZero) {
  for (unsigned word = 0; word <= 0xffff; ++word) {
    const Packet packet =
        make_datagram(std::string{static_cast<char>(word), static_cast<char>(word >> 8U)});
    ASSERT_NE(load<uint16_t>(&packet[kPacketHeaderBytes - 2]), 0);
    ASSERT_TRUE(parse_datagram(packet));
  }
}

TEST(Datagram, IsRefusedIfCutShortOrIfAnyBitFlips) {
  const Packet whole = make_datagram("some payload!");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(parse_datagram(Bytes(whole).first(size))) << size;
  }
  for (size_t bit = 2 * sizeof(MacAddress) * 8; bit < whole.size() * 8; ++bit) {
    Packet damaged = whole;
    damaged[bit / 8] ^= std::byte{1} << (bit % 8);
    EXPECT_FALSE(parse_datagram(damaged)) << bit;
  }
}

TEST(Datagram, MayHaveOptionsButNotFragmentsOtherProtocolsOrFalseLengths) {
  const Packet with_options = hello_with("4600002500004000401123c40a0000010a00000201010101");
  EXPECT_EQ(as_text(parse_datagram(with_options).value_or(Datagram{}).payload), "hello");
  EXPECT_TRUE(parse_datagram(hello_with("4500002100004000401126ca0a0000010a000002")));
  EXPECT_FALSE(parse_datagram(hello_with("4500002100004000401126ca0a0000010a000002", "00ff")));
  EXPECT_FALSE(parse_datagram(hello_with("4500002100004000401126ca0a0000010a000002", "0004")));
  EXPECT_FALSE(parse_datagram(hello_with("4500002100002000401146ca0a0000010a000002")));
  EXPECT_FALSE(parse_datagram(hello_with("4500002100000001401166c90a0000010a000002")));
  EXPECT_FALSE(parse_datagram(hello_with("4500002100004000400626d50a0000010a000002")));
  EXPECT_FALSE(parse_datagram(hello_with("4500000a00004000401126e10a0000010a000002")));
}

TEST(Arp, IsWrittenAsTheStandardSaysAndReadsBack) {
  const Arp reply{
      .is_reply = true, .sender_mac = kMacA, .sender_ipv4 = kFrom.ipv4, .target_ipv4 = kTo.ipv4};
  Packet packet(kArpPacketBytes, std::byte{0xee});
  write_arp(MutableBytes(packet).first<kArpPacketBytes>(), reply, kMacB);
  EXPECT_EQ(packet, from_hex("02000000000b02000000000a0806"
                             "000108000604000202000000000a0a00000102000000000b0a000002" +
                             std::string(36, '0')));
  EXPECT_EQ(parse_arp(packet), reply);
  EXPECT_FALSE(parse_arp(Bytes(packet).first(41)));
  EXPECT_FALSE(parse_datagram(packet));
  packet[21] = std::byte{3};  // An operation of reverse ARP.
  EXPECT_FALSE(parse_arp(packet));
}

NetworkSettings two_nodes(const NodeAddress& self, const NodeAddress& other) {
  NetworkSettings settings;
  settings.nodes = {self, other};
  settings.cores.resize(2);
  return settings;
}

TEST(AddressBook, GivesEachCoreAPort) {
  const AddressBook book(two_nodes({"a", kFrom.ipv4, 7000}, {"b", kTo.ipv4, 8000}));
  EXPECT_EQ(book.address_of({1, 1}), kTo);
  EXPECT_EQ(book.core_at(1, kTo), 1);
  EXPECT_EQ(book.peer_at(kTo.ipv4), 1);
  EXPECT_FALSE(book.peer_at(kFrom.ipv4));
  EXPECT_FALSE(book.core_at(0, kTo));
  EXPECT_FALSE(book.core_at(1, {kTo.ipv4, 7999}));
  EXPECT_FALSE(book.core_at(1, {kTo.ipv4, 8256}));
}

TEST(AddressBook, TellsApartMemifNodesThatShareAnAddress) {
  const AddressBook book(two_nodes({"a", kFrom.ipv4, 7000}, {"b", kFrom.ipv4, 8000}));
  EXPECT_EQ(book.peer_at(book.ipv4_of(1)), 1);
}

TEST(AddressBook, RefusesPortsThatRunOut) {
  EXPECT_THAT([] { AddressBook(two_nodes({"a", 1, 65535}, {"b", 2, 8000})); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("up to 65534")));
}

}  // namespace
}  // namespace millrace::net
