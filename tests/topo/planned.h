// A plan, with shorthands for asking where things are.
#pragma once

#include "tests/topo/support.h"
#include "topo/plan.h"

namespace millrace::topo::test {

using Cpus = std::vector<unsigned>;

/// CPUs 0 and 1 are one core, 0-3 one cache, and 0-7 one NUMA node.
inline Machine two_sockets() { return Machine::synthetic("pack:2 node:1 l3:2 core:2 pu:2"); }

struct Planned {
  Planned(Graph planned, const Machine& machine, std::optional<uint32_t> node = {})
      : graph(std::move(planned)) {
    Diagnostics diagnostics;
    plan = make_plan(graph, machine, node, diagnostics);
    reported = messages(diagnostics);
  }

  Cpus of_node(uint32_t node = 0) const {
    Cpus cpus;
    for (const CorePlan& core : plan.value().cores[node]) cpus.push_back(core.cpu);
    return cpus;
  }

  const CorePlan& core_of(uint32_t executor) const {
    const uint32_t core = plan.value().placements[executor].value().core;
    return plan->cores[graph.executors[executor].node].at(core);
  }

  Cpus of(std::string_view name, unsigned CorePlan::* what = &CorePlan::cpu) const {
    const Range executors = named(graph, name).executors;
    Cpus cpus;
    for (uint32_t i = executors.first; i < executors.end(); ++i) cpus.push_back(core_of(i).*what);
    return cpus;
  }

  std::vector<unsigned> numa_nodes_of(std::string_view name) const {
    return of(name, &CorePlan::numa_node);
  }

  /// For its first executor.
  std::string why(std::string_view name) const {
    return plan.value().placements[named(graph, name).executors.first].value().why;
  }

  Graph graph;
  std::optional<Plan> plan;
  std::vector<std::string> reported;
};

}  // namespace millrace::topo::test
