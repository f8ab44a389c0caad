// DPDK nodes on Ethernet: veth pairs, with each other, with a kernel and through a router.
#include <linux/if_packet.h>
#include <net/if.h>

#include "alloc/log.h"
#include "tests/net/dpdk_nodes.h"
#include "tests/net/packets.h"

namespace millrace::net {
namespace {

using testing::HasSubstr;

/// Enough frames to use every mbuf of the receive pool more than once.
Exchange between(NetworkSettings settings, const std::string& device_a,
                 const std::string& device_b) {
  const auto name_device = [=](uint16_t self, NetworkSettings& own) {
    own.device = self == 0 ? device_a : device_b;
    if (own.device.empty()) own.transport = Transport::udp;
  };
  const uint64_t frames = 12000 / (settings.cores.size() * settings.cores.size());
  return {
      .settings = std::move(settings), .frames = frames, .stagger = 100ms, .prepare = name_device};
}

// Over a veth pair, unless the environment names two devices that are cabled only to each other.
TEST(Cable, FindsThePeerByArpAndCarriesFrames) {
  const char* const device_a = std::getenv("MILLRACE_TEST_DEVICE_A");
  const char* const device_b = std::getenv("MILLRACE_TEST_DEVICE_B");
  if (device_a != nullptr && device_b != nullptr) {
    between(cable_settings(2), device_a, device_b).run();
    return;
  }
  in_own_network("cable va vb", [] {
    between(cable_settings(2), "net_af_packet0,iface=va", "net_af_xdp0,iface=vb").run();
  });
}

TEST(Cable, CarriesFramesWithinAVlan) {
  in_own_network("cable va vb", [] {
    NetworkSettings settings = cable_settings(1);
    settings.segment.vlan = 100;
    between(settings, "net_af_packet0,iface=va", "net_af_packet0,iface=vb").run();
  });
}

// The kernel spreads packets over these queues by a hash, so most land on the wrong one.
TEST(Cable, HandsPacketsOverBetweenQueuesThatOutnumberTheCoresOrAreTooFew) {
  in_own_network("cable va vb", [] {
    Exchange exchange = between(cable_settings(3), "net_af_packet0,iface=va,qpairs=2",
                                "net_af_packet0,iface=vb,qpairs=5");
    exchange.finally = [](Core& core) {
      EXPECT_TRUE(core.index == 2 || core.endpoint.must_be_polled());
    };
    exchange.run();
  });
}

// A tap has a queue for each core, and completes checksums as a NIC would. The kernel checks them.
TEST(Cable, SendsOnAQueueACoreWithOffloadedChecksums) {
  in_own_network("ip link add br0 type bridge; ip addr add 10.0.0.2/24 dev br0; ip link set br0 up",
                 [] {
                   NodeProcess plug([] {
                     while (!shell("ip link set tap0 master br0 2>/dev/null"))
                       std::this_thread::sleep_for(20ms);
                     return 0;
                   });
                   Exchange exchange = between(cable_settings(2), "net_tap0,iface=tap0", "");
                   exchange.frames = 500;
                   exchange.run();
                 });
}

// net_null takes a key and a table as a NIC would, though it has no packets to steer.
TEST(Cable, FallsBackToRssOnADeviceWithNoFlowRules) {
  NodeProcess process(checked([] {
    testing::internal::CaptureStderr();
    Network::open(cable_settings(3, "net_null0"));
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                HasSubstr("3 queues for 3 cores, steered by RSS"));
  }));
  EXPECT_EQ(process.wait(), 0);
}

TEST(Cable, CountsCorruptAndStrayPackets) {
  in_own_network("cable va vb", [] {
    run_node(cable_settings(1, "net_af_packet0,iface=va"), 0, [](Core& core) {
      const FileDescriptor raw(socket(AF_PACKET, SOCK_RAW, 0));
      sockaddr_ll end{};
      end.sll_ifindex = static_cast<int>(if_nametoindex("vb"));
      const auto send = [&](uint16_t to_port, std::byte damage) {
        const UdpHeaders headers(kStationB, {8000, {kStationA.ipv4, to_port}}, Checksums::software);
        Packet packet(headers.bytes() + 100);
        headers.write(packet, kBroadcastMac);
        packet.back() ^= damage;
        sendto(raw.get(), packet.data(), packet.size(), 0, reinterpret_cast<sockaddr*>(&end),
               sizeof(end));
      };
      send(7000, std::byte{1});
      send(7001, std::byte{0});
      send(6999, std::byte{0});
      core.run_until([&] { return core.endpoint.counters().strays == 2; });
      EXPECT_EQ(core.endpoint.counters().corrupt, 1);
    });
  });
}

class OnDriver : public testing::TestWithParam<std::string> {
 protected:
  static std::string on(const std::string& interface) {
    return fmt::format("net_{}0,iface={}", GetParam(), interface);
  }
};

/// Node a, which only polls.
NodeProcess idle_node(const NetworkSettings& settings) {
  return NodeProcess(node(settings, 0, [](Core& core) { core.run_until([] { return false; }); }));
}

TEST_P(OnDriver, AnswersArpAndPingAlsoAfterItWasKilled) {
  in_own_network("cable va vb; ip addr add 10.0.0.9/24 dev vb", [] {
    for (int life = 0; life < 2; ++life) {
      const NodeProcess process = idle_node(cable_settings(2, on("va")));
      EXPECT_TRUE(
          shell("ip neigh flush dev vb; for try in $(seq 30); do "
                "ping -q -c 1 -W 1 -s 1472 -M do 10.0.0.1 >/dev/null && break; done"));
    }
  });
}

// The kernel leaves its checksums unfinished on a veth, and checks ours.
TEST_P(OnDriver, ExchangesFramesWithAKernelPeer) {
  in_own_network("cable va vb; ip addr add 10.0.0.2/24 dev vb",
                 [] { between(cable_settings(2), on("va"), "").run(); });
}

TEST_P(OnDriver, CarriesTheLargestPacketsThatItCan) {
  const uint32_t mtu_bytes = GetParam() == "af_xdp" ? 3400 : 9000;
  in_own_network(fmt::format("cable va vb 'mtu {}'", mtu_bytes), [&] {
    NetworkSettings settings = cable_settings(1);
    settings.mtu_bytes = mtu_bytes;
    Exchange exchange = between(settings, on("va"), on("vb"));
    exchange.frames = 3000;
    exchange.finally = [&](Core& core) {
      EXPECT_EQ(core.endpoint.pool().frame_capacity(), mtu_bytes - 84);
    };
    exchange.run();
  });
}

INSTANTIATE_TEST_SUITE_P(Veth, OnDriver, testing::Values("af_packet", "af_xdp"),
                         [](const auto& each) { return each.param; });

/// The namespace's own kernel is the router.
constexpr auto kRouter = R"(
    cable va ra; cable vb rb
    ip addr add 10.0.1.254/24 dev ra; ip addr add 10.0.2.254/24 dev rb
    for side in ra rb; do echo 1 >/proc/sys/net/ipv4/conf/$side/forwarding; done
    for side in va vb; do echo 0 >/proc/sys/net/ipv4/conf/$side/forwarding; done
)";

