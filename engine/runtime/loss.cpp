#include "engine/runtime/loss.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::runtime {
namespace {

constexpr std::string_view kStartOver = "start all nodes again, with --fresh";

/// By component: whether it is on the node, or its tuples come from there or go there.
std::vector<bool> entangled_with(const topo::Graph& graph, uint32_t node) {
  std::vector<bool> after(graph.components.size());
  for (const topo::Executor& executor : graph.executors) {
    if (executor.node == node) after[executor.component] = true;
  }
  std::vector<bool> before = after;
  spread(graph, Direction::downstream, after);
  spread(graph, Direction::upstream, before);
  for (size_t index = 0; index < after.size(); ++index)
    after[index] = after[index] || before[index];
  return after;
}

bool has_no_stored_position(const Wiring& wiring, uint32_t spout) {
  return std::ranges::any_of(wiring.executors, [&](const ExecutorSpec& executor) {
    return executor.component == spout && !executor.position_lane;
  });
}

}  // namespace

std::vector<topo::Diagnostic> costs_of_restart(const NodeSite& site, uint32_t node) {
  const topo::Graph& graph = site.graph;
  const std::vector<bool> is_entangled = entangled_with(graph, node);
  std::vector<topo::Diagnostic> costs;
  const auto add = [&](topo::Severity severity, const Location& where, const std::string& problem,
                       std::string_view remedy) {
    costs.push_back(
        {severity, where,
         fmt::format("node {} restarted, and {}", in_quotes(graph.nodes[node].name), problem),
         std::string(remedy)});
  };
  for (uint32_t index = 0; index < graph.components.size(); ++index) {
    const topo::Component& component = graph.components[index];
    const std::string name = in_quotes(component.name);
    const bool is_finite = site.start.has_finite_input[index];
    const bool was_there = topo::runs_on(graph, component, node);
    if (was_there && holds_acked_tuples_in_memory(*component.spec)) {
      add(is_finite ? topo::Severity::error : topo::Severity::warning, component.where,
          fmt::format("what {} held died with it, because {}", name,
                      component.spec->stateful ? "the topology has no `state`" : "it is in memory"),
          is_finite ? kStartOver : "its results now cover only what it takes from here on");
    } else if (is_finite && component.spec->stateful && is_entangled[index]) {
      add(topo::Severity::error, component.where,
          fmt::format("without `state` the results of {} would be wrong", name), kStartOver);
    } else if (is_finite && was_there && component.spec->role == Role::spout &&
               !site.is_tracked() && has_no_stored_position(site.wiring, index)) {
      add(topo::Severity::error, component.where,
          fmt::format("{} would read its input again, which `at-most-once` forbids", name),
          "start all nodes again");
    }
  }
  if (!site.is_tracked()) {
    add(topo::Severity::warning, graph.nodes[node].where, "the tuples that it held are lost",
        "to have them replayed, write `guarantee: at-least-once`");
  }
  return costs;
}

}  // namespace millrace::runtime
