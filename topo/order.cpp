#include "topo/order.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "topo/sort.h"

namespace millrace::topo {
namespace {

Adjacency reversed(const Adjacency& successors) {
  Adjacency predecessors(successors.size());
  for (uint32_t from = 0; from < successors.size(); ++from) {
    for (const uint32_t to : successors[from]) predecessors[to].push_back(from);
  }
  return predecessors;
}

/// Starts from the sources, and from the last first, so that the result follows the file.
std::vector<uint32_t> reverse_post_order(const Adjacency& successors,
                                         const Adjacency& predecessors) {
  std::vector<uint32_t> order;
  std::vector<bool> marked(successors.size());
  const auto visit = [&](uint32_t vertex) {
    std::ranges::copy(visit_from(vertex, successors, marked), std::back_inserter(order));
  };
  for (auto vertex = static_cast<uint32_t>(successors.size()); vertex-- > 0;) {
    if (predecessors[vertex].empty()) visit(vertex);
  }
  for (uint32_t vertex = 0; vertex < successors.size(); ++vertex) visit(vertex);
  std::ranges::reverse(order);
  return order;
}

}  // namespace

std::vector<uint32_t> visit_from(uint32_t start, const Adjacency& adjacency,
                                 std::vector<bool>& marked) {
  std::vector<uint32_t> finished;
  std::vector<std::pair<uint32_t, size_t>> path;  // A vertex, and how many edges it has left.
  const auto enter = [&](uint32_t vertex) {
    if (!marked[vertex]) path.emplace_back(vertex, adjacency[vertex].size());
    marked[vertex] = true;
  };
  enter(start);
  while (!path.empty()) {
    auto& [vertex, left] = path.back();
    if (left > 0) {
      enter(adjacency[vertex][--left]);
    } else {
      finished.push_back(vertex);
      path.pop_back();
    }
  }
  return finished;
}

// Kosaraju's algorithm, which meets the strongly connected components upstream first.
Ordering order_upstream_first(const Adjacency& successors) {
  const Adjacency predecessors = reversed(successors);
  Ordering ordering{reverse_post_order(successors, predecessors), {}};
  ordering.cycles.resize(successors.size());
  std::vector<uint32_t> group_of(successors.size());
  std::vector<bool> marked(successors.size());
  uint32_t groups = 0;
  uint32_t cycles = 0;
  for (const uint32_t vertex : ordering.vertices) {
    if (marked[vertex]) continue;
    const std::vector<uint32_t> members = visit_from(vertex, predecessors, marked);
    const bool is_cycle = members.size() > 1 || std::ranges::count(successors[vertex], vertex) > 0;
    for (const uint32_t member : members) {
      group_of[member] = groups;
      if (is_cycle) ordering.cycles[member] = cycles;
    }
    ++groups;
    if (is_cycle) ++cycles;
  }
  sort_stably(ordering.vertices, [&](uint32_t vertex) { return group_of[vertex]; });
  return ordering;
}

}  // namespace millrace::topo