NetworkSettings behind_router(uint16_t self) {
  NetworkSettings settings =
      cable_settings(1, self == 0 ? "net_af_packet0,iface=va" : "net_af_packet0,iface=vb");
  settings.nodes[0].ipv4 = 0x0a000101;
  settings.nodes[1].ipv4 = 0x0a000201;
  settings.segment.gateway = settings.nodes[self].ipv4 + 253;
  return settings;
}

TEST(Router, CarriesFramesBetweenSubnets) {
  in_own_network(kRouter, [] {
    Exchange{.settings = behind_router(0),
             .prepare = [](uint16_t self, NetworkSettings& own) { own = behind_router(self); }}
        .run();
  });
}

TEST(Router, IsNamedIfItDropsLargePackets) {
  in_own_network(kRouter + std::string("ip link set rb mtu 1280"), [] {
    const NodeProcess b(
        node(behind_router(1), 1, [](Core& core) { core.run_until([] { return false; }); }));
    NodeProcess a(node(behind_router(0), 0, [](Core& core) {
      std::string warning;
      logging::relay_warnings([&](std::string_view topic, std::string_view message) {
        if (topic == "path") warning = message;
      });
      core.mail.plan({1, 0}, 10);
      core.run_until([&] { return !warning.empty(); });
      EXPECT_THAT(warning, HasSubstr("router 10.0.1.254 drops large packets to 10.0.2.1: the "
                                     "path's MTU is 1280"));
    }));
    EXPECT_EQ(a.wait(), 0);
  });
}

TEST(Cable, FollowsAPeerThatReturnsWithAnotherMacAddress) {
  in_own_network("cable va vb", [] {
    NetworkSettings settings = cable_settings(1, "net_af_packet0,iface=va");
    settings.peer_timeout = kPatience;
    const NodeProcess a = idle_node(settings);
    settings.device = "net_af_packet0,iface=vb";
    for (const char* const mac : {"02:00:00:00:00:01", "02:00:00:00:00:02"}) {
      ASSERT_TRUE(shell(fmt::format("ip link set vb address {}", mac)));
      NodeProcess b(node(settings, 1, [](Core& core) {
        core.mail.plan({0, 0}, 100);
        core.run_until([&] { return core.mail.all_sent_and_acknowledged(); });
        EXPECT_THAT(core.mail.losses(), testing::IsEmpty());
      }));
      EXPECT_EQ(b.wait(), 0);
    }
  });
}

}  // namespace
}  // namespace millrace::net
