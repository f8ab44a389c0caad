#include "engine/cli/run.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "engine/cli/launcher.h"
#include "engine/cli/report.h"
#include "engine/runtime/state/store.h"
#include "topo/io_map.h"
#include "topo/paths.h"

namespace millrace::cli {
namespace {

using runtime::Outcome;

std::vector<std::string> paths_of(const topo::Graph& graph, OptionType type) {
  std::vector<std::string> paths;
  for (const topo::Component& component : graph.components) {
    for (const OptionSpec& option : component.spec->options) {
      if (option.type != type || !component.options.has(option.name)) continue;
      paths.push_back(component.options.text(option.name));
    }
  }
  return paths;
}

// Nodes that are started apart know only the topology's name; those started together are kept
// from any other run.
std::string rendezvous(const topo::Graph& graph, bool are_started_apart) {
  if (are_started_apart) return fmt::format("{}/{}", getuid(), graph.name);
  return fmt::format("{}/{}", getpid(), std::random_device()());
}

bool uses_terminal(const topo::Graph& graph) {
  const auto names_dash = [&](OptionType type) {
    return std::ranges::count(paths_of(graph, type), "-") > 0;
  };
  return (names_dash(OptionType::output_path) && isatty(STDOUT_FILENO) != 0) ||
         (names_dash(OptionType::input_path) && isatty(STDIN_FILENO) != 0);
}

Source source_for(const RunRequest& request) {
  Source source = request.source;
  if (request.fresh) return source;
  source.stored_tasks = [&request](const topo::Graph& so_far) {
    std::map<std::string, uint32_t> counts = runtime::stored_task_counts(so_far);
    for (const std::string& component : request.drop_state) counts.erase(component);
    return counts;
  };
  return source;
}

Ending run_nodes(const runtime::NodeRequest& request, bool all_nodes,
                 const console::LocalSettings& settings) {
  StopSignals signals;
  std::optional<console::LocalConsole> console;
  try {
    if (!settings.address.empty()) console.emplace(settings, request, all_nodes);
  } catch (const std::invalid_argument& refusal) {
    return {Outcome::refused, refusal.what()};
  }
  ProgressLine progress(!uses_terminal(request.graph));
  return launch(request, all_nodes, signals, progress, nullptr,
                [&](const runtime::NodeRequest& own) {
                  return console ? console->run_node(own) : runtime::run_node(own);
                });
}

int conclude(const RunRequest& request, const topo::Graph& graph, const Ending& ending) {
  if (!ending.error.empty()) logging::error(ending.error);
  if (ending.outcome == Outcome::already_finished) {
    logging::tell(
        graph.file +
        ": this run has already finished, so its output is left alone; add --fresh to run it "
        "again");
  } else if (ending.outcome == Outcome::stopped) {
    logging::tell(graph.file + ": stopped before the end of the input");
  }
  const bool is_reported =
      request.report.empty() || write_report(request.report, run_report(graph, ending));
  if (ending.outcome == Outcome::refused) return kExitBadUsage;
  return ending.outcome == Outcome::failed || !is_reported ? kExitFailed : kExitDone;
}

}  // namespace

// Checked first, so that a long run does not end with nowhere to put its report.
void check_report_path(const std::string& option, const std::string& path, const topo::Graph& graph,
                       Diagnostics& diagnostics) {
  namespace fs = std::filesystem;
  if (path.empty() || path == "-") return;
  std::error_code ignored;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  std::vector<std::string> taken = paths_of(graph, OptionType::output_path);
  taken.push_back(graph.file);
  if (!graph.key_file.empty()) taken.push_back(graph.key_file);
  for (const topo::Component& component : graph.components) {
    for (const topo::NamedPath& key : key_files_of(component)) taken.push_back(key.path);
  }
  for (const std::string& pattern : paths_of(graph, OptionType::input_path)) {
    std::ranges::copy(expand_input_path(pattern), std::back_inserter(taken));
  }
  const auto is_target = [&](const std::string& other) {
    return fs::weakly_canonical(fs::absolute(other, ignored), ignored) == target ||
           fs::equivalent(other, target, ignored);
  };
  const bool exists = fs::exists(path, ignored);
  if ((!exists || fs::is_regular_file(path, ignored)) && std::ranges::any_of(taken, is_target)) {
    diagnostics.error({path}, option + " would overwrite a file of the topology",
                      "name another file");
  } else if (fs::is_directory(path, ignored)) {
    diagnostics.error({path}, option + " names a directory", "name a file");
  } else if (access(exists ? path.c_str() : target.parent_path().c_str(), W_OK) != 0) {
    diagnostics.error({path},
                      option + " cannot write here: " + std::generic_category().message(errno),
                      "name a file in a directory that you can write to");
  }
}

bool write_report(const std::string& path, const std::string& report) {
  if (path == "-") return static_cast<bool>(std::cout << report << std::flush);
  if (std::ofstream(path) << report << std::flush) return true;
  std::cerr << fmt::format(
      "{}: cannot write the report: {}; free some space, or name another file\n", path,
      std::generic_category().message(errno));
  return false;
}

int run(const RunRequest& request, const runtime::Registry& registry) {
  Diagnostics diagnostics;
  topo::flume::Agent agent;
  Source source = source_for(request);
  source.agent = &agent;
  const std::optional<topo::Graph> graph = load(source, registry.catalog(), diagnostics);
  if (!agent.draft.nodes.empty()) {
    std::cerr << source.file << ": it is a Flume file; run it with `millrace agent -f FILE`\n";
    return kExitBadUsage;
  }
  const topo::Machine machine = graph ? topo::discover_for(*graph) : topo::Machine::discover();
  std::optional<uint32_t> node;
  std::optional<topo::Plan> plan;
  if (graph) node = find_node(*graph, request.node, diagnostics);
  if (graph && !diagnostics.has_errors()) {
    topo::check_paths(*graph, node, topo::Severity::error, diagnostics);
    check_report_path("--report", request.report, *graph, diagnostics);
    if (!request.drop_state.empty() && !graph->state) {
      diagnostics.error({graph->file}, "--drop-state has no effect, as the topology has no `state`",
                        "leave it out");
    }
    plan = topo::make_plan(*graph, machine, node, diagnostics);
  }
  print(diagnostics, std::cerr);
  if (!graph || !plan || diagnostics.has_errors()) return kExitBadUsage;

  const runtime::NodeRequest node_request{
      .graph = *graph,
      .plan = *plan,
      .machine = machine,
      .registry = registry,
      .node = node.value_or(0),
      .fresh = request.fresh,
      .rendezvous = rendezvous(*graph, node.has_value()),
      .dropped_state = {request.drop_state.begin(), request.drop_state.end()}};
  return conclude(request, *graph, run_nodes(node_request, /*all_nodes=*/!node, request.console));
}

}  // namespace millrace::cli
