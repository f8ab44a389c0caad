#include <benchmark/benchmark.h>

#include "engine/runtime/flow_graph.h"

namespace millrace::runtime {
namespace {

template <typename Put>
void time_hops(benchmark::State& state, const int64_t& delivered, Put put) {
  for ([[maybe_unused]] const auto step : state) put(Delivery{.lane = 1});
  if (delivered != state.iterations()) state.SkipWithError("a message was not run at once");
}

// The floor: the same body, with no graph.
void plain_call(benchmark::State& state) {
  int64_t delivered = 0;
  FlowGraph::Body body = [&](const Delivery& delivery) { delivered += delivery.lane; };
  benchmark::DoNotOptimize(body);
  time_hops(state, delivered, [&](const Delivery& delivery) { body(delivery); });
}

void flow_graph_hop(benchmark::State& state) {
  FlowGraph::run([&](FlowGraph& graph) {
    int64_t delivered = 0;
    const size_t node =
        graph.add_node([&](const Delivery& delivery) { delivered += delivery.lane; });
    time_hops(state, delivered, [&](const Delivery& delivery) { graph.put(node, delivery); });
  });
}

BENCHMARK(plain_call);
BENCHMARK(flow_graph_hop);

}  // namespace
}  // namespace millrace::runtime
