#pragma once

#include <functional>
#include <memory>

#include "alloc/frame.h"
#include "engine/runtime/wiring.h"

namespace millrace::runtime {

/// One message a frame, never one a tuple.
struct Delivery {
  LaneId lane = 0;
  Frame* frame = nullptr;
};

/// A core's TBB flow graph: a node for each executor that takes input. Nodes are lightweight, so a
/// put runs the body at once on the calling thread, and allocates nothing.
class FlowGraph {
 public:
  using Body = std::function<void(const Delivery&)>;

  /// Calls `work` with a graph that lives in a one-slot arena. The slot is the calling thread's, so
  /// no TBB worker ever runs a node.
  static void run(const std::function<void(FlowGraph&)>& work);

  /// In the calling thread's own arena.
  FlowGraph();
  FlowGraph(const FlowGraph&) = delete;
  FlowGraph& operator=(const FlowGraph&) = delete;
  ~FlowGraph();

  size_t add_node(Body body);
  /// Throws what the body threw.
  void put(size_t node, const Delivery& delivery);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace millrace::runtime
