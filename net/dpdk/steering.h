// Makes a device put each core's datagrams in that core's queue.
#pragma once

#include <rte_ethdev.h>
#include <rte_flow.h>

#include <memory>

#include "net/ip.h"

namespace millrace::net::dpdk {

struct FlowRemover {
  uint16_t port = 0;
  void operator()(rte_flow* flow) const;
};
using FlowRule = std::unique_ptr<rte_flow, FlowRemover>;

/// Null if the device takes no such rule.
FlowRule steer_by_flow(uint16_t port, uint16_t vlan, UdpAddress to, uint16_t queue);

bool can_steer_by_rss(const rte_eth_dev_info& info);
/// Sends the UDP port of core N, which is `first`'s plus N, to the queue N modulo `queues`. False
/// if the device refuses.
bool steer_by_rss(uint16_t port, UdpAddress first, size_t cores, size_t queues);

}  // namespace millrace::net::dpdk
