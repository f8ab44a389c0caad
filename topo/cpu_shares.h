// The first half of planning: which CPUs each node may use.
#pragma once

#include <optional>
#include <vector>

#include "topo/graph.h"
#include "topo/machine.h"

namespace millrace::topo {

struct CpuShare {
  uint32_t node = 0;
  std::vector<Cpu> pinned{};  // Where its components' own `cores` put an executor.
  std::vector<Cpu> open{};    // For its other executors, best first. It may overlap `pinned`.
  size_t free_executors = 0;
  double load = 0;
};

/// How many threads the cgroup's quota can keep running.
size_t quota_in_threads(const Machine& machine);

/// The CPU with this OS index, or null.
const Cpu* find_cpu(const Machine& machine, unsigned os_index);

/// Every CPU that `nodes` and their components name must exist, and the mask must not be empty.
std::vector<CpuShare> share_out_cpus(const Graph& graph, const Machine& machine,
                                     const std::vector<uint32_t>& nodes);

}  // namespace millrace::topo
