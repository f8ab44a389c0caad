// Sizes a node's pools, starts DPDK and opens the devices.
#include "net/dpdk/network.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <stdexcept>

#include "net/dpdk/core_port.h"
#include "net/dpdk/eal.h"
#include "net/link_endpoint.h"

namespace millrace::net::dpdk {
namespace {

/// How large packets are, and how many of our mbufs a device may keep each way.
struct Medium {
  uint32_t mtu_bytes;
  uint32_t buffer_bytes;
  uint32_t kept_mbufs;
  bool uses_dma;

  uint32_t frame_capacity() const {
    return mtu_bytes - kIpv4HeaderBytes - kUdpHeaderBytes - kLinkHeaderBytes - kFrameTailroom;
  }
};

// memif copies, and lets go of an mbuf within the burst.
constexpr Medium kOwnMemif{
    .mtu_bytes = 9000, .buffer_bytes = 9216, .kept_mbufs = kBurstPackets, .uses_dma = false};
constexpr Medium kEthernet{
    .mtu_bytes = 1500, .buffer_bytes = 2048, .kept_mbufs = kMaxDescriptors, .uses_dma = true};

constexpr unsigned kLog2MemifSlots = 8;
constexpr size_t kMemifRingBytes = size_t{2 * kOwnMemif.buffer_bytes} << kLog2MemifSlots;
constexpr uint32_t kReceiveCacheMbufs = 64;
constexpr size_t kDriverMemoryBytes = 8 * kMiB;

const Medium& medium_of(const NetworkSettings& settings) {
  return settings.device.empty() ? kOwnMemif : kEthernet;
}

void check_limits(const NetworkSettings& settings) {
  if (settings.self >= settings.nodes.size()) {
    throw std::runtime_error("this node is not among the nodes of the topology");
  }
  if (settings.cores.empty() || settings.cores.size() > kMaxCoresPerNode) {
    throw std::runtime_error(fmt::format("a DPDK node has {} cores; give it from 1 to {}",
                                         settings.cores.size(), kMaxCoresPerNode));
  }
  if (settings.device.empty() && settings.nodes.size() > RTE_MAX_ETHPORTS + 1) {
    throw std::runtime_error(
        fmt::format("memif joins at most {} nodes, not {}; use fewer, or give each a device",
                    RTE_MAX_ETHPORTS + 1, settings.nodes.size()));
  }
}

/// The node that comes first in the topology listens.
std::string memif_to(const NetworkSettings& settings, size_t peer) {
  const auto hash = [&](uint64_t seed) {
    return XXH3_64bits_withSeed(settings.rendezvous.data(), settings.rendezvous.size(), seed);
  };
  const size_t self = settings.self;
  return fmt::format(
      "net_memif{},role={},socket=millrace-{:016x}-{}-{},socket-abstract=yes,secret={:016x},"
      "bsize={},rsize={}",
      peer, self < peer ? "server" : "client", hash(0), std::min(self, peer), std::max(self, peer),
      hash(1), kOwnMemif.buffer_bytes, kLog2MemifSlots);
}

std::vector<std::string> device_names(const NetworkSettings& settings) {
  if (!settings.device.empty()) return {settings.device};
  std::vector<std::string> names;
  for (size_t node = 0; node < settings.nodes.size(); ++node) {
    if (node != settings.self) names.push_back(memif_to(settings, node));
  }
  return names;
}

MempoolShape packet_pool_shape(const Medium& medium, const CoreNeeds& core, uint32_t frames) {
  return {.mbuf_count = frames + medium.kept_mbufs,
          .buffer_bytes = medium.buffer_bytes,
          .numa_node = core.local_pool.numa_node,
          .for_dma = medium.uses_dma,
          .prefault = core.local_pool.prefault};
}

MempoolShape local_pool_shape(const PoolShape& shape) {
  return {.mbuf_count = std::max(shape.frame_count, 1U),
          .buffer_bytes = static_cast<uint32_t>(shape.frame_capacity + kFrameTailroom),
          .numa_node = shape.numa_node,
          .prefault = shape.prefault};
}

/// Covers every place where an mbuf that arrived can rest, so that acks always get through.
MempoolShape receive_pool_shape(const NetworkSettings& settings) {
  const auto bursts = static_cast<uint32_t>(kBurstPackets * settings.nodes.size());
  uint32_t frames = bursts + kArpPackets;
  for (const CoreNeeds& core : settings.cores) {
    frames += core.receive_frames + kReorderFrames + 2 * kReceiveCacheMbufs;
  }
  frames += static_cast<uint32_t>(settings.cores.size() - 1) * kHandOverPackets;
  const Medium& medium = medium_of(settings);
  // ARP goes out in these mbufs too, so the device may keep them in both directions.
  MempoolShape shape =
      packet_pool_shape(medium, settings.cores.front(), frames + medium.kept_mbufs);
  if (settings.device.starts_with("net_af_xdp")) {
    // Its rings are longer than its queues, and it copies what it sends into this pool.
    shape.mbuf_count += 4 * kMaxDescriptors;
    // It registers count times size with the kernel, so gaps would leave the last mbufs outside.
    shape.fills_pages = true;
  }
  shape.cache_mbufs = kReceiveCacheMbufs;
  return shape;
}

size_t eal_memory_bytes(const NetworkSettings& settings) {
  const Medium& medium = medium_of(settings);
  size_t bytes = kDriverMemoryBytes + receive_pool_shape(settings).memory_bytes();
  for (const CoreNeeds& core : settings.cores) {
    bytes += packet_pool_shape(medium, core, core.send_frames).memory_bytes() +
             packet_pool_shape(medium, core, kReserveFrames).memory_bytes() +
             local_pool_shape(core.local_pool).memory_bytes();
  }
  return round_up(bytes, 2 * kMiB);
}

EalSettings eal_settings(const NetworkSettings& settings) {
  EalSettings eal;
  eal.memory_bytes = eal_memory_bytes(settings);
  // Nodes joined by memif start together on one machine, and would all count the same free pages.
  const size_t claimants = settings.device.empty() ? settings.nodes.size() : 1;
  eal.huge_pages = Pages(eal.memory_bytes * claimants, std::nullopt).is_huge();
  for (const CoreNeeds& core : settings.cores) eal.engine_cpus.push_back(core.cpu);
  if (is_pci_address(settings.device)) eal.pci_address = settings.device;
  return eal;
}

std::unique_ptr<CorePools> make_pools(const NetworkSettings& settings, size_t index) {
  const Medium& medium = medium_of(settings);
  const CoreNeeds& core = settings.cores[index];
  const auto mempool = [index](std::string_view role, const MempoolShape& shape) {
    return make_mempool(fmt::format("{}-{}", role, index), shape);
  };
  const auto packet_pool = [&](std::string_view role, uint32_t frames) {
    return MbufPool(mempool(role, packet_pool_shape(medium, core, frames)), medium.frame_capacity(),
                    frames);
  };
  // NOLINTNEXTLINE(modernize-make-unique): pools cannot move, so they are built in place.
  return std::unique_ptr<CorePools>(new CorePools{
      .send = packet_pool("send", core.send_frames),
      .reserve = packet_pool("reserve", kReserveFrames),
      .local = MbufPool(mempool("local", local_pool_shape(core.local_pool)),
                        core.local_pool.frame_capacity, core.local_pool.frame_count)});
}

class DpdkNetwork final : public Network {
 public:
  explicit DpdkNetwork(const NetworkSettings& settings)
      : addresses_(settings), settings_(settings) {
    const EalSettings eal = eal_settings(settings);
    start_eal(eal);
    receive_pool_ = make_mempool("receive", receive_pool_shape(settings));
    for (size_t core = 0; core < settings.cores.size(); ++core) {
      pools_.push_back(make_pools(settings, core));
    }
    const std::vector<std::string> devices = device_names(settings);
    gateway_ = std::make_unique<Gateway>(settings, addresses_, devices, *receive_pool_);
    memory_bytes_ = eal.memory_bytes;
    if (settings.device.empty()) memory_bytes_ += devices.size() * kMemifRingBytes;
  }

  std::unique_ptr<Endpoint> attach(uint16_t core) override {
    return make_link_endpoint(link_settings(settings_, core),
                              make_core_port(core, *pools_.at(core), *gateway_));
  }

  size_t memory_bytes() const override { return memory_bytes_; }

 private:
  AddressBook addresses_;
  NetworkSettings settings_;
  size_t memory_bytes_ = 0;
  Mempool receive_pool_;
  std::vector<std::unique_ptr<CorePools>> pools_;
  std::unique_ptr<Gateway> gateway_;  // Last, so that devices close before their pools go.
};

}  // namespace

std::unique_ptr<Network> open_network(const NetworkSettings& settings) {
  check_limits(settings);
  return std::make_unique<DpdkNetwork>(settings);
}

}  // namespace millrace::net::dpdk
