// `workers: N`: nodes that the file does not list, and the division of the graph among them.
#pragma once

#include <vector>

#include "topo/diagnostics.h"
#include "topo/graph.h"
#include "topo/partition.h"

namespace millrace::topo {

/// worker-1, worker-2 and so on.
std::vector<Node> make_workers(uint32_t count, const Location& where);

/// What `divide_among_workers` solves. An item is an executor, or a component that stays whole.
struct WorkerDivision {
  Division division;
  std::vector<uint32_t> item_of;  // By executor.
};

/// `has_node` says, by component, whether the file names its node.
WorkerDivision pose_worker_division(const Graph& graph, const std::vector<bool>& has_node);

/// Gives each executor its node, by the graph alone. Reports an error if a worker would be idle.
void divide_among_workers(Graph& graph, const std::vector<bool>& has_node,
                          Diagnostics& diagnostics);

}  // namespace millrace::topo
