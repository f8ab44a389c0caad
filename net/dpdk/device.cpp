#include "net/dpdk/device.h"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include <algorithm>
#include <array>

#include "net/dpdk/eal.h"
#include "net/dpdk/probe.h"

namespace millrace::net::dpdk {
namespace {

constexpr uint64_t kSendChecksums = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
constexpr uint64_t kReceiveChecksums = RTE_ETH_RX_OFFLOAD_CHECKSUM;

std::string_view remedy_for(const std::string& name) {
  if (is_pci_address(name)) {
    return "bind it with `dpdk-devbind.py -b vfio-pci ADDRESS`, install its DPDK driver, and let "
           "this user open /dev/vfio and lock memory (`ulimit -l unlimited`)";
  }
  if (is_memif(name)) {
    return "check that this node is not already running, and that librte-net-memif is installed";
  }
  if (name.starts_with("net_af_")) {
    return "check that the interface exists and is up, and run as root or with CAP_NET_RAW "
           "(af_xdp also needs CAP_NET_ADMIN, CAP_BPF and CAP_IPC_LOCK)";
  }
  return "write a PCI address such as 0000:81:00.0, or a virtual device such as "
         "net_af_packet0,iface=eth1 whose DPDK driver is installed";
}

/// Without its arguments, which may hold a secret.
std::string short_name(const std::string& name) { return name.substr(0, name.find(',')); }

uint16_t find_port(const std::string& name) {
  uint16_t port = RTE_MAX_ETHPORTS;
  if (is_pci_address(name)) {
    port = rte_eth_find_next(0);  // The EAL was allowed no other.
  } else if (probe_virtual_device(name)) {
    rte_eth_dev_get_port_by_name(short_name(name).c_str(), &port);
  }
  if (rte_eth_dev_is_valid_port(port) == 0) {
    fail(fmt::format("DPDK cannot open device '{}'", short_name(name)), remedy_for(name));
  }
  return port;
}

void check(int result, std::string_view step, const std::string& name) {
  if (result >= 0) return;
  fail(fmt::format("DPDK cannot {} device '{}': {}", step, short_name(name), rte_strerror(-result)),
       remedy_for(name));
}

}  // namespace

bool is_pci_address(const std::string& device) {
  const std::string name = short_name(device);
  return name.find(':') != std::string::npos && name.find('.') != std::string::npos &&
         name.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos;
}

bool is_memif(const std::string& device) { return device.starts_with("net_memif"); }

Device::Device(const std::string& name, rte_mempool& receive_pool) : port_(find_port(name)) {
  configure(name, receive_pool);
  rte_ether_addr address{};
  check(rte_eth_macaddr_get(port_, &address), "read the address of", name);
  std::ranges::copy(address.addr_bytes, mac_.begin());
  if (is_memif(name)) {
    checksums_ = Checksums::ipv4_only;
  } else {
    check(restart(), "start", name);
  }
}

Device::~Device() {
  if (started_) rte_eth_dev_stop(port_);
  rte_eth_dev_close(port_);
}

void Device::configure(const std::string& name, rte_mempool& receive_pool) {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(port_, &info), "query", name);

  // No FAST_FREE: it promises one pool and one reference, and we keep a second until the ack.
  rte_eth_conf config{};
  config.rxmode.mtu = RTE_ETHER_MTU;
  config.rxmode.offloads = info.rx_offload_capa & kReceiveChecksums;
  if ((info.tx_offload_capa & kSendChecksums) == kSendChecksums) {
    config.txmode.offloads = kSendChecksums;
    checksums_ = Checksums::offloaded;
  }
  check(rte_eth_dev_configure(port_, 1, 1, &config), "configure", name);

  uint16_t receive_slots = kMaxDescriptors;
  uint16_t send_slots = kMaxDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(port_, &receive_slots, &send_slots), "size", name);
  check(std::max(receive_slots, send_slots) > kMaxDescriptors ? -ERANGE : 0, "size", name);
  const auto socket = static_cast<unsigned>(SOCKET_ID_ANY);
  check(rte_eth_rx_queue_setup(port_, 0, receive_slots, socket, nullptr, &receive_pool),
        "make a receive queue on", name);
  check(rte_eth_tx_queue_setup(port_, 0, send_slots, socket, nullptr), "make a send queue on",
        name);
}

int Device::restart() {
  if (started_) rte_eth_dev_stop(port_);
  const int result = rte_eth_dev_start(port_);
  started_ = result == 0;
  return result;
}

bool Device::is_up() const {
  rte_eth_link link{};
  return started_ && rte_eth_link_get_nowait(port_, &link) == 0 &&
         link.link_status == RTE_ETH_LINK_UP;
}

std::span<rte_mbuf*> Device::receive(std::span<rte_mbuf*, kBurstPackets> burst, Instant now) {
  if (!started_) return {};
  const uint16_t count = rte_eth_rx_burst(port_, 0, burst.data(), kBurstPackets);
  if (count > 0) last_arrival_ = now;
  return burst.first(count);
}

void Device::transmit() {
  while (started_ && !backlog_.empty()) {
    std::array<rte_mbuf*, kBurstPackets> burst;
    uint16_t count = 0;
    while (count < kBurstPackets && !backlog_.empty()) burst[count++] = backlog_.pop();
    const uint16_t accepted = rte_eth_tx_burst(port_, 0, burst.data(), count);
    if (accepted > 0) stuck_since_ = kNever;
    if (accepted < count) {
      while (count > accepted) backlog_.push_front(burst[--count]);
      return;
    }
  }
}

size_t Device::drop_backlog_if_stuck(Instant now, Duration limit) {
  if (backlog_.empty()) return 0;
  stuck_since_ = std::min(stuck_since_, now);
  if (now - stuck_since_ < limit) return 0;
  stuck_since_ = kNever;
  return backlog_.clear();
}

}  // namespace millrace::net::dpdk
