// The floors of the round-trip benchmark: a bare ring, a DPDK port and a UDP socket.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <stdexcept>

#include "bench/echo.h"
#include "net/file_descriptor.h"
#include "tests/engine/runtime/shared.h"
#include "tests/net/node_process.h"

namespace millrace::bench {
namespace {

void require(bool is_well, const char* step) {
  if (!is_well) throw std::runtime_error(fmt::format("the raw echo cannot {}", step));
}

/// From one thread to one other. A message lies in its slot, behind the number that publishes it,
/// so neither side reads an index of the other's. The schedule keeps it from filling.
class BareRing {
 public:
  static constexpr size_t kSlots = 2 * EchoSchedule::kMostUnanswered;
  static constexpr size_t kMostSlotBytes = 2 * kKiB;

  std::byte* slot(uint64_t position, size_t message_bytes) {
    return &slots_[position % kSlots * round_up(kHeaderBytes + message_bytes, kCacheLineBytes)];
  }
  static std::atomic_ref<uint64_t> number_in(std::byte* slot) {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(slot));
  }
  static std::byte* message_in(std::byte* slot) { return slot + kHeaderBytes; }

 private:
  static constexpr size_t kHeaderBytes = sizeof(uint64_t);

  alignas(2 * kCacheLineBytes) std::array<std::byte, kSlots * kMostSlotBytes> slots_{};
};

// Each port has `send(write)`, `receive(read)` and `echo()`, none of which waits.

class RingPort {
 public:
  RingPort(BareRing& out, BareRing& in, size_t bytes) : out_(out), in_(in), bytes_(bytes) {}

  void send(const auto& write) {
    std::byte* const slot = out_.slot(sent_, bytes_);
    write(BareRing::message_in(slot));
    BareRing::number_in(slot).store(++sent_, std::memory_order_release);
  }
  void receive(const auto& read) {
    std::byte* const slot = in_.slot(received_, bytes_);
    if (BareRing::number_in(slot).load(std::memory_order_acquire) != received_ + 1) return;
    ++received_;
    read(Bytes(BareRing::message_in(slot), bytes_));
  }
  void echo() {
    receive([this](Bytes message) {
      send([&](std::byte* to) { std::memcpy(to, message.data(), message.size()); });
    });
  }

 private:
  BareRing& out_;
  BareRing& in_;
  size_t bytes_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

class SocketPort {
 public:
  SocketPort(size_t end, size_t bytes) : bytes_(bytes) {
    const sockaddr_in own = address_of(end);
    const sockaddr_in other = address_of(1 - end);
    require(
        bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), sizeof(own)) == 0 &&
            connect(socket_.get(), reinterpret_cast<const sockaddr*>(&other), sizeof(other)) == 0,
        "open its socket");
  }

  void send(const auto& write) {
    write(buffer_.data());
    transmit(bytes_);
  }
  void receive(const auto& read) {
    const ssize_t size = recv(socket_.get(), buffer_.data(), buffer_.size(), 0);
    if (size > 0) read(Bytes(buffer_).first(static_cast<size_t>(size)));
  }
  void echo() {
    receive([this](Bytes message) { transmit(message.size()); });
  }

 private:
  static sockaddr_in address_of(size_t end) {
    return {.sin_family = AF_INET,
            .sin_port = htons(kUdpPort),
            .sin_addr = {inet_addr(kAddresses.at(end))},
            .sin_zero = {}};
  }
  void transmit(size_t size) {
    require(::send(socket_.get(), buffer_.data(), size, 0) > 0, "send");
  }

  net::FileDescriptor socket_{socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0)};
  size_t bytes_;
  std::array<std::byte, 2 * kKiB> buffer_{};
};

