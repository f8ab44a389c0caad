#include "tests/end_to_end/relay.h"

#include <sys/syscall.h>

#include <csignal>

#include "tests/net/denied_call.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

TEST_P(Relay, CopiesExactlyThroughLoss) { relay_through_loss(1); }

INSTANTIATE_TEST_SUITE_P(Pairings, Relay, every_pairing(), ::testing::PrintToStringParamName());

/// What differs between DPDK and the kernel, with each of them on each side.
class MixedRelay : public Relay {
 protected:
  void SetUp() override {
    Relay::SetUp();
    if (!IsSkipped()) make_input(1);
  }

  /// Writes NAME.yaml, which has a new key.
  void add_key(const std::string& name) {
    must(fmt::format(R"(umask 077; head -c 32 /dev/urandom | base64 >{0}.key
                        {{ cat relay.yaml; echo; echo "key: {0}.key"; }} >{0}.yaml)",
                     name));
  }

  void await_line(const std::string& file, const std::string& text) {
    EXPECT_TRUE(eventually([&] { return read(file).find(text) != std::string::npos; }))
        << file << " lacks '" << text << "': " << read(file).substr(0, 1000);
  }

  /// Returns how many of the packets that reach b hold a phrase that the text often has.
  int count_readable_packets(const std::string& file) {
    Job capture(directory,
                "exec on-switch tcpdump -Z root -i b-eth0 -s 2000 -B 65536 --immediate-mode "
                "-w wire.pcap 2>tcpdump.err");
    await_line("tcpdump.err", "listening on");
    relay(file);
    capture.signal(SIGINT);
    EXPECT_EQ(capture.wait(), 0);
    EXPECT_GT(std::filesystem::file_size(directory / "wire.pcap"), 1'000'000);
    const Result found = run("rm tcpdump.err out.txt; grep -ac 'children of Israel' wire.pcap");
    return std::stoi(found.out);
  }

  void start_in_order(const std::string& first, const std::string& second) {
    plug_both();
    Job early(directory, command(first));
    await_line(first + ".err", "waiting for node");
    Job late(directory, command(second));
    first == "a" ? expect_exact_copy(early, late) : expect_exact_copy(late, early);
  }
};

TEST_P(MixedRelay, TheSenderMayStartFirst) { start_in_order("a", "b"); }
TEST_P(MixedRelay, TheReceiverMayStartFirst) { start_in_order("b", "a"); }

TEST_P(MixedRelay, AKeyKeepsTheTextOffTheWire) {
  plug_both();
  add_key("secret");
  EXPECT_GT(count_readable_packets("relay.yaml"), 0);
  lose(5);
  EXPECT_EQ(count_readable_packets("secret.yaml"), 0);
}

// The host c runs node a too, at a's address. It is told b's MAC address, so that it sends no ARP.
TEST_P(MixedRelay, ANodeWithAWrongKeyChangesNothing) {
  plug_both();
  plug("c", {.address = a_ip + "/24"});
  add_key("right");
  add_key("wrong");
  add_rule(R"(iifname "c-eth0" udp dport 7400 counter)");
  must(R"sh(mkfifo pipe; on-c ip link set eth0 arp off
    on-c ip neighbour add 10.77.0.2 dev eth0 lladdr "$(on-b cat /sys/class/net/eth0/address)")sh");
  const auto await_wrong_packets = [&] {
    const uint64_t before = counted_packets();
    EXPECT_TRUE(eventually([&] { return counted_packets() >= before + 5; })) << read("c.err");
  };
  input = "pipe";
  Job b(directory, command("b", "right.yaml"));
  const Job c(directory,
              "exec on-c millrace run wrong.yaml --node a --set input=kjv.txt --set output=out.txt "
              "--set a_address=10.77.0.1:7400 --set b_address=10.77.0.2:7400 "
              "--set a_transport=udp --set b_transport=udp 2>c.err");
  await_line("b.err", "key");

  Job a(directory, command("a", "right.yaml"));
  const Job writer(directory, R"(exec >pipe; head -n 20000 in.txt
                                 until [[ -e go-on ]]; do sleep 0.01; done; tail -n +20001 in.txt)");
  EXPECT_TRUE(eventually([&] { return !read("out.txt").empty(); }));
  await_wrong_packets();
  write("go-on", "");
  expect_exact_copy(a, b);
}

TEST_P(MixedRelay, BothNodesRefuseAnotherTopology) {
  plug_both();
  must("sed 's/at-most-once/at-least-once/' relay.yaml >other.yaml");
  Job a(directory, command("a"));
  Job b(directory, command("b", "other.yaml"));
  EXPECT_EQ(a.wait(), 1);
  EXPECT_EQ(b.wait(), 1);
  for (const char* log : {"a.err", "b.err"})
    EXPECT_THAT(read(log), HasSubstr("different topology"));
  EXPECT_EQ(read("out.txt"), "");
}

TEST_P(MixedRelay, DiagnosesAPathThatDropsLargePackets) {
  plug_both();
  add_rule("meta length > 1300 drop");
  Job a(directory, command("a"));
  const Job b(directory, command("b"));
  EXPECT_EQ(a.wait(), 1);
  EXPECT_THAT(read("a.err"), ::testing::ContainsRegex("MTU|mtu"));
}

TEST_P(MixedRelay, SendsJumboPacketsWhole) {
  plug_both({.mtu_bytes = 9000});
  must(R"(sed '/^  [ab]:$/a\    mtu: 9000' relay.yaml >jumbo.yaml)");
  add_rule("ip length > 8000 ip frag-off 0x4000 counter");  // Don't-fragment, and no fragment.
  relay("jumbo.yaml");
  EXPECT_GT(counted_packets(), 1000);
}

