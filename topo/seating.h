// The second half of planning: which of its node's CPUs each executor runs on.
#pragma once

#include <vector>

#include "topo/cpu_shares.h"
#include "topo/partition.h"

namespace millrace::topo {

/// By executor, its CPU, which belongs to the shares; null for those of other nodes.
using Seats = std::vector<const Cpu*>;

Seats seat_executors(const Graph& graph, const Neighbours& traffic,
                     const std::vector<Anchor>& anchors, const std::vector<CpuShare>& shares);

}  // namespace millrace::topo
