#include "topo/cpu_pool.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace millrace::topo {
namespace {

/// Keeps the candidates of one domain, a NUMA node or a cache: one that is in use, or else the
/// first with room for `wanted`, or else the roomiest.
void narrow(std::vector<Cpu>& candidates, unsigned Cpu::* domain, size_t wanted,
            const std::vector<Cpu>& held) {
  std::map<unsigned, size_t> room;
  for (const Cpu& cpu : candidates) ++room[cpu.*domain];
  const auto best = std::ranges::max_element(room, {}, [&](const auto& entry) {
    return std::tuple(std::ranges::count(held, entry.first, domain) > 0,
                      std::min(entry.second, wanted));
  });
  std::erase_if(candidates, [&](const Cpu& cpu) { return cpu.*domain != best->first; });
}

}  // namespace

CpuPool::CpuPool(const Machine& machine) {
  std::ranges::copy_if(machine.cpus(), std::back_inserter(free_), &Cpu::in_mask);
}

void CpuPool::remove(const Cpu& cpu, bool is_busy) {
  std::erase_if(free_, [&](const Cpu& one) { return one.os_index == cpu.os_index; });
  if (is_busy) ++busy_threads_[cpu.core];
}

/// One free CPU of each physical core that has the fewest busy threads.
std::vector<Cpu> CpuPool::least_crowded() const {
  const auto crowding = [&](const Cpu& cpu) {
    const auto found = busy_threads_.find(cpu.core);
    return found == busy_threads_.end() ? 0 : found->second;
  };
  const unsigned least = crowding(std::ranges::min(free_, {}, crowding));
  std::vector<Cpu> candidates;
  std::set<unsigned> cores;
  for (const Cpu& cpu : free_) {
    if (crowding(cpu) == least && cores.insert(cpu.core).second) candidates.push_back(cpu);
  }
  return candidates;
}

std::vector<Cpu> CpuPool::take(size_t count, std::vector<Cpu> held) {
  std::vector<Cpu> taken;
  while (taken.size() < count && !free_.empty()) {
    const size_t wanted = count - taken.size();
    std::vector<Cpu> batch = least_crowded();
    narrow(batch, &Cpu::numa_node, wanted, held);
    narrow(batch, &Cpu::cache, wanted, held);
    batch.resize(std::min(batch.size(), wanted));
    for (const Cpu& cpu : batch) {
      remove(cpu, true);
      held.push_back(cpu);
      taken.push_back(cpu);
    }
  }
  return taken;
}

}  // namespace millrace::topo
