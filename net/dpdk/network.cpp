// Sizes a node's pools, starts DPDK and opens the devices.
#include "net/dpdk/network.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <stdexcept>

#include "alloc/log.h"
#include "net/dpdk/eal.h"
#include "net/dpdk/feed_port.h"
#include "net/dpdk/link_port.h"
#include "net/dpdk/pci.h"
#include "net/dpdk/steering.h"
#include "net/link/endpoint.h"

namespace millrace::net::dpdk {
namespace {

constexpr unsigned kLog2MemifSlots = 8;
constexpr uint32_t kReceiveCacheMbufs = 64;
constexpr uint32_t kLinkHandOverPackets = 1024;
constexpr uint32_t kFeedHandOverPackets = 2048;
constexpr Duration kLongestStuck = std::chrono::seconds(1);
constexpr size_t kDriverMemoryBytes = 8 * kMiB;
constexpr size_t kQueueMemoryBytes = 512 * kKiB;

/// Devices that serve the same cores from one receive pool: the links', or one feed port's.
struct Group {
  std::vector<NicSettings> nics;
  MempoolShape receive;
  // By member.
  std::vector<MempoolShape> send;
  std::vector<MempoolShape> reserve;
};

/// What one core of a Group holds.
struct Member {
  const CoreNeeds& core;
  uint32_t receive_frames;
  uint32_t send_frames;
  uint32_t reserve_frames = 0;
};

bool has_links(const NetworkSettings& settings) {
  return settings.nodes.size() > 1 && settings.transport == Transport::dpdk;
}

void check_limits(const NetworkSettings& settings) {
  if (settings.self >= settings.nodes.size()) {
    throw std::runtime_error("this node is not among the nodes of the topology");
  }
  if (settings.cores.empty() || settings.cores.size() > kMaxCoresPerNode) {
    throw std::runtime_error(fmt::format("a DPDK node has {} cores; give it from 1 to {}",
                                         settings.cores.size(), kMaxCoresPerNode));
  }
  size_t link_devices = 0;
  if (has_links(settings)) link_devices = settings.device.empty() ? settings.nodes.size() - 1 : 1;
  if (link_devices > RTE_MAX_ETHPORTS) {
    throw std::runtime_error(
        fmt::format("memif joins at most {} nodes, not {}; use fewer, or give each a device",
                    RTE_MAX_ETHPORTS + 1, settings.nodes.size()));
  }
  if (link_devices + settings.feed_ports.size() > RTE_MAX_ETHPORTS) {
    throw std::runtime_error(fmt::format(
        "a node has at most {} devices, its links' included; use fewer `ports`", RTE_MAX_ETHPORTS));
  }
}

/// The node that comes first in the topology listens, on a socket that is abstract by default.
/// DPDK 24.11 takes under 128 bytes, with what the plan adds.
std::string memif_to(const NetworkSettings& settings, size_t peer) {
  const auto hash = [&](uint64_t seed) {
    return XXH3_64bits_withSeed(settings.rendezvous.data(), settings.rendezvous.size(), seed);
  };
  const size_t self = settings.self;
  return fmt::format(
      "net_memif_node{},role={},socket=millrace-{:016x}-{}-{},secret={:016x},"
      "rsize={}",
      peer, self < peer ? "server" : "client", hash(0), std::min(self, peer), std::max(self, peer),
      hash(1), kLog2MemifSlots);
}

/// The receive pool covers every place where an mbuf that arrived can rest, so that acks always get
/// through. Pools go to the device's NUMA node, or else to their core's.
Group make_group(std::vector<NicSettings> nics, const std::vector<Member>& members) {
  const NumaNode device_node = nics.front().plan.numa_node;
  const auto shape_for = [&](const CoreNeeds& core, uint32_t mbufs, uint32_t buffer_bytes) {
    return MempoolShape{.mbuf_count = mbufs,
                        .buffer_bytes = buffer_bytes,
                        .numa_node = device_node ? device_node : core.local_pool.numa_node,
                        .prefault = core.local_pool.prefault};
  };
  Group group;
  group.receive = shape_for(members.front().core, 0, nics.front().plan.buffer_bytes);
  group.receive.cache_mbufs = kReceiveCacheMbufs;
  group.receive.fills_pages = nics.front().plan.name.driver() == Driver::af_xdp;
  uint32_t kept_mbufs = 0;
  uint32_t handed_over = 0;
  for (NicSettings& nic : nics) {
    for (const Member& member : members) nic.doorbells.push_back(member.core.doorbell);
    nic.plan.numa_node = group.receive.numa_node;
    kept_mbufs += nic.plan.kept_mbufs;
    group.receive.mbuf_count += nic.plan.queues * nic.plan.posted_mbufs;
    handed_over += nic.hand_over_packets + nic.plan.queues * kBurstPackets;
  }
  const DevicePlan& plan = nics.front().plan;
  for (const Member& member : members) {
    const bool is_only_reader =
        &member == members.data() && (plan.queues == 1 || members.size() == 1);
    group.receive.mbuf_count +=
        member.receive_frames + 3 * kReceiveCacheMbufs + (is_only_reader ? 0 : handed_over);
    group.send.push_back(shape_for(member.core, member.send_frames + kept_mbufs, plan.mtu_bytes));
    if (member.reserve_frames == 0) continue;
    group.reserve.push_back(
        shape_for(member.core, member.reserve_frames + kept_mbufs, plan.mtu_bytes));
  }
  group.nics = std::move(nics);
  return group;
}

Group plan_links(const NetworkSettings& settings, const AddressBook& addresses) {
  const bool is_point_to_point = settings.device.empty();
  const size_t devices = is_point_to_point ? settings.nodes.size() - 1 : 1;
  std::vector<NicSettings> nics;
  for (size_t index = 0; index < devices; ++index) {
    const size_t peer = index < settings.self ? index : index + 1;
    nics.push_back(
        {.plan = is_point_to_point
                     ? plan_device(memif_to(settings, peer), kMaxMtuBytes, settings.cores.size())
                     : plan_device(settings.device, settings.mtu_bytes, settings.cores.size()),
         .ipv4 = addresses.address_of({settings.self, 0}).ipv4,
         .segment = is_point_to_point ? Segment{} : settings.segment,
         .hand_over_packets = std::max(kWindowFrames, kLinkHandOverPackets / uint32_t(devices)),
         // The frames of a lost peer must be back in their pool by the time that the link lets go.
         .stuck_limit = std::min(kLongestStuck, settings.peer_timeout / 2),
         .is_point_to_point = is_point_to_point});
  }
  std::vector<Member> members;
  members.reserve(settings.cores.size());
  for (const CoreNeeds& core : settings.cores) {
    members.push_back(
        {core, core.receive_frames + kReorderFrames, core.send_frames, kReserveFrames});
  }
  return make_group(std::move(nics), members);
}

Group plan_feed_port(const NetworkSettings& settings, const FeedPortSettings& port) {
  if (port.cores.empty()) return {};
  std::vector<Member> members;
  members.reserve(port.cores.size());
  for (const uint16_t core : port.cores) {
    members.push_back({settings.cores.at(core), kFeedBacklogPackets + port.users, kSenderPackets});
  }
  return make_group({{.plan = plan_device(port.device, port.mtu_bytes, port.cores.size()),
                      .ipv4 = port.ipv4,
                      .segment = port.segment,
                      .hand_over_packets = kFeedHandOverPackets,
                      .stuck_limit = kLongestStuck}},
                    members);
}

bool may_be_zero_copy(const NicSettings& nic) {
  return nic.plan.is_zero_copy() || (nic.is_point_to_point && !nic.plan.is_memif_server());
}

EalSettings eal_settings(const NetworkSettings& settings, const std::vector<Group>& groups) {
  EalSettings eal;
  for (const CoreNeeds& core : settings.cores) eal.engine_cpus.push_back(core.cpu);
  if (has_links(settings) && settings.device.empty()) eal.claimants = settings.nodes.size();
  const auto add = [&](const MempoolShape& shape, size_t more_bytes = 0) {
    eal.memory_bytes[shape.numa_node.value_or(0)] += shape.memory_bytes() + more_bytes;
  };
  for (const Group& group : groups) {
    if (group.nics.empty()) continue;
    add(group.receive, kDriverMemoryBytes);
    for (const MempoolShape& shape : group.send) add(shape);
    for (const MempoolShape& shape : group.reserve) add(shape);
    for (const NicSettings& nic : group.nics) {
      add(nic.control_pool(), nic.plan.queues * kQueueMemoryBytes);
      if (nic.plan.name.driver() == Driver::pci) eal.pci_devices.push_back(nic.plan.name.text());
      eal.may_share_memory = eal.may_share_memory || may_be_zero_copy(nic);
    }
  }
  return eal;
}

void check_devices(const std::vector<Group>& groups, size_t memory_bytes, bool huge_pages) {
  std::vector<std::string> names;
  for (const Group& group : groups) {
    for (const NicSettings& nic : group.nics) {
      const DeviceName& name = nic.plan.name;
      if (std::ranges::count(names, name.name()) > 0) {
        name.refuse("is named twice on this node", "number virtual devices apart");
      }
      names.push_back(name.name());
      if (name.driver() == Driver::af_xdp) {
        check_locked_memory(name, nic.plan.queues * group.receive.memory_bytes());
      }
      if (name.driver() != Driver::pci) continue;
      check_pci_device(name, memory_bytes, huge_pages);
      if (huge_pages) continue;
      logging::warn_once(
          "no huge pages",
          fmt::format("too few huge pages are free for DPDK's {} MiB, so device '{}' "
                      "will be slower; add {} to `sysctl vm.nr_hugepages`",
                      memory_bytes / kMiB, name.name(), memory_bytes / (2 * kMiB)));
    }
  }
}

class DpdkNetwork final : public Network {
 public:
  explicit DpdkNetwork(NetworkSettings settings) : settings_(std::move(settings)) {
    std::vector<Group> groups;  // By feed port, and then the links'.
    groups.reserve(settings_.feed_ports.size() + 1);
    for (const FeedPortSettings& port : settings_.feed_ports) {
      groups.push_back(plan_feed_port(settings_, port));
    }
    if (has_links(settings_))
      groups.push_back(plan_links(settings_, addresses_.emplace(settings_)));
    const EalSettings eal = eal_settings(settings_, groups);
    memory_bytes_ = eal.total_bytes();
    if (memory_bytes_ == 0) return;
    const bool huge_pages = has_huge_pages_for(eal);
    check_devices(groups, memory_bytes_, huge_pages);
    start_eal(eal, huge_pages);

    for (size_t index = 0; index < settings_.feed_ports.size(); ++index) {
      const Group& group = groups[index];
      feed_ports_.push_back(
          group.nics.empty()
              ? nullptr
              : std::make_unique<SharedFeedPort>(settings_.feed_ports[index], group.nics.front(),
                                                 make_mempool(group.receive), group.send));
    }
    if (addresses_) open_links(groups.back(), *addresses_);
    finish_memifs(groups);
    MemifKeeper::begin(/*is_thread_shared=*/!eal.pci_devices.empty());
  }
  DpdkNetwork(const DpdkNetwork&) = delete;
  DpdkNetwork& operator=(const DpdkNetwork&) = delete;
  ~DpdkNetwork() override { MemifKeeper::end(); }

