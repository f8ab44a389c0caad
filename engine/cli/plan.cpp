#include "engine/cli/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <stdexcept>

#include "topo/paths.h"
#include "topo/plan.h"

namespace millrace::cli {
namespace {

struct Row {
  std::string component;
  topo::Range tasks;
  std::string node;
  topo::CorePlan core;
  std::string why;
};

std::vector<Row> rows_of(const topo::Graph& graph, const topo::Plan& plan) {
  std::vector<Row> rows;
  rows.reserve(graph.executors.size());
  for (size_t i = 0; i < graph.executors.size(); ++i) {
    const topo::Component& component = graph.components[graph.executors[i].component];
    const topo::Placement& placement = plan.placements[i].value();
    rows.push_back({component.name, graph.executors[i].tasks, graph.nodes[component.node].name,
                    plan.cores[component.node][placement.core], placement.why});
  }
  return rows;
}

std::string as_json(const std::string& name, const std::vector<Row>& rows) {
  nlohmann::ordered_json document = {{"name", name}};
  for (const Row& row : rows) {
    std::vector<uint32_t> tasks(row.tasks.count);
    std::iota(tasks.begin(), tasks.end(), row.tasks.first);
    document["executors"].push_back({{"component", row.component},
                                     {"tasks", tasks},
                                     {"node", row.node},
                                     {"cpu", row.core.cpu},
                                     {"numa_node", row.core.numa_node},
                                     {"idle", name_of(row.core.idle)},
                                     {"why", row.why}});
  }
  return document.dump(2) + '\n';
}

std::string as_table(const std::vector<Row>& rows) {
  constexpr size_t kColumns = 7;
  std::vector<std::array<std::string, kColumns>> lines = {
      {"COMPONENT", "TASKS", "NODE", "CPU", "NUMA", "IDLE", "WHY"}};
  for (const Row& row : rows) {
    std::string tasks = fmt::to_string(row.tasks.first);
    if (row.tasks.count > 1) tasks += fmt::format("-{}", row.tasks.end() - 1);
    lines.push_back({row.component, tasks, row.node, fmt::to_string(row.core.cpu),
                     fmt::to_string(row.core.numa_node), std::string(name_of(row.core.idle)),
                     row.why});
  }
  std::array<size_t, kColumns> widths{};
  for (const auto& line : lines) {
    for (size_t i = 0; i < kColumns; ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string table;
  for (const auto& line : lines) {
    for (size_t i = 0; i + 1 < kColumns; ++i) table += fmt::format("{:{}}  ", line[i], widths[i]);
    table += line.back() + '\n';
  }
  return table;
}

std::optional<topo::Machine> load_machine(const std::string& xml, topo::Diagnostics& diagnostics) {
  try {
    return xml.empty() ? topo::Machine::discover() : topo::Machine::from_xml(xml);
  } catch (const std::runtime_error& error) {
    diagnostics.error({}, error.what(), "");
    return std::nullopt;
  }
}

}  // namespace

int plan(const PlanRequest& request, const topo::Catalog& catalog, std::ostream& out,
         std::ostream& err) {
  topo::Diagnostics diagnostics;
  const std::optional<topo::Graph> graph = load(request.source, catalog, diagnostics);
  const std::optional<topo::Machine> machine = load_machine(request.machine_xml, diagnostics);
  std::optional<topo::Plan> made;
  if (graph && machine) {
    check_paths(*graph, std::nullopt, topo::Severity::warning, diagnostics);
    made = make_plan(*graph, *machine, std::nullopt, diagnostics);
  }
  print(diagnostics, err);
  if (!made) return kExitBadUsage;
  const std::vector<Row> rows = rows_of(*graph, *made);
  return deliver(request.json ? as_json(graph->name, rows) : as_table(rows), out, err);
}

}  // namespace millrace::cli
