#include "tests/end_to_end/namespaces.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include <thread>

namespace millrace::testing {
namespace {

namespace fs = std::filesystem;

/// Closed, if this process may not make one.
net::FileDescriptor new_namespace() {
  int fd = -1;
  std::thread([&fd] {
    if (unshare(CLONE_NEWNET) == 0) fd = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
  }).join();
  return net::FileDescriptor(fd);
}

}  // namespace

void Namespaces::SetUp() {
  if (!new_namespace().is_open()) GTEST_SKIP() << "a network namespace needs root";
  add_host("switch");
}

void Namespaces::add_host(const std::string& host) {
  const int fd = namespaces_.emplace_back(new_namespace()).get();
  fs::create_symlink(fmt::format("/proc/{}/fd/{}", getpid(), fd), directory / (host + ".net"));
  // With a /sys of its own, a command sees this host's interfaces there too.
  write("on-" + host, fmt::format(R"(#!/bin/sh
exec nsenter --net="${{0%/*}}/{}.net" unshare --mount \
  sh -c 'mount -t sysfs sysfs /sys && exec "$@"' sh "$@"
)",
                                  host));
  fs::permissions(directory / ("on-" + host), fs::perms::owner_exec, fs::perm_options::add);
  // Without IPv6, a host sends nothing of its own accord.
  must(fmt::format(R"(on-{} sh -ec '
    ip link set lo up
    [ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6')",
                   host));
}

void Namespaces::plug(const std::string& host, const Cable& cable) {
  if (!fs::exists(directory / ("on-" + host))) add_host(host);
  must(fmt::format("host={} interface={} address={} mtu={} bridge={}", host, cable.interface,
                   cable.address, cable.mtu_bytes, cable.bridge) +
       R"(
    port=$host-$interface
    on-switch test -e /sys/class/net/$bridge || on-switch ip link add $bridge up type bridge
    on-switch ip link add $port up mtu $mtu master $bridge type veth \
      peer name $interface mtu $mtu netns ./$host.net
    on-$host ip link set $interface up
    [[ -z $address ]] || on-$host ip address add $address dev $interface
    until [[ $(on-switch bridge link show dev $port) == *forwarding* &&
      $(on-$host ip link show $interface) == *'state UP'* ]]; do sleep 0.01; done)");
}

// A chain that is older than the first bridge may see no packet.
void Namespaces::add_rule(const std::string& rule) {
  must(fmt::format(R"(on-switch nft 'add table bridge wire
    add chain bridge wire forward {{ type filter hook forward priority 0; }}
    add rule bridge wire forward {}')",
                   rule));
}

void Namespaces::lose(unsigned percent) {
  add_rule(fmt::format("numgen random mod 100 < {} counter drop", percent));
}

uint64_t Namespaces::counted_packets() {
  return std::stoull(must(R"(on-switch nft list ruleset |
    awk '{for (i = 1; i < NF; i++) if ($i == "packets") sum += $(i + 1)} END {print sum + 0}')"));
}

}  // namespace millrace::testing
