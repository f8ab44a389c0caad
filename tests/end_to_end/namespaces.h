// A network of a test's own: hosts in network namespaces, cabled by veth to a bridge that can lose
// packets. Only this process and its jobs hold the namespaces, so none outlives the test.
#pragma once

#include <deque>

#include "net/file_descriptor.h"
#include "tests/end_to_end/sandbox.h"

namespace millrace::testing {

struct Cable {
  std::string interface = "eth0";
  /// For the host's kernel, such as "10.77.0.1/24". Leave it empty for a DPDK device.
  std::string address{};
  unsigned mtu_bytes = 1500;
  /// Cables to different bridges are on different Ethernet segments.
  std::string bridge = "br0";
};

/// Skips the test unless it may make namespaces. Scripts run a command on a host as
/// `on-HOST COMMAND...`, which keeps the process id. The bridges are on the host "switch".
class Namespaces : public Sandbox {
 protected:
  void SetUp() override;

  /// A host with only loopback.
  void add_host(const std::string& host);
  /// Adds the host if it is new. The cable's other end is the switch's interface HOST-INTERFACE.
  void plug(const std::string& host, const Cable& cable = {});

  /// Adds an nftables rule, such as "meta length > 99 counter drop", for all that the bridges
  /// forward. Plug the hosts in first.
  void add_rule(const std::string& rule);
  /// Drops that share of all packets, at random, and counts them.
  void lose(unsigned percent);
  /// The sum of the rules' counters.
  uint64_t counted_packets();

 private:
  std::deque<net::FileDescriptor> namespaces_;
};

}  // namespace millrace::testing
