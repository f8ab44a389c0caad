#include "engine/cli/check.h"

#include <fmt/format.h>

#include "topo/paths.h"
#include "topo/text.h"

namespace millrace::cli {

int check(const Source& source, const topo::Catalog& catalog, std::ostream& out,
          std::ostream& err) {
  topo::Diagnostics diagnostics;
  const std::optional<topo::Graph> graph = load(source, catalog, diagnostics);
  if (graph) check_paths(*graph, std::nullopt, topo::Severity::warning, diagnostics);
  print(diagnostics, err);
  if (!graph) return kExitBadUsage;
  return deliver(fmt::format("{} is valid: {}, {} and {} on {}, {}\n", graph->name,
                             topo::counted(graph->components.size(), "component"),
                             topo::counted(graph->executors.size(), "executor"),
                             topo::counted(graph->components.back().tasks.end() - 1, "task"),
                             topo::counted(graph->nodes.size(), "node"), name_of(graph->guarantee)),
                 out, err);
}

}  // namespace millrace::cli