  std::unique_ptr<Endpoint> attach(uint16_t core) override {
    if (!addresses_) return nullptr;
    return make_link_endpoint(
        link_settings(settings_, core),
        make_link_port(core, *addresses_, *pools_.at(core), link_nics_, settings_.device.empty()));
  }

  std::unique_ptr<FeedPorts> attach_feeds(uint16_t core) override {
    return make_feed_ports(core, feed_ports_);
  }

  size_t memory_bytes() const override { return memory_bytes_; }

 private:
  void open_links(Group& group, const AddressBook& addresses) {
    const uint32_t capacity = frame_capacity_for(group.nics.front().plan.mtu_bytes);
    receive_pool_ = make_mempool(group.receive);
    for (size_t index = 0; index < settings_.cores.size(); ++index) {
      const CoreNeeds& core = settings_.cores[index];
      // NOLINTNEXTLINE(modernize-make-unique): pools cannot move, so they are built in place.
      pools_.push_back(std::unique_ptr<CorePools>(
          new CorePools{.send = MbufPool(group.send[index], capacity, core.send_frames),
                        .reserve = MbufPool(group.reserve[index], capacity, kReserveFrames),
                        .local = PagePool(core.local_pool)}));
    }
    for (NicSettings& nic : group.nics) {
      if (may_be_zero_copy(nic) && memory_suits_zero_copy()) {
        forbid_more_memory();
        nic.plan.name.set_default("zero-copy", "yes");
      }
      link_nics_.push_back(std::make_unique<Nic>(nic, *receive_pool_));
    }
    steer(*link_nics_.front(), addresses);
  }

