#include "net/dpdk/device.h"

#include <fmt/core.h>

#include <algorithm>

#include "net/dpdk/probe.h"
#include "net/dpdk/steering.h"

namespace millrace::net::dpdk {
namespace {

constexpr uint64_t kSendChecksums = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM;

/// To fill in checksums, a later tap driver cuts the headers off a packet that may be sent again.
bool spoils_sent_packets(const rte_eth_dev_info& info) {
  return RTE_VER_YEAR > 22 && std::string_view(info.driver_name) == "net_tap";
}

/// Their drivers claim the standard MTU, and carry whatever fits their slots.
bool is_sized_by_arguments(Driver driver) {
  return driver == Driver::memif || driver == Driver::af_packet;
}

}  // namespace

Device::Device(DevicePlan plan, rte_mempool& receive_pool) : plan_(std::move(plan)) {
  const Driver driver = plan_.name.driver();
  if (plan_.interface_index != 0) interface_.emplace(plan_.interface_index);
  const auto sockets = [&] {
    return interface_ ? interface_->packet_sockets() : std::vector<int>();
  };
  const std::vector<int> others = sockets();
  port_ = probe(plan_.name);
  packet_sockets_ = sockets();
  std::erase_if(packet_sockets_, [&](int each) { return std::ranges::count(others, each) > 0; });

  if (plan_.is_zero_copy()) {
    ledger_ = std::make_unique<ZeroCopyLedger>(receive_pool, plan_.memif_slots());
  }
  configure(ledger_ ? ledger_->pool() : receive_pool);
  rte_ether_addr address{};
  check(rte_eth_macaddr_get(port_, &address), "read the address of");
  std::ranges::copy(address.addr_bytes, mac_.begin());
  if (driver != Driver::memif) check(restart(), "start");
}

Device::~Device() {
  if (started_) rte_eth_dev_stop(port_);
  rte_eth_dev_close(port_);
}

void Device::check(int result, std::string_view step) const {
  if (result < 0) fail_to(step, plan_.name, -result);
}

// No FAST_FREE: it promises one pool for all of a queue's packets.
rte_eth_conf Device::configuration(const rte_eth_dev_info& info) const {
  rte_eth_conf config{};
  if (!is_sized_by_arguments(plan_.name.driver())) {
    const uint32_t most_bytes = std::min<uint32_t>(
        info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
    if (plan_.mtu_bytes > most_bytes) {
      plan_.name.refuse(fmt::format("cannot carry an MTU of {}", plan_.mtu_bytes),
                        fmt::format("set `mtu` to {} or less", most_bytes));
    }
    config.rxmode.mtu = std::max(plan_.mtu_bytes, std::min(kStandardMtuBytes, most_bytes));
  }
  config.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_CHECKSUM;
  if (offloads_checksums_) config.txmode.offloads = kSendChecksums;
  if (queues_ > 1 && can_steer_by_rss(info)) {
    config.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    config.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_UDP;
  }
  return config;
}

void Device::configure(rte_mempool& receive_pool) {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(port_, &info), "query");
  queues_ = std::min({plan_.queues, info.max_rx_queues, info.max_tx_queues});
  offloads_checksums_ =
      (info.tx_offload_capa & kSendChecksums) == kSendChecksums && !spoils_sent_packets(info);
  const rte_eth_conf config = configuration(info);
  check(rte_eth_dev_configure(port_, queues_, queues_, &config), "configure");

  uint16_t receive_slots = kReceiveDescriptors;
  uint16_t send_slots = kSendDescriptors;
  check(rte_eth_dev_adjust_nb_rx_tx_desc(port_, &receive_slots, &send_slots), "size");
  check(receive_slots > kReceiveDescriptors || send_slots > kSendDescriptors ? -ERANGE : 0, "size");
  const auto socket = static_cast<unsigned>(receive_pool.socket_id);
  for (uint16_t queue = 0; queue < queues_; ++queue) {
    check(rte_eth_rx_queue_setup(port_, queue, receive_slots, socket, nullptr, &receive_pool),
          "make a receive queue on");
    check(rte_eth_tx_queue_setup(port_, queue, send_slots, socket, nullptr),
          "make a send queue on");
  }
}

int Device::restart() {
  if (started_) rte_eth_dev_stop(port_);
  if (ledger_) ledger_->settle();
  const int result = rte_eth_dev_start(port_);
  started_ = result == 0;
  return result;
}

bool Device::is_up() const {
  rte_eth_link link{};
  return started_ && rte_eth_link_get_nowait(port_, &link) == 0 &&
         link.link_status == RTE_ETH_LINK_UP;
}

// These may acknowledge frames, which must be free to use again by then.
void Device::on_zero_copy_arrivals(std::span<rte_mbuf*> packets) {
  ledger_->on_received(packets);
  if (ledger_->unread_packets() >= kBurstPackets / 2) ledger_->send(port_, {});
}

void Device::admit(std::span<const MacAddress> groups) {
  if (interface_) return interface_->admit(groups);
  std::vector<rte_ether_addr> addresses(groups.size());
  for (size_t index = 0; index < groups.size(); ++index) {
    std::ranges::copy(groups[index], addresses[index].addr_bytes);
  }
  const auto count = static_cast<uint32_t>(addresses.size());
  // A device that can do none of these has no filter.
  if (rte_eth_dev_set_mc_addr_list(port_, addresses.data(), count) != 0 &&
      rte_eth_allmulticast_enable(port_) != 0) {
    rte_eth_promiscuous_enable(port_);
  }
}

uint64_t Device::count_missed() {
  for (const int socket : packet_sockets_) socket_drops_ += KernelInterface::take_drops(socket);
  rte_eth_stats stats{};
  // A memif makes its sender wait.
  if (plan_.name.driver() != Driver::memif) rte_eth_stats_get(port_, &stats);
  return socket_drops_ + stats.imissed;
}

}  // namespace millrace::net::dpdk
