// Completes a setup for the coordinator: its counts, its division among workers, and their needs.
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "engine/base/files.h"
#include "engine/cli/cluster/request.h"
#include "engine/cli/cluster/unfold.h"
#include "engine/cluster/desk.h"
#include "engine/runtime/rollback.h"
#include "engine/runtime/state/adoption.h"
#include "topo/cpu_shares.h"
#include "topo/paths.h"
#include "topo/text.h"

namespace millrace::cli {
namespace {

using cluster::Refusal;
using cluster::Setup;

bool is_tied(const topo::Graph& graph, const topo::Component& component,
             const std::string& bundle_dir) {
  const auto is_the_hosts = [&](const std::string& path) {
    return !path.starts_with(bundle_dir + '/');
  };
  return std::ranges::any_of(topo::host_paths_of(component), is_the_hosts) ||
         !topo::ports_of(graph, component).empty();
}

/// If all its input is files, and nothing has stored how far they were read, it reads them again.
bool starts_over(const topo::Graph& graph) {
  return std::ranges::all_of(graph.components, [](const topo::Component& component) {
    const auto& options = component.spec->options;
    const bool reads_files =
        std::ranges::count(options, OptionType::input_path, &OptionSpec::type) > 0 &&
        !runtime::reads_pipe(component);
    return !component.spec->durable && (component.spec->role != Role::spout || reads_files);
  });
}

class Describer {
 public:
  Describer(const topo::Draft& draft, Setup setup, std::string bundle_dir,
            const runtime::Registry& registry, Diagnostics& diagnostics)
      : draft_(draft),
        setup_(std::move(setup)),
        bundle_dir_(std::move(bundle_dir)),
        registry_(registry),
        diagnostics_(diagnostics) {}

  std::optional<Setup> describe(std::optional<runtime::Manifest> stored,
                                const std::set<std::string>& dropped) && {
    if (stored) {
      for (const auto& [name, state] : outline_of(*stored).components) {
        if (state.task_count > 0 && !dropped.contains(name)) stored_tasks_[name] = state.task_count;
      }
    }
    setup_.nodes.clear();
    if (!setup_.tasks.empty()) check_rebalance(dropped);
    std::optional<topo::Graph> graph = build();
    if (graph && !respects_ties(*graph)) {
      gather_ties(*graph);
      graph = build();
    } else if (graph && crowds_a_host(*graph)) {
      try_to_gather_ties(*graph);
    }
    if (!graph) return std::nullopt;
    if (stored) check_adoption(*graph, *std::move(stored), dropped);
    complete(*graph);
    return diagnostics_.has_errors() ? std::nullopt : std::optional(std::move(setup_));
  }

 private:
  std::optional<topo::Graph> build() {
    std::optional<topo::Graph> graph =
        graph_of(draft_, setup_, registry_, diagnostics_,
                 [this](const topo::Graph&) { return stored_tasks_; });
    if (!graph) return graph;
    std::erase_if(setup_.ties, [&](const auto& tie) {
      const auto component =
          std::ranges::find(graph->components, tie.first, &topo::Component::name);
      return component == graph->components.end() || !is_tied(*graph, *component, bundle_dir_);
    });
    return graph;
  }

  void check_rebalance(const std::set<std::string>& dropped) {
    if (setup_.workers > 0 && !draft_.nodes.empty())
      throw Refusal(
          "the topology names its nodes, so their number cannot change; write 'workers' in place "
          "of 'nodes', and submit it with --replace");
    Diagnostics ignored;
    const std::optional<topo::Graph> plain = topo::validate(draft_, registry_.catalog(), ignored);
    std::vector<std::string> names(draft_.components.size());
    std::ranges::transform(draft_.components, names.begin(), &topo::DraftComponent::name);
    for (const std::string& name : dropped) {
      if (!setup_.tasks.contains(name))
        throw Refusal(fmt::format("there is no component {}; {}", in_quotes(name),
                                  topo::suggest(name, names)));
    }
    for (const auto& [name, executors] : setup_.parallelism) {
      if (!setup_.tasks.contains(name))
        throw Refusal(fmt::format("there is no component {}; {}", in_quotes(name),
                                  topo::suggest(name, names)));
      if (executors <= setup_.tasks[name]) continue;
      const topo::ComponentSpec& spec =
          *std::ranges::find(plain.value().components, name, &topo::Component::name)->spec;
      const bool is_written = has_entry(
          std::ranges::find(draft_.components, name, &topo::DraftComponent::name)->block, "tasks");
      // What a task stores is its own: its state, or its share of a source.
      if (is_written || (!dropped.contains(name) && (spec.role != Role::bolt || spec.stateful ||
                                                     stored_tasks_.contains(name)))) {
        throw Refusal(
            fmt::format("{} has {}, which is the most executors that it can have; for more, raise "
                        "its 'tasks' and submit it with --replace{}",
                        in_quotes(name), topo::counted(setup_.tasks[name], "task"),
                        stored_tasks_.contains(name)
                            ? " and, as its state belongs to its tasks, --drop-state " + name
                            : ""));
      }
      setup_.tasks[name] = executors;
    }
  }

  bool respects_ties(const topo::Graph& graph) const {
    std::map<uint32_t, std::string> hosts;  // By node.
    return std::ranges::all_of(graph.components, [&](const topo::Component& component) {
      const auto tie = setup_.ties.find(component.name);
      return tie == setup_.ties.end() ||
             hosts.try_emplace(component.node, tie->second).first->second == tie->second;
    });
  }

  /// Whether ties would keep several workers on one host.
  bool crowds_a_host(const topo::Graph& graph) const {
    std::map<std::string, uint32_t> nodes;  // By host.
    return std::ranges::any_of(graph.components, [&](const topo::Component& component) {
      const auto tie = setup_.ties.find(component.name);
      return tie != setup_.ties.end() &&
             nodes.try_emplace(tie->second, component.node).first->second != component.node;
    });
  }

