#include "engine/runtime/watermark_plan.h"

#include <algorithm>
#include <set>

namespace millrace::runtime {
namespace {

using EdgesTo = std::vector<std::vector<uint32_t>>;

void trace_upstream(const topo::Graph& graph, const EdgesTo& edges_to, WatermarkId id,
                    const topo::EventTimeSpec& time, WatermarkPlan& plan) {
  std::set<uint32_t> carriers;
  std::set<std::pair<uint32_t, uint32_t>> origins;
  for (std::vector<uint32_t> open = edges_to[id]; !open.empty();) {
    const uint32_t index = open.back();
    open.pop_back();
    const topo::Edge& edge = graph.edges[index];
    const topo::Component& from = graph.components[edge.from];
    const topo::StreamSpec& stream = from.outputs[edge.stream];
    const auto field = std::ranges::find(stream.fields, time.field);
    if (field == stream.fields.end()) continue;
    plan.by_edge[index].push_back(id);
    if (from.spec->role == topo::Role::bolt && std::ranges::count(stream.carried, time.field) > 0) {
      if (!carriers.insert(edge.from).second) continue;
      open.insert(open.end(), edges_to[edge.from].begin(), edges_to[edge.from].end());
    } else if (origins.emplace(edge.from, edge.stream).second) {
      const auto position = static_cast<uint32_t>(field - stream.fields.begin());
      plan.by_component[edge.from].push_back({id, edge.stream, position, time});
    }
  }
}

}  // namespace

WatermarkPlan plan_watermarks(const topo::Graph& graph) {
  WatermarkPlan plan;
  plan.by_edge.resize(graph.edges.size());
  plan.by_component.resize(graph.components.size());
  EdgesTo edges_to(graph.components.size());
  for (uint32_t edge = 0; edge < graph.edges.size(); ++edge) {
    if (!graph.edges[edge].is_back_edge) edges_to[graph.edges[edge].to].push_back(edge);
  }
  for (size_t index = 0; index < graph.components.size(); ++index) {
    const topo::Component& bolt = graph.components[index];
    const auto time = bolt.spec->event_time ? bolt.spec->event_time(bolt.options) : std::nullopt;
    if (time) trace_upstream(graph, edges_to, static_cast<WatermarkId>(index), *time, plan);
  }
  return plan;
}

}  // namespace millrace::runtime
