// Walks over a directed graph. None recurses, so a long chain costs no stack.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace millrace::topo {

/// By vertex, the vertices that its edges lead to.
using Adjacency = std::vector<std::vector<uint32_t>>;

struct Ordering {
  /// Upstream first, with each cycle's members together. An edge leads backwards only to close a
  /// cycle, and a cycle starts at a member that is fed from outside.
  std::vector<uint32_t> vertices;
  /// By vertex. Those that can reach each other share a number, counted from 0.
  std::vector<std::optional<uint32_t>> cycles;
};

Ordering order_upstream_first(const Adjacency& successors);

/// Marks all that `start` reaches through unmarked vertices, and returns them in post-order.
std::vector<uint32_t> visit_from(uint32_t start, const Adjacency& adjacency,
                                 std::vector<bool>& marked);

}  // namespace millrace::topo