  void steer(Nic& nic, const AddressBook& addresses) {
    const Device& device = nic.device();
    const size_t cores = nic.members();
    if (device.queues() == 1 || cores == 1) return;
    for (size_t core = 0; core < cores && rules_.size() == core; ++core) {
      FlowRule rule = steer_by_flow(device.port(), nic.station().segment.vlan,
                                    addresses.address_of({settings_.self, uint16_t(core)}),
                                    nic.share(core).queue());
      if (rule) rules_.push_back(std::move(rule));
    }
    const bool has_rules = rules_.size() == cores;
    const bool has_rss =
        !has_rules && steer_by_rss(device.port(), addresses.address_of({settings_.self, 0}), cores,
                                   device.queues());
    if (has_rules || has_rss) nic.set_steered();
    const std::string_view other_way = has_rss ? "RSS" : "software";
    logging::info(fmt::format("device '{}' has {} queues for {} cores, steered by {}",
                              device.plan().name.name(), device.queues(), cores,
                              has_rules ? "rte_flow" : other_way));
  }

  void finish_memifs(const std::vector<Group>& groups) {
    for (const Group& group : groups) {
      for (const NicSettings& nic : group.nics) {
        const DevicePlan& plan = nic.plan;
        if (plan.name.driver() != Driver::memif) continue;
        if (!plan.is_zero_copy()) {
          if (!plan.is_memif_server()) {
            memory_bytes_ += size_t{2} * plan.memif_slots() * plan.buffer_bytes;
          }
        } else if (memory_suits_zero_copy()) {
          forbid_more_memory();
        } else {
          plan.name.refuse("is zero-copy, which needs DPDK's memory on one NUMA node, under 4 GiB",
                           "remove zero-copy=yes, or keep the node's cores on one NUMA node");
        }
      }
    }
  }

  NetworkSettings settings_;
  std::optional<AddressBook> addresses_;
  size_t memory_bytes_ = 0;
  // In this order, so that rules go before their devices, and devices before their pools.
  Mempool receive_pool_;
  std::vector<std::unique_ptr<CorePools>> pools_;
  std::vector<std::unique_ptr<Nic>> link_nics_;
  std::vector<FlowRule> rules_;
  std::vector<std::unique_ptr<SharedFeedPort>> feed_ports_;
};

}  // namespace

std::unique_ptr<Network> open_network(const NetworkSettings& settings) {
  check_limits(settings);
  return std::make_unique<DpdkNetwork>(settings);
}

}  // namespace millrace::net::dpdk
