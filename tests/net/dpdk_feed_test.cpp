// Feed ports on one end of a veth pair, with the kernel on the other.
#include <arpa/inet.h>

#include "net/feed.h"
#include "tests/net/dpdk_nodes.h"

namespace millrace::net {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint32_t kPortIpv4 = 0x0a000001;
constexpr uint32_t kKernelIpv4 = 0x0a000002;
constexpr uint32_t kOtherKernelIpv4 = 0x0a000003;
constexpr UdpAddress kGroup{0xef010203, 5000};
constexpr auto kCable =
    "cable va vb; ip addr add 10.0.0.2/24 dev vb; ip addr add 10.0.0.3/24 dev vb\n"
    "ip route add 224.0.0.0/4 dev vb\n";

sockaddr_in socket_address(UdpAddress address) {
  return {AF_INET, htons(address.port), {htonl(address.ipv4)}, {}};
}

class KernelSocket {
 public:
  explicit KernelSocket(UdpAddress own) {
    const sockaddr_in address = socket_address(own);
    EXPECT_EQ(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  }

  template <typename T>
  void set(int option, const T& value) {
    EXPECT_EQ(setsockopt(socket_.get(), IPPROTO_IP, option, &value, sizeof(value)), 0);
  }

  void send(UdpAddress to, const std::string& text) {
    const sockaddr_in address = socket_address(to);
    sendto(socket_.get(), text.data(), text.size(), 0, reinterpret_cast<const sockaddr*>(&address),
           sizeof(address));
  }

  std::optional<std::string> receive() {
    std::string text(2000, ' ');
    const ssize_t size = recv(socket_.get(), text.data(), text.size(), MSG_DONTWAIT);
    if (size < 0) return std::nullopt;
    return text.substr(0, static_cast<size_t>(size));
  }

 private:
  FileDescriptor socket_{socket(AF_INET, SOCK_DGRAM, 0)};
};

/// A node with no peers and one port. One thread takes the turns of all its cores.
class FeedNode {
 public:
  explicit FeedNode(const std::string& device, std::vector<uint16_t> cores = {0},
                    Segment segment = {}) {
    NetworkSettings settings = memif_settings(1, cores.back() + 1U);
    settings.feed_ports = {{.name = "unused", .device = "net_unheard_of0"},
                           {"market", device, kPortIpv4, segment, 1500, cores, 4}};
    network_ = Network::open(settings);
    for (size_t core = 0; core < settings.cores.size(); ++core) {
      EXPECT_EQ(network_->attach(static_cast<uint16_t>(core)), nullptr);
      if (auto ports = network_->attach_feeds(static_cast<uint16_t>(core))) {
        cores_.push_back(std::move(ports));
      }
    }
    EXPECT_EQ(cores_.size(), cores.size());
  }

  FeedPort& port(size_t member = 0) { return cores_[member]->port(1); }

  void run_until(const std::function<bool()>& is_done) {
    const Instant deadline = Clock::now() + kPatience;
    do {
      ASSERT_LT(Clock::now(), deadline);
      if (turn() == 0) std::this_thread::sleep_for(100us);
    } while (!is_done());
  }

  size_t turn() {
    size_t handled = 0;
    for (const auto& core : cores_) {
      handled += core->poll(Clock::now());
      core->flush(Clock::now());
    }
    return handled;
  }

  /// Its payload lasts until the feed's next.
  FeedPacket next(Feed& feed) {
    std::optional<FeedPacket> packet;
    run_until([&] { return (packet = feed.next()).has_value(); });
    return packet.value_or(FeedPacket{});
  }

