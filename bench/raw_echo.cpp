// The floor of the round-trip benchmark: a spinning echo on DPDK's memif, with no protocol at all.
#include <fmt/core.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <stdexcept>

#include "bench/echo_schedule.h"
#include "tests/engine/runtime/shared.h"
#include "tests/net/node_process.h"

namespace millrace::bench {
namespace {

constexpr uint16_t kPort = 0;
constexpr uint16_t kBurst = 32;
constexpr uint16_t kDescriptors = 1024;

void require(bool is_well, const char* step) {
  if (!is_well) throw std::runtime_error(fmt::format("the raw echo cannot {}", step));
}

rte_mempool* open_port(unsigned cpu, const std::string& device) {
  std::vector<std::string> arguments = {"raw_echo",        "--no-pci",
                                        "--no-huge",       "--no-shconf",
                                        "-m128",           "--log-level=error",
                                        "--no-telemetry",  "--single-file-segments",
                                        "--iova-mode=va",  fmt::format("--lcores=0@{}", cpu),
                                        "--vdev=" + device};
  std::vector<char*> argv;
  argv.reserve(arguments.size());
  for (std::string& argument : arguments) argv.push_back(argument.data());
  require(rte_eal_init(static_cast<int>(argv.size()), argv.data()) >= 0, "start DPDK");
  rte_mempool* const pool =
      rte_pktmbuf_pool_create("raw", 4095, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
  const rte_eth_conf defaults{};
  require(pool != nullptr && rte_eth_dev_configure(kPort, 1, 1, &defaults) == 0 &&
              rte_eth_rx_queue_setup(kPort, 0, kDescriptors, 0, nullptr, pool) == 0 &&
              rte_eth_tx_queue_setup(kPort, 0, kDescriptors, 0, nullptr) == 0 &&
              rte_eth_dev_start(kPort) == 0,
          "start its port");
  return pool;
}

[[noreturn]] void echo() {
  for (std::array<rte_mbuf*, kBurst> burst{};;) {
    const uint16_t count = rte_eth_rx_burst(kPort, 0, burst.data(), kBurst);
    for (uint16_t sent = 0; sent < count;) {
      sent += rte_eth_tx_burst(kPort, 0, &burst.at(sent), count - sent);
    }
  }
}

void send_if_due(EchoSchedule& schedule, rte_mempool* pool, std::string& message) {
  const std::optional<uint64_t> number = schedule.due(Clock::now());
  rte_mbuf* mbuf = number ? rte_pktmbuf_alloc(pool) : nullptr;
  if (!number || mbuf == nullptr) return;
  store(reinterpret_cast<std::byte*>(message.data()), *number);
  std::memcpy(rte_pktmbuf_append(mbuf, message.size()), message.data(), message.size());
  rte_eth_tx_burst(kPort, 0, &mbuf, 1) == 1 ? schedule.on_sent() : rte_pktmbuf_free(mbuf);
}

void send_and_time(EchoSchedule& schedule, rte_mempool* pool) {
  std::string message(schedule.message_bytes, 'x');
  for (std::array<rte_mbuf*, kBurst> burst{}; !schedule.all_echoed();) {
    send_if_due(schedule, pool, message);
    const uint16_t count = rte_eth_rx_burst(kPort, 0, burst.data(), kBurst);
    for (rte_mbuf* const mbuf : std::span(burst).first(count)) {
      schedule.on_echo({static_cast<std::byte*>(mbuf->buf_addr) + mbuf->data_off, mbuf->data_len});
      rte_pktmbuf_free(mbuf);
    }
  }
}

}  // namespace

void run_raw_echo(EchoSchedule& schedule, bool zero_copy) {
  const std::vector<unsigned> cpus = net::allowed_cpus();
  const std::string memif = fmt::format("net_memif0,socket=raw-echo-{}-{}", getpid(),
                                        Clock::now().time_since_epoch().count());
  const testing::Shared<std::atomic<bool>> listening;
  const net::NodeProcess server([&]() -> int {
    open_port(cpus.back(), memif + ",role=server");
    *listening = true;
    echo();
  });
  net::NodeProcess client([&] {
    while (!*listening) usleep(1000);
    send_and_time(schedule, open_port(cpus.front(), memif + (zero_copy ? ",zero-copy=yes" : "")));
    return 0;
  });
  client.wait();
}

}  // namespace millrace::bench