/// Over veth a message needs an Ethernet header, and over memif none.
class DpdkPort {
 public:
  DpdkPort(unsigned cpu, const std::string& device, bool is_ethernet, size_t bytes)
      : header_bytes_(is_ethernet ? sizeof(rte_ether_hdr) : 0),
        packet_bytes_(static_cast<uint16_t>(header_bytes_ + bytes)) {
    start_dpdk(cpu, device);
    pool_ = rte_pktmbuf_pool_create("raw", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    const rte_eth_conf defaults{};
    require(pool_ != nullptr && rte_eth_dev_configure(kPort, 1, 1, &defaults) == 0 &&
                rte_eth_rx_queue_setup(kPort, 0, kDescriptors, 0, nullptr, pool_) == 0 &&
                rte_eth_tx_queue_setup(kPort, 0, kDescriptors, 0, nullptr) == 0 &&
                rte_eth_dev_start(kPort) == 0,
            "start its port");
    for (rte_eth_link link{};
         device.find("role=client") != std::string::npos && !link.link_status;) {
      require(rte_eth_link_get_nowait(kPort, &link) == 0, "read its link");
    }
  }
  DpdkPort(const DpdkPort&) = delete;
  DpdkPort& operator=(const DpdkPort&) = delete;
  // An XDP program would outlast the process, and slow the next side down.
  ~DpdkPort() {
    if (header_bytes_ == 0) return;
    rte_eth_dev_stop(kPort);
    rte_eth_dev_close(kPort);
  }

  void send(const auto& write) {
    rte_mbuf* mbuf = rte_pktmbuf_alloc(pool_);
    require(mbuf != nullptr, "get a buffer");
    auto* const packet = reinterpret_cast<std::byte*>(rte_pktmbuf_append(mbuf, packet_bytes_));
    if (header_bytes_ != 0) store(packet, kHeader);
    write(packet + header_bytes_);
    transmit({&mbuf, 1});
  }
  void receive(const auto& read) {
    for (rte_mbuf* const mbuf : take_burst()) {
      const Bytes packet(static_cast<std::byte*>(mbuf->buf_addr) + mbuf->data_off, mbuf->data_len);
      // The kernel may have a word of its own to say, in ARP.
      if (packet.size() == packet_bytes_) read(packet.subspan(header_bytes_));
      rte_pktmbuf_free(mbuf);
    }
  }
  void echo() { transmit(take_burst()); }

 private:
  static constexpr uint16_t kPort = 0;
  static constexpr uint16_t kDescriptors = 1024;
  /// Its type is one of those for experiments, in which the kernel takes no interest.
  static constexpr rte_ether_hdr kHeader = {{{2, 0, 0, 0, 0, 2}}, {{2, 0, 0, 0, 0, 1}}, 0xb588};

  static void start_dpdk(unsigned cpu, const std::string& device) {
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
  }

  std::span<rte_mbuf*> take_burst() {
    return std::span(burst_).first(rte_eth_rx_burst(kPort, 0, burst_.data(), kBurst));
  }
  static void transmit(std::span<rte_mbuf*> packets) {
    while (!packets.empty()) {
      const auto count = static_cast<uint16_t>(packets.size());
      packets = packets.subspan(rte_eth_tx_burst(kPort, 0, packets.data(), count));
    }
  }

  static constexpr uint16_t kBurst = 32;

  size_t header_bytes_;
  uint16_t packet_bytes_;
  rte_mempool* pool_ = nullptr;
  std::array<rte_mbuf*, kBurst> burst_{};
};

void send_and_time(auto& port, EchoSchedule& schedule) {
  for (Instant now = Clock::now(); !schedule.is_over(now); now = Clock::now()) {
    if (schedule.is_due(now)) port.send([&](std::byte* to) { schedule.send_into(to); });
    port.receive([&](Bytes message) { schedule.on_echo(message); });
  }
}

enum class Stage : uint8_t { starting, echoing, over, closed };

/// `open(end)` makes that end's port. The echoer's opens first, and is the first to fall still.
void run_on(const Path& path, EchoSchedule& schedule, const auto& open) {
  const testing::Shared<std::atomic<Stage>> stage;
  const auto await = [&](Stage wanted) {
    while (*stage != wanted) __builtin_ia32_pause();
  };
  run_ends(path, [&](size_t end) {
    if (end == kSender) await(Stage::echoing);
    auto port = open(end);
    net::pin_to(path.cpus.at(end));
    if (end == kSender) {
      send_and_time(port, schedule);
      *stage = Stage::over;
      return await(Stage::closed);
    }
    for (*stage = Stage::echoing; stage->load(std::memory_order_relaxed) != Stage::over;) {
      port.echo();
    }
    *stage = Stage::closed;
  });
}

}  // namespace

void run_raw_echo(const Path& path, EchoSchedule& schedule, bool zero_copy) {
  const size_t bytes = schedule.message_bytes;
  if (path.link == Link::ring) {
    const testing::Shared<std::array<BareRing, 2>> rings;
    return run_on(path, schedule,
                  [&](size_t end) { return RingPort(rings->at(end), rings->at(1 - end), bytes); });
  }
  if (path.link == Link::udp) {
    return run_on(path, schedule, [&](size_t end) { return SocketPort(end, bytes); });
  }
  const std::string memif = fmt::format("net_memif0,socket=raw-echo-{}-{}", getpid(),
                                        Clock::now().time_since_epoch().count());
  const std::array memifs = {memif + (zero_copy ? ",role=client,zero-copy=yes" : ",role=client"),
                             memif + ",role=server"};
  run_on(path, schedule, [&](size_t end) {
    return DpdkPort(path.cpus.at(end), path.is_veth() ? path.veth_device() : memifs.at(end),
                    path.is_veth(), bytes);
  });
}

}  // namespace millrace::bench
