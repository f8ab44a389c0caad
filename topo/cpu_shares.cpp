#include "topo/cpu_shares.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "topo/cpu_pool.h"
#include "topo/plan.h"

namespace millrace::topo {
namespace {

constexpr size_t kFewestCpusForHousekeeping = 4;

void add_once(std::vector<Cpu>& cpus, const Cpu& cpu) {
  if (std::ranges::count(cpus, cpu.os_index, &Cpu::os_index) == 0) cpus.push_back(cpu);
}

/// What the file itself gives a node.
CpuShare named_share(const Graph& graph, const Machine& machine, uint32_t node) {
  CpuShare share{.node = node};
  for (const unsigned cpu : graph.nodes[node].cores) share.open.push_back(*find_cpu(machine, cpu));
  for (const Component& component : graph.components) {
    if (component.node != node) continue;
    share.load += component.spec->load * component.executors.count;
    if (component.cores.empty()) share.free_executors += component.executors.count;
    for (size_t i = 0; i < component.cores.size() && i < component.executors.count; ++i) {
      add_once(share.pinned, *find_cpu(machine, component.cores[i]));
    }
  }
  return share;
}

/// A node's claim on the CPUs that nobody named.
struct Claim {
  CpuShare* share = nullptr;
  size_t wanted = 0;
  size_t borrowable = 0;  // Its pinned CPUs that other executors may use too.
  size_t granted = 0;

  size_t held() const { return granted + borrowable; }
};

std::vector<Claim> claims_of(std::vector<CpuShare>& shares) {
  std::vector<Claim> claims;
  for (CpuShare& share : shares) {
    if (!share.open.empty() || share.free_executors == 0) continue;
    const size_t room =
        kMaxCoresPerNode - std::min<size_t>(share.pinned.size(), kMaxCoresPerNode - 1);
    claims.push_back({&share, std::min(share.free_executors, room),
                      static_cast<size_t>(std::ranges::count_if(share.pinned, &Cpu::in_mask))});
  }
  return claims;
}

/// Each CPU goes to a node that has none, or else to the one with the most load on each CPU.
void apportion(std::vector<Claim>& claims, size_t cpus) {
  const auto urgency = [](const Claim& claim) {
    return std::tuple(
        claim.granted < claim.wanted, claim.held() == 0,
        claim.held() == 0 ? 0 : claim.share->load / static_cast<double>(claim.held()));
  };
  for (; cpus > 0 && !claims.empty(); --cpus) {
    Claim& neediest = *std::ranges::max_element(claims, {}, urgency);
    if (neediest.granted == neediest.wanted) return;
    ++neediest.granted;
  }
}

/// How many CPUs the claims may have, once one is set aside for everything else on the machine.
size_t budget_for(const std::vector<Claim>& claims, const Machine& machine, size_t named,
                  CpuPool& pool) {
  const size_t quota = quota_in_threads(machine);
  const size_t budget = std::min(pool.size(), quota - std::min(quota, named));
  const auto in_mask = static_cast<size_t>(std::ranges::count_if(machine.cpus(), &Cpu::in_mask));
  size_t wanted = 0;
  for (const Claim& claim : claims) wanted += claim.wanted;
  if (std::min(in_mask, quota) < kFewestCpusForHousekeeping || wanted < budget ||
      budget <= claims.size()) {
    return budget;
  }
  pool.remove(pool.first(), false);
  return budget - 1;
}

/// For a node that got nothing: the CPU in use that the fewest nodes have, or else any.
Cpu least_shared(const std::vector<CpuShare>& shares, const Machine& machine) {
  std::map<unsigned, size_t> users;
  for (const CpuShare& share : shares) {
    std::vector<Cpu> used = share.open;
    for (const Cpu& cpu : share.pinned) add_once(used, cpu);
    for (const Cpu& cpu : used) ++users[cpu.os_index];
  }
  return std::ranges::min(machine.cpus(), {}, [&](const Cpu& cpu) {
    return std::tuple(!cpu.in_mask, users[cpu.os_index] == 0, users[cpu.os_index]);
  });
}

}  // namespace

size_t quota_in_threads(const Machine& machine) {
  const auto all = static_cast<double>(machine.cpus().size());
  return static_cast<size_t>(std::max(1.0, std::min(machine.quota().value_or(all), all)));
}

const Cpu* find_cpu(const Machine& machine, unsigned os_index) {
  const auto found = std::ranges::lower_bound(machine.cpus(), os_index, {}, &Cpu::os_index);
  return found != machine.cpus().end() && found->os_index == os_index ? &*found : nullptr;
}

std::vector<CpuShare> share_out_cpus(const Graph& graph, const Machine& machine,
                                     const std::vector<uint32_t>& nodes) {
  std::vector<CpuShare> shares;
  std::vector<Cpu> named;
  for (const uint32_t node : nodes) {
    shares.push_back(named_share(graph, machine, node));
    for (const Cpu& cpu : shares.back().pinned) add_once(named, cpu);
    for (const Cpu& cpu : shares.back().open) add_once(named, cpu);
  }
  CpuPool pool(machine);
  for (const Cpu& cpu : named) pool.remove(cpu, true);

  std::vector<Claim> claims = claims_of(shares);
  apportion(claims, budget_for(claims, machine, named.size(), pool));
  for (const Claim& claim : claims) {
    CpuShare& share = *claim.share;
    share.open = pool.take(claim.granted, share.pinned);
    if (claim.granted == share.free_executors) continue;
    std::ranges::copy_if(share.pinned, std::back_inserter(share.open), &Cpu::in_mask);
  }
  for (const Claim& claim : claims) {
    if (claim.share->open.empty()) claim.share->open.push_back(least_shared(shares, machine));
  }
  return shares;
}

}  // namespace millrace::topo
