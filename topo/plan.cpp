#include "topo/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "topo/cpu_shares.h"
#include "topo/sort.h"
#include "topo/text.h"

namespace millrace::topo {
namespace {

/// "0-3,8".
std::string list_cpus(const Machine& machine) {
  std::vector<std::string> runs;
  const std::vector<Cpu>& cpus = machine.cpus();
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1].os_index == cpus[last].os_index + 1) ++last;
    runs.push_back(fmt::to_string(cpus[first].os_index));
    if (last > first) runs.back() += fmt::format("-{}", cpus[last].os_index);
  }
  return fmt::to_string(fmt::join(runs, ","));
}

void check_named_cpus(const Graph& graph, const Machine& machine, uint32_t node,
                      Diagnostics& diagnostics) {
  const auto check = [&](const auto& owner) {
    const auto absent = std::ranges::find_if(
        owner.cores, [&](unsigned cpu) { return find_cpu(machine, cpu) == nullptr; });
    if (absent == owner.cores.end()) return;
    diagnostics.error(owner.cores_where,
                      fmt::format("CPU {} does not exist, or is outside the cpuset", *absent),
                      "choose among " + list_cpus(machine));
  };
  check(graph.nodes[node]);
  for (const Component& component : graph.components) {
    if (component.node == node) check(component);
  }
}

/// Puts one node's executors on its share of the CPUs.
class NodePlanner {
 public:
  NodePlanner(const Graph& graph, const CpuShare& share) : graph_(graph), share_(share) {}

  void plan_into(const Machine& machine, Plan& plan) {
    for (const Component* component : in_placing_order()) place(*component);
    std::vector<CorePlan>& cores = plan.cores[share_.node];
    for (const auto& [os_index, slot] : slots_) {
      if (slot.executors.empty()) continue;
      const Cpu& cpu = *find_cpu(machine, os_index);
      for (const uint32_t executor : slot.executors) {
        plan.placements[executor] = {static_cast<uint32_t>(cores.size()), why(executor, slot)};
      }
      cores.push_back({os_index, cpu.numa_node, graph_.nodes[share_.node].idle});
    }
  }

 private:
  struct Slot {
    std::vector<uint32_t> executors;
    double load = 0;
  };

  /// Those with no choice first, and then the heaviest, so that the light ones even things out.
  std::vector<const Component*> in_placing_order() const {
    std::vector<const Component*> components;
    for (const Component& component : graph_.components) {
      if (component.node == share_.node) components.push_back(&component);
    }
    sort_stably(components, [](const Component* component) {
      return std::tuple(component->cores.empty(), -component->spec->load);
    });
    return components;
  }

  void place(const Component& component) {
    std::map<unsigned, uint32_t> fellows;  // The component's executors, by CPU.
    const auto burden = [&](const Cpu& cpu) {
      const Slot& slot = slots_[cpu.os_index];
      return std::tuple(fellows[cpu.os_index], slot.load, slot.executors.size());
    };
    for (uint32_t i = 0; i < component.executors.count; ++i) {
      const unsigned cpu = component.cores.empty()
                               ? std::ranges::min_element(share_.open, {}, burden)->os_index
                               : component.cores[i % component.cores.size()];
      ++fellows[cpu];
      slots_[cpu].executors.push_back(component.executors.first + i);
      slots_[cpu].load += component.spec->load;
    }
  }

  std::string why(uint32_t executor, const Slot& slot) const {
    const Component& component = graph_.components[graph_.executors[executor].component];
    if (!component.cores.empty()) return "named in the component's 'cores'";
    const bool is_named = !graph_.nodes[share_.node].cores.empty();
    if (slot.executors.size() == 1) {
      return is_named ? "alone on one of the node's 'cores'" : "alone on its CPU";
    }
    const std::string_view origin = is_named ? " in the node's 'cores'" : "";
    if (share_.open.size() == 1)
      return fmt::format("the only CPU{}", is_named ? origin : " for its node");
    return fmt::format("balances the load of {} over {} CPUs{}",
                       counted(share_.free_executors, "executor"), share_.open.size(), origin);
  }

  const Graph& graph_;
  const CpuShare& share_;
  std::map<unsigned, Slot> slots_;  // By OS index.
};