  void try_to_gather_ties(topo::Graph& graph) {
    const auto names_its_node = [](const topo::DraftComponent& one) {
      return has_entry(one.block, "node");
    };
    if (!draft_.nodes.empty() || std::ranges::any_of(draft_.components, names_its_node)) return;
    gather_ties(graph);
    Diagnostics ignored;
    if (auto gathered = graph_of(draft_, setup_, registry_, ignored,
                                 [this](const topo::Graph&) { return stored_tasks_; })) {
      graph = *std::move(gathered);
    } else {
      setup_.nodes.clear();
    }
  }

  /// Gives the components of each host a worker of their own.
  void gather_ties(const topo::Graph& graph) {
    std::map<std::string, size_t> nodes;  // By host.
    std::vector<std::string> ties;
    for (const auto& [component, host] : setup_.ties) {
      nodes.try_emplace(host, nodes.size());
      ties.push_back(fmt::format("{} on {}", in_quotes(component), in_quotes(host)));
    }
    if (!draft_.nodes.empty() || nodes.size() > graph.nodes.size()) {
      throw Refusal(fmt::format(
          "one worker would need the files of two hosts, with {}; give it {}, or leave one's files "
          "behind with --drop-state",
          fmt::join(ties, ", "),
          draft_.nodes.empty() ? topo::counted(nodes.size(), "worker") : "a node for each host"));
    }
    for (const auto& [component, host] : setup_.ties)
      setup_.nodes[component] = graph.nodes[nodes[host]].name;
  }

  /// Spares a running topology a stop after which its successor would be refused.
  void check_adoption(const topo::Graph& graph, runtime::Manifest stored,
                      const std::set<std::string>& dropped) {
    stored.closure = runtime::Manifest::Closure::stopped;
    std::vector<topo::Diagnostic> remarks;
    runtime::adopt(graph, stored, dropped, remarks);
    for (topo::Diagnostic& remark : remarks) diagnostics_.add(std::move(remark));
  }

  void complete(const topo::Graph& graph) {
    cluster::Shape& shape =
        setup_.shape = {.name = graph.name,
                        .guarantee = std::string(name_of(graph.guarantee)),
                        .state_dir = state_directory_of(graph),
                        .names_its_nodes = !draft_.nodes.empty(),
                        .message_timeout_seconds = seconds_of(graph.settings.message_timeout)};
    for (const topo::Node& node : graph.nodes)
      shape.needs.push_back(
          {.node = node.name, .named_cpus = node.cores, .is_pinned = node.is_pinned});
    const bool forgets = !graph.state && !starts_over(graph);
    for (const topo::Component& component : graph.components) {
      setup_.parallelism[component.name] = component.executors.count;
      setup_.tasks[component.name] = component.tasks.count;
      shape.has_durable_channel = shape.has_durable_channel || component.spec->durable;
      if (forgets && component.spec->role == Role::bolt && component.spec->stateful)
        shape.forgetful.push_back(component.name);
      if (is_tied(graph, component, bundle_dir_))
        shape.needs[component.node].tied.push_back(component.name);
      add_executors(graph, component);
    }
  }

  void add_executors(const topo::Graph& graph, const topo::Component& component) {
    for (uint32_t turn = 0; turn < component.executors.count; ++turn) {
      const uint32_t node = graph.executors[component.executors.first + turn].node;
      cluster::Need& need = setup_.shape.needs[node];
      ++need.executors[component.name];
      need.unnamed_executors += topo::children_of(graph, component.executors.first + turn);
      if (component.cores.empty()) {
        need.unnamed_executors += graph.nodes[node].cores.empty() ? 1 : 0;
      } else if (const unsigned cpu = component.cores[turn % component.cores.size()];
                 std::ranges::count(need.named_cpus, cpu) == 0) {
        need.named_cpus.push_back(cpu);
      }
    }
  }

  const topo::Draft& draft_;
  Setup setup_;
  std::string bundle_dir_;
  const runtime::Registry& registry_;
  Diagnostics& diagnostics_;
  std::map<std::string, uint32_t> stored_tasks_;
};

}  // namespace

int describe(const std::string& folder, runtime::Registry& registry) try {
  const auto read = [&](const char* name) {
    return read_whole_file(folder + name, 16 * kMiB).value_or("");
  };
  const auto asked = cluster::decode<Setup>(read(cluster::kSetupFile));
  const std::string manifest = read(cluster::kManifestFile);
  const std::vector<std::string> dropped = topo::words_of(read(cluster::kDroppedFile));
  const auto bundle =
      cluster::BundleCache(std::filesystem::path(folder).parent_path()).unpack(asked.bundle);
  Diagnostics diagnostics;
  std::optional<Setup> setup;
  if (const auto application = open_application(bundle, registry, diagnostics)) {
    setup = Describer(application->draft, asked, bundle.directory, registry, diagnostics)
                .describe(manifest.empty() ? std::nullopt
                                           : std::optional(runtime::decode_manifest(manifest)),
                          {dropped.begin(), dropped.end()});
  }
  for (const topo::Diagnostic& problem : diagnostics.all()) {
    if (problem.severity == topo::Severity::error) std::cerr << to_string(problem) << '\n';
  }
  if (!setup) return kExitBadUsage;
  const std::string path = folder + cluster::kSetupFile;
  write_at(open_file(path, O_WRONLY | O_TRUNC), path, 0, encode(*setup));
  return kExitDone;
} catch (const std::runtime_error& error) {
  throw std::invalid_argument(error.what());
}

}  // namespace millrace::cli