 private:
  std::unique_ptr<Network> network_;
  std::vector<std::unique_ptr<FeedPorts>> cores_;
};

class FeedsOn : public testing::TestWithParam<std::string> {
 protected:
  static std::string device() { return fmt::format("net_{}0,iface=va", GetParam()); }
};

TEST_P(FeedsOn, GiveADatagramWithItsSenderAndTime) {
  in_own_network(kCable, [] {
    FeedNode node(device());
    const auto feed = node.port().open_feed({0, 5000}, 0);
    KernelSocket kernel({kKernelIpv4, 6000});
    for (const std::string& text : {std::string("hello"), std::string(), std::string(1472, 'x')}) {
      const auto before = std::chrono::system_clock::now().time_since_epoch();
      kernel.send({kPortIpv4, 5001}, "for nobody");
      kernel.send({kPortIpv4, 5000}, text);
      const FeedPacket packet = node.next(*feed);
      ASSERT_EQ(as_text(packet.payload), text);
      EXPECT_GT(packet.received, before);
      EXPECT_LT(packet.received, std::chrono::system_clock::now().time_since_epoch());
      const sockaddr_in sender = socket_address({kKernelIpv4, 6000});
      EXPECT_EQ(std::memcmp(packet.sender, &sender, sizeof(sender)), 0);
    }
    EXPECT_EQ(feed->take_drops(), 0);
  });
}

TEST_P(FeedsOn, GiveEachCoreItsOwnGroupAndSource) {
  in_own_network(kCable, [] {
    FeedNode node(device(), {1, 3});
    constexpr UdpAddress kOtherGroup{0xe8010203, 5000};
    const auto any_source = node.port(0).open_feed(kGroup, 0);
    const auto one_source = node.port(1).open_feed(kOtherGroup, kOtherKernelIpv4);
    EXPECT_TRUE(shell("ip maddr show dev va | grep -q 01:00:5e:01:02:03"));
    KernelSocket first({kKernelIpv4, 0});
    KernelSocket second({kOtherKernelIpv4, 0});
    for (int round = 0; round < 5000; ++round) {
      first.send(kOtherGroup, "from another source");
      first.send(kGroup, fmt::format("any {}", round));
      second.send(kOtherGroup, fmt::format("one {}", round));
      ASSERT_EQ(as_text(node.next(*any_source).payload), fmt::format("any {}", round));
      ASSERT_EQ(as_text(node.next(*one_source).payload), fmt::format("one {}", round));
    }
  });
}

// First the feed's backlog overflows, and then the device's ring.
TEST_P(FeedsOn, CountEveryDatagramThatFindsNoRoom) {
  in_own_network(kCable, [] {
    FeedNode node(device());
    const auto feed = node.port().open_feed(kGroup, 0);
    KernelSocket kernel({kKernelIpv4, 0});
    constexpr uint64_t kDatagrams = 10000;
    for (uint64_t sent = 0; sent < kDatagrams; ++sent) {
      kernel.send(kGroup, "tick");
      if (sent < kDatagrams / 2) node.turn();
    }
    feed->stop();
    kernel.send(kGroup, "too late");
    node.turn();
    EXPECT_FALSE(feed->is_drained());
    uint64_t received = 0;
    for (; const auto packet = feed->next(); ++received)
      ASSERT_EQ(as_text(packet->payload), "tick");
    EXPECT_TRUE(feed->is_drained());
    EXPECT_EQ(received, 4096);
    EXPECT_EQ(received + feed->take_drops(), kDatagrams);
  });
}

void expect_delivery(FeedNode& node, DatagramSender& sender, KernelSocket& kernel) {
  constexpr size_t kDatagrams = 1473;
  for (size_t size = 0; size < kDatagrams; ++size) {
    const std::string text(size, static_cast<char>(size));
    node.run_until([&] { return sender.try_send(as_bytes(text)); });
    std::optional<std::string> arrived;
    node.run_until([&] { return (arrived = kernel.receive()).has_value(); });
    ASSERT_EQ(arrived, text);
  }
  EXPECT_EQ(sender.tally().settled, kDatagrams);
  EXPECT_EQ(sender.tally().refused, 0);
}

TEST_P(FeedsOn, SendToAHostBehindTheGatewayAndToAGroup) {
  in_own_network(
      kCable + std::string("ip addr add 10.9.9.9/32 dev lo\n"
                           "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore"),
      [] {
        FeedNode node(device(), {0, 1}, {.prefix_bits = 24, .gateway = kKernelIpv4});
        constexpr UdpAddress kFar{0x0a090909, 6000};
        KernelSocket far(kFar);
        expect_delivery(node, *node.port(1).open_sender(kFar, 64), far);

        KernelSocket member(kGroup);
        member.set(IP_ADD_MEMBERSHIP, ip_mreq{{htonl(kGroup.ipv4)}, {htonl(kKernelIpv4)}});
        ASSERT_TRUE(
            shell("nft 'add table ip t; add chain ip t c { type filter hook input priority 0; };"
                  "add rule ip t c udp dport 5000 ip ttl != 7 drop'"));
        expect_delivery(node, *node.port(0).open_sender(kGroup, 7), member);
      });
}

INSTANTIATE_TEST_SUITE_P(Veth, FeedsOn, testing::Values("af_packet", "af_xdp"),
                         [](const auto& each) { return each.param; });

TEST(FeedPort, JoinsAndLeavesAtASnoopingSwitch) {
  for (const int version : {3, 2}) {
    const std::string script = fmt::format(
        "cable va vb; ip link add br0 type bridge mcast_snooping 1 mcast_igmp_version {} "
        "mcast_querier 1 "
        "mcast_startup_query_interval 20 mcast_query_interval 20 mcast_query_response_interval 10\n"
        "ip link set vb master br0; ip link set br0 up; bridge link set dev vb fastleave {}",
        version, version == 2 ? "on" : "off");
    in_own_network(script, [] {
      const auto is_member = [] {
        return shell("bridge mdb show | grep -q 'port vb grp 239.1.2.3'");
      };
      FeedNode node("net_af_packet0,iface=va");
      auto feed = node.port().open_feed(kGroup, 0);
      node.run_until(is_member);
      feed.reset();
      node.run_until([&] { return !is_member(); });
    });
  }
}

TEST(FeedPort, RefusesDatagramsForAHostThatDoesNotAnswerOrThatAreTooLarge) {
  in_own_network(kCable, [] {
    FeedNode node("net_af_packet0,iface=va");
    const auto sender = node.port().open_sender({0x0a000063, 6000}, 64);
    EXPECT_TRUE(sender->try_send(as_bytes(std::string(sender->max_payload_bytes() + 1, 'x'))));
    EXPECT_EQ(sender->tally().last_error, EMSGSIZE);
    EXPECT_FALSE(sender->try_send(as_bytes("hello")));
    node.run_until([&] { return sender->try_send(as_bytes("hello")); });
    EXPECT_EQ(sender->tally().refused, 2);
    EXPECT_EQ(sender->tally().last_error, EHOSTUNREACH);
  });
}

TEST(FeedPort, ExplainsWhatItCannotOpen) {
  NodeProcess process(checked([] {
    FeedNode node("net_null0", {0, 1});
    const auto fails_with = [](const char* cause) {
      return ThrowsMessage<std::runtime_error>(HasSubstr(cause));
    };
    auto feed = node.port(0).open_feed(kGroup, 0);
    EXPECT_THAT([&] { node.port(1).open_feed(kGroup, 0); },
                fails_with("port 'market' already has a feed of 239.1.2.3:5000"));
    feed.reset();
    EXPECT_NE(node.port(1).open_feed(kGroup, 0), nullptr);
    EXPECT_THAT([&] { node.port().open_feed({kKernelIpv4, 5000}, 0); },
                fails_with("has the address 10.0.0.1, not 10.0.0.2"));
    EXPECT_THAT([&] { node.port().open_sender({kPortIpv4, 5000}, 1); },
                fails_with("cannot send to"));
  }));
  EXPECT_EQ(process.wait(), 0);
}

// Each memif has its own core, and both must step aside for either to connect.
TEST(FeedPort, SendsOverAMemifToAnotherCore) {
  NodeProcess process(checked([] {
    NetworkSettings settings = memif_settings(1, 2);
    const std::string socket = fmt::format(",socket=millrace-test-{}", getpid());
    settings.feed_ports = {
        {"in", "net_memif0,role=server" + socket, kPortIpv4, {}, 1500, {0}, 1},
        {"out", "net_memif1,role=client,zero-copy=yes" + socket, kKernelIpv4, {}, 1500, {1}, 1}};
    const auto network = Network::open(settings);
    const std::array cores = {network->attach_feeds(0), network->attach_feeds(1)};
    const auto feed = cores[0]->port(0).open_feed({0, 5000}, 0);
    const auto sender = cores[1]->port(1).open_sender({kPortIpv4, 5000}, 64);
    constexpr int kDatagrams = 5000;
    int sent = 0;
    const Instant deadline = Clock::now() + kPatience;
    for (int received = 0; received < kDatagrams;) {
      ASSERT_LT(Clock::now(), deadline);
      for (const auto& core : cores) core->poll(Clock::now());
      while (sent < std::min(kDatagrams, received + 1000) &&
             sender->try_send(as_bytes(std::to_string(sent))))
        ++sent;
      cores[1]->flush(Clock::now());
      while (const auto packet = feed->next())
        ASSERT_EQ(as_text(packet->payload), std::to_string(received++));
    }
  }));
  EXPECT_EQ(process.wait(), 0);
}

}  // namespace
}  // namespace millrace::net