/// A thread that never sleeps would starve the other node's.
void mark_shared_cores(const Graph& graph, const std::map<unsigned, size_t>& threads, Plan& plan,
                       Diagnostics& diagnostics) {
  for (size_t node = 0; node < plan.cores.size(); ++node) {
    for (CorePlan& core : plan.cores[node]) {
      core.shared = threads.at(core.cpu) > 1;
      if (!core.shared || core.idle != IdlePolicy::spin) continue;
      core.idle = IdlePolicy::adaptive;
      diagnostics.warning(
          graph.nodes[node].where,
          fmt::format("node {} will not spin on CPU {}, which another node uses too",
                      in_quotes(graph.nodes[node].name), core.cpu),
          "give each node CPUs of its own");
    }
  }
}

void explain_neighbours(const Graph& graph, const Machine& machine,
                        const std::map<unsigned, size_t>& threads, Plan& plan) {
  std::map<unsigned, size_t> busy_cpus;  // By physical core.
  for (const auto& entry : threads) ++busy_cpus[find_cpu(machine, entry.first)->core];
  for (size_t i = 0; i < plan.placements.size(); ++i) {
    std::optional<Placement>& placement = plan.placements[i];
    if (!placement) continue;
    const uint32_t node = graph.components[graph.executors[i].component].node;
    const CorePlan& core = plan.cores[node][placement->core];
    if (core.shared) placement->why += "; another node uses the CPU too";
    if (busy_cpus[find_cpu(machine, core.cpu)->core] > 1) {
      placement->why += "; a sibling thread of the core is in use";
    }
  }
}

void check_core_count(const Node& node, size_t cores, Diagnostics& diagnostics) {
  if (cores > kMaxCoresPerNode) {
    diagnostics.error(node.where,
                      fmt::format("node {} would use {} CPUs, and the most is {}",
                                  in_quotes(node.name), cores, kMaxCoresPerNode),
                      "name fewer in 'cores', or add a node");
  } else if (node.address && node.address->port + cores - 1 > UINT16_MAX) {
    diagnostics.error(node.where,
                      fmt::format("node {} needs a port for each of its {} CPUs, from {} up",
                                  in_quotes(node.name), cores, node.address->port),
                      "give its 'address' a lower port");
  }
}

}  // namespace

std::optional<Plan> make_plan(const Graph& graph, const Machine& machine,
                              std::optional<uint32_t> only_node, Diagnostics& diagnostics) {
  const size_t errors_before = diagnostics.error_count();
  std::vector<uint32_t> nodes;
  for (uint32_t node = 0; node < graph.nodes.size(); ++node) {
    if (only_node.value_or(node) == node) nodes.push_back(node);
  }
  for (const uint32_t node : nodes) check_named_cpus(graph, machine, node, diagnostics);
  if (std::ranges::none_of(machine.cpus(), &Cpu::in_mask)) {
    diagnostics.error({graph.file, 0}, "the CPU mask has none of the machine's CPUs", "widen it");
  }
  if (diagnostics.error_count() > errors_before) return std::nullopt;

  Plan plan;
  plan.cores.resize(graph.nodes.size());
  plan.placements.resize(graph.executors.size());
  std::map<unsigned, size_t> threads;  // By CPU.
  for (const CpuShare& share : share_out_cpus(graph, machine, nodes)) {
    NodePlanner(graph, share).plan_into(machine, plan);
    check_core_count(graph.nodes[share.node], plan.cores[share.node].size(), diagnostics);
    for (const CorePlan& core : plan.cores[share.node]) ++threads[core.cpu];
  }
  if (diagnostics.error_count() > errors_before) return std::nullopt;

  mark_shared_cores(graph, threads, plan, diagnostics);
  explain_neighbours(graph, machine, threads, plan);
  if (threads.size() > quota_in_threads(machine)) {
    diagnostics.warning({graph.file, 0},
                        fmt::format("the plan uses {} CPUs, but the cgroup's quota is {}",
                                    threads.size(), machine.quota().value_or(0)),
                        "name fewer in 'cores', or raise the quota");
  }
  return plan;
}

}  // namespace millrace::topo
