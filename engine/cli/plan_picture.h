#pragma once

#include <string>

#include "topo/plan.h"

namespace millrace::cli {

/// "3", "9-12".
std::string task_ids(topo::Range tasks);

/// A tree for each planned node, of NUMA nodes, caches and CPUs; then the edges between nodes.
std::string draw_plan(const topo::Graph& graph, const topo::Machine& machine,
                      const topo::Plan& plan);

}  // namespace millrace::cli
