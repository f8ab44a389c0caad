#include "engine/runtime/loss.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::runtime {
namespace {

constexpr std::string_view kStartOver = "start all nodes again, with --fresh";

/// By component, what the loss of a node does to it.
struct Exposure {
  /// Its tuples go there with no channel on the way, so those that are in no tree die there.
  std::vector<bool> sends_there;
  /// It may get a tuple twice or not at all. A replay takes every branch of its tree, even one that
  /// never passes the node.
  std::vector<bool> has_spoiled_input;
};

Exposure exposure_to(const NodeSite& site, uint32_t node) {
  const Wiring& wiring = site.wiring;
  const std::vector<bool> none(site.graph.components.size());
  Exposure exposure{none, none};
  const std::vector<bool> leads_there = executors_leading_to(wiring, node);
  for (const LaneSpec& lane : wiring.lanes) {
    const ExecutorSpec& sender = wiring.executors[lane.from];
    if (leads_there[lane.to]) exposure.sends_there[sender.component] = true;
    if (site.is_tracked() ? leads_there[lane.from] : sender.node == node) {
      exposure.has_spoiled_input[wiring.executors[lane.to].component] = true;
    }
  }
  spread_downstream(site.graph, exposure.has_spoiled_input);
  return exposure;
}

bool has_no_stored_position(const Wiring& wiring, uint32_t spout) {
  return std::ranges::any_of(wiring.executors, [&](const ExecutorSpec& executor) {
    return executor.component == spout && !executor.position_lane;
  });
}

/// The problem is a clause.
std::optional<topo::Diagnostic> cost_to(const NodeSite& site, uint32_t index, uint32_t node,
                                        const Exposure& exposure) {
  const topo::Component& component = site.graph.components[index];
  const topo::ComponentSpec& spec = *component.spec;
  const std::string name = in_quotes(component.name);
  const bool is_finite = site.start.has_finite_input[index];
  const bool was_there = topo::runs_on(site.graph, component, node);
  const auto cost = [&](const std::string& problem, std::string_view remedy) {
    return topo::Diagnostic{is_finite ? topo::Severity::error : topo::Severity::warning,
                            component.where, problem, std::string(remedy)};
  };
  if (was_there && holds_acked_tuples_in_memory(spec)) {
    return cost(fmt::format("what {} held died with it, because {}", name,
                            spec.stateful ? "the topology has no `state`" : "it is in memory"),
                is_finite ? kStartOver : "its results now cover only what it takes from here on");
  }
  if (spec.stateful && (exposure.sends_there[index] || exposure.has_spoiled_input[index])) {
    if (is_finite) {
      return cost(fmt::format("without `state` the results of {} would be wrong", name),
                  kStartOver);
    }
    if (!site.is_tracked()) return std::nullopt;
    if (!exposure.sends_there[index]) {
      return cost(fmt::format("{} may take replayed tuples twice", name), "expect duplicates");
    }
    return cost(fmt::format("results that {} had sent there may be lost", name),
                "to have them replayed, pass them through a channel on its node");
  }
  if (is_finite && was_there && spec.role == Role::spout && !site.is_tracked() &&
      has_no_stored_position(site.wiring, index)) {
    return cost(fmt::format("{} would read its input again, which `at-most-once` forbids", name),
                "start all nodes again");
  }
  return std::nullopt;
}

}  // namespace

std::vector<topo::Diagnostic> costs_of_restart(const NodeSite& site, uint32_t node) {
  const Exposure exposure = exposure_to(site, node);
  const topo::Node& restarted = site.graph.nodes[node];
  std::vector<topo::Diagnostic> costs;
  for (uint32_t index = 0; index < site.graph.components.size(); ++index) {
    if (auto cost = cost_to(site, index, node, exposure)) costs.push_back(std::move(*cost));
  }
  if (!site.is_tracked()) {
    costs.push_back({topo::Severity::warning, restarted.where, "the tuples that it held are lost",
                     "to have them replayed, write `guarantee: at-least-once`"});
  }
  for (topo::Diagnostic& cost : costs) {
    cost.problem =
        fmt::format("node {} restarted, and {}", in_quotes(restarted.name), cost.problem);
  }
  return costs;
}

const topo::Component* spoiled_by_replays(const NodeSite& site, uint32_t node) {
  if (!site.is_tracked()) return nullptr;
  const std::vector<bool> is_spoiled = exposure_to(site, node).has_spoiled_input;
  for (uint32_t index = 0; index < is_spoiled.size(); ++index) {
    const topo::Component& component = site.graph.components[index];
    if (is_spoiled[index] && component.spec->stateful && site.start.has_finite_input[index]) {
      return &component;
    }
  }
  return nullptr;
}

}  // namespace millrace::runtime
