// How many tuples pass where, as far as the graph alone can tell.
#pragma once

#include <vector>

#include "topo/graph.h"
#include "topo/partition.h"

namespace millrace::topo {

/// A bond for each lane that carries tuples, between positions in Graph::executors.
std::vector<Bond> estimate_traffic(const Graph& graph);

/// From 0 to 1: how many of the edge's tuples go to another node, if all tasks send alike and keys
/// are even.
double crossing_share(const Graph& graph, const Edge& edge);

}  // namespace millrace::topo
