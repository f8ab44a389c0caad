#include "engine/runtime/flow_graph.h"

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>

#include <exception>
#include <utility>
#include <vector>

namespace millrace::runtime {

namespace flow = oneapi::tbb::flow;

// A function_node would lock its list of successors for every message. A multifunction_node does so
// only when it puts to a port, and these put to none: a frame's lane says where it goes next.
using Node = flow::multifunction_node<Delivery, std::tuple<flow::continue_msg>, flow::lightweight>;

struct FlowGraph::State {
  flow::graph graph;
  std::vector<std::unique_ptr<Node>> nodes;
  std::exception_ptr error;
};

FlowGraph::FlowGraph() : state_(std::make_unique<State>()) {}

FlowGraph::~FlowGraph() = default;

void FlowGraph::run(const std::function<void(FlowGraph&)>& work) {
  oneapi::tbb::task_arena arena(/*max_concurrency=*/1, /*reserved_for_masters=*/1);
  arena.execute([&] {
    FlowGraph graph;
    work(graph);
  });
}

size_t FlowGraph::add_node(Body body) {
  // TBB ignores the lightweight policy unless the body is noexcept.
  auto guarded = [body = std::move(body), &error = state_->error](
                     const Delivery& delivery, Node::output_ports_type& /*ports*/) noexcept {
    try {
      body(delivery);
    } catch (...) {
      error = std::current_exception();
    }
  };
  state_->nodes.push_back(std::make_unique<Node>(state_->graph, flow::unlimited, guarded));
  return state_->nodes.size() - 1;
}

void FlowGraph::put(size_t node, const Delivery& delivery) {
  state_->nodes[node]->try_put(delivery);
  if (state_->error) std::rethrow_exception(std::exchange(state_->error, nullptr));
}

}  // namespace millrace::runtime
