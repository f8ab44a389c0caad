// examples/relay.yaml, from the host a to the host b.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/end_to_end/namespaces.h"

namespace millrace::testing {

/// What carries a node's packets: "udp", or the name of a DPDK driver.
struct Pairing {
  std::string a;
  std::string b;

  friend std::ostream& operator<<(std::ostream& out, const Pairing& pairing) {
    return out << pairing.a << "_to_" << pairing.b;
  }
};

inline auto every_pairing() {
  return ::testing::Values(Pairing{"af_packet", "af_packet"}, Pairing{"af_xdp", "af_xdp"},
                           Pairing{"af_packet", "udp"}, Pairing{"udp", "af_packet"},
                           Pairing{"udp", "af_xdp"}, Pairing{"udp", "udp"});
}

class Relay : public Namespaces, public ::testing::WithParamInterface<Pairing> {
 protected:
  /// Only a node on the kernel's transport gives its address to the kernel.
  void plug_node(const std::string& node, Cable cable = {}) {
    if (driver_of(node) == "udp") cable.address = (node == "a" ? a_ip : b_ip) + "/24";
    plug(node, cable);
  }

  void plug_both(const Cable& cable = {}) {
    plug_node("a", cable);
    plug_node("b", cable);
  }

  /// Writes in.txt: that many times 4.4 MB of text on each side of a line of 3 MB.
  void make_input(unsigned copies) {
    make_text();
    must(fmt::format(R"(text() {{ for _ in $(seq {}); do cat kjv.txt; done; }}
      {{ text; head -c 3000000 kjv.txt | tr '\n' ' '; echo; text; }} >in.txt)",
                     copies));
  }

  /// The node logs to NODE.err, and reports to NODE.json.
  std::string command(const std::string& node, const std::string& file = "relay.yaml") const {
    return fmt::format(
        "exec on-{0} millrace run {1} --node {0} --report {0}.json --set input={2} "
        "--set output=out.txt {3} {4} 2>{0}.err",
        node, file, input, options_of("a", a_ip), options_of("b", b_ip));
  }

  void expect_exact_copy(Job& a, Job& b) {
    // A gigabyte may take longer than Job::wait() does.
    for (int round = 0; round < 3; ++round) eventually([&] { return !is_running(b.pid()); });
    EXPECT_EQ(b.wait(), 0) << read("b.err");
    EXPECT_EQ(a.wait(), 0) << read("a.err");
    must("cmp in.txt out.txt");
  }

  void relay(const std::string& file = "relay.yaml") {
    Job a(directory, command("a", file));
    Job b(directory, command("b", file));
    expect_exact_copy(a, b);
  }

  void relay_through_loss(unsigned copies) {
    make_input(copies);
    plug_both();
    lose(5);
    relay();
    // For each copy there are over 3,000 packets, even with a kernel's trains counted as one.
    EXPECT_GT(counted_packets(), 100 * copies);
  }

  static const std::string& driver_of(const std::string& node) {
    return node == "a" ? GetParam().a : GetParam().b;
  }

  std::string a_ip = "10.77.0.1";
  std::string b_ip = "10.77.0.2";
  std::string input = "in.txt";

 private:
  static std::string options_of(const std::string& node, const std::string& ip) {
    const std::string way = driver_of(node) == "udp"
                                ? "transport=udp"
                                : fmt::format("device=net_{}0,iface=eth0", driver_of(node));
    return fmt::format("--set {0}_address={1}:7400 --set {0}_{2}", node, ip, way);
  }
};

}  // namespace millrace::testing
