// Any bytes give an error or a sound graph, and a sound graph gives an error or a whole plan.
#include <algorithm>
#include <cstdlib>

#include "tests/topo/support.h"
#include "topo/plan.h"

namespace millrace::topo::test {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void check_edges(const Graph& graph) {
  for (const Edge& edge : graph.edges) {
    const Component& from = graph.components.at(edge.from);
    const size_t fields = from.outputs.at(edge.stream).fields.size();
    for (const uint32_t field : edge.key_fields) require(field < fields);
    require(edge.is_back_edge == (edge.from >= edge.to));
    require(!edge.is_back_edge || (from.cycle && from.cycle == graph.components.at(edge.to).cycle));
  }
}

void check_plan(const Graph& graph) {
  static const Machine kMachine = Machine::synthetic("pack:2 node:1 core:2 pu:2");
  Diagnostics diagnostics;
  const std::optional<Plan> plan = make_plan(graph, kMachine, std::nullopt, diagnostics);
  require(plan.has_value() != diagnostics.has_errors());
  if (!plan) return;
  require(std::ranges::none_of(plan->cores, &std::vector<CorePlan>::empty));
  for (size_t i = 0; i < graph.executors.size(); ++i) {
    const uint32_t node = graph.executors[i].node;
    require(plan->placements.at(i).value().core < plan->cores.at(node).size());
  }
}

void read_and_plan(std::string_view text) {
  Diagnostics diagnostics;
  const auto graph = read_yaml(text, "t", {{"x", "2"}}, catalog(), diagnostics);
  require(graph.has_value() != diagnostics.has_errors());
  for (const std::string& message : messages(diagnostics)) {
    require(message.find('\n') == std::string::npos);
  }
  if (!graph) return;
  check_edges(*graph);
  check_plan(*graph);
}

}  // namespace
}  // namespace millrace::topo::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  millrace::topo::test::read_and_plan({reinterpret_cast<const char*>(data), size});
  return 0;
}