// Over veth a train would reach a DPDK node as one packet, too large for it.
TEST_P(MixedRelay, ANodeNeedNotKnowTheTransportOfAnother) {
  plug_both();
  must("seq 1000000 1500000 >in.txt");  // Lines of one length make packets of one size.
  add_rule("meta length > 1500 counter");
  const std::string wrongly_udp = driver_of("b") == "udp" ? "a" : "b";
  const std::string misled = driver_of("b") == "udp" ? "b" : "a";
  const auto command_of = [&](const std::string& node) {
    if (node != misled) return command(node);
    return fmt::format("{0} --set {1}_transport=udp --set {1}_device=", command(node), wrongly_udp);
  };
  Job a(directory, command_of("a"));
  Job b(directory, command_of("b"));
  expect_exact_copy(a, b);
  EXPECT_EQ(counted_packets(), 0);
}

TEST_P(MixedRelay, CrossesAGateway) {
  b_ip = "10.77.1.2";
  plug_node("a");
  plug_node("b", {.bridge = "br1"});
  plug("router", {.address = "10.77.0.254/24"});
  plug("router", {.interface = "eth1", .address = "10.77.1.254/24", .bridge = "br1"});
  must("on-router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'");
  for (const auto& [node, gateway] : {std::pair("a", "10.77.0.254"), {"b", "10.77.1.254"}}) {
    must(driver_of(node) == "udp"
             ? fmt::format("on-{} ip route add default via {}", node, gateway)
             : fmt::format(R"(sed -i '/^  {}:$/a\    gateway: {}' relay.yaml)", node, gateway));
  }
  lose(1);
  relay();
  EXPECT_GT(counted_packets(), 0);
}

INSTANTIATE_TEST_SUITE_P(Pairings, MixedRelay,
                         ::testing::Values(Pairing{"af_packet", "udp"},
                                           Pairing{"udp", "af_packet"}),
                         ::testing::PrintToStringParamName());

class KernelRelay : public MixedRelay {
 protected:
  void expect_failure_of_a(const std::string& message) {
    EXPECT_NE(run(command("a")).status, 0);
    EXPECT_THAT(read("a.err"), HasSubstr("relay.yaml:7: "));
    EXPECT_THAT(read("a.err"), HasSubstr(message));
  }

  static constexpr auto kOnLoopback =
      "millrace run relay.yaml --set input=in.txt --set output=out.txt "
      "--set a_address=127.0.0.1:7400 --set b_address=127.0.0.1:7700 "
      "--set a_transport=udp --set b_transport=udp --report report.json";
};

TEST_P(KernelRelay, SendsTrainsToAnotherKernel) {
  plug_both();
  add_rule("meta length > 1500 counter");
  relay();
  EXPECT_GT(counted_packets(), 0);
}

TEST_P(KernelRelay, NeedsNeitherRootNorDpdk) {
  add_host("a");
  must(fmt::format("on-a setpriv --reuid 65534 --regid 65534 --clear-groups {}; cmp in.txt out.txt",
                   kOnLoopback));
  must(R"(grep -q '"dpdk_memory_bytes": *0' report.json)");
}

TEST_P(KernelRelay, WorksWhereIoUringIsDenied) {
  add_host("a");
  const Result result = run(fmt::format("on-a {} && cmp in.txt out.txt", kOnLoopback),
                            [] { net::deny(SYS_io_uring_setup, EPERM); });
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("UDP sockets are polled with plain calls"));
}

TEST_P(KernelRelay, TakesAFeedFromADpdkPort) {
  plug_both();
  plug("a", {.interface = "eth1", .bridge = "br1"});
  plug("c", {.address = "10.77.1.3/24", .bridge = "br1"});
  must(R"(sed \
    -e '/^  a:$/a\    ports: {wire: {device: "net_af_packet0,iface=eth1", address: 10.77.1.1}}' \
    -e 's/type: lines/type: udp\n    via: wire\n    end_when_idle: 10ms/' \
    -e 's/path: ${input}/address: ${input}/' relay.yaml >feed.yaml
    echo news >in.txt)");
  input = "7701";
  Job a(directory, command("a", "feed.yaml"));
  Job b(directory, command("b", "feed.yaml"));
  await_line("a.err", "listens on");
  must("on-c bash -c 'printf news >/dev/udp/10.77.1.1/7701'");
  expect_exact_copy(a, b);
}

TEST_P(KernelRelay, AKilledNodeCanHaveItsPortAtOnce) {
  plug_both();
  Job killed(directory, command("a"));
  await_line("a.err", "waiting for node");
  killed.signal(SIGKILL);
  killed.wait();
  relay();
}

TEST_P(KernelRelay, ExplainsAnAddressThatIsNotThisHosts) {
  plug("a", {.address = "10.77.0.9/24"});
  expect_failure_of_a("no interface of this host has the address 10.77.0.1");
}

TEST_P(KernelRelay, ExplainsAnInterfaceWithASmallMtuAndTheRemedyWorks) {
  plug_both({.mtu_bytes = 1400});
  expect_failure_of_a("write `mtu: 1400` for this node");
  must(R"(sed -i '/^  a:$/a\    mtu: 1400' relay.yaml)");
  relay();
}

TEST_P(KernelRelay, WarnsOfAMissingRouteAndWaitsForIt) {
  plug_both();
  must("on-a ip route delete 10.77.0.0/24");
  Job a(directory, command("a"));
  Job b(directory, command("b"));
  await_line("a.err", "the kernel refuses packets for 10.77.0.2");
  must("on-a ip route add 10.77.0.0/24 dev eth0");
  expect_exact_copy(a, b);
}

INSTANTIATE_TEST_SUITE_P(Pairings, KernelRelay, ::testing::Values(Pairing{"udp", "udp"}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace millrace::testing
