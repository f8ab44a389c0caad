#include "engine/runtime/emitter.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::runtime {

using topo::Grouping;

Emitter::Emitter(ExecutorId id, const topo::Graph& graph, const Wiring& wiring, Courier& courier,
                 ExecutorStats& stats, uint64_t seed)
    : outlet_{courier, stats, parked_pool_frames(wiring.executors[id])} {
  const ExecutorSpec& executor = wiring.executors[id];
  outlet_.unflushed.reserve(executor.outputs.size());
  for (const topo::StreamSpec& stream : graph.components[executor.component].outputs) {
    streams_.push_back({&stream, stream.fields.size()});
  }
  const topo::Edge* previous = nullptr;
  for (const LaneId lane_id : executor.outputs) {
    const LaneSpec& spec = wiring.lanes[lane_id];
    const topo::Edge& edge = graph.edges[spec.edge];
    OutLane& lane = lanes_.emplace_back(lane_id, spec, outlet_, scramble(seed + lane_id));
    if (!edge.is_back_edge) forward_lanes_.push_back(&lane);
    if (executor.position_lane == lane_id) position_lane_ = &lane;

    std::vector<Subscriber>& subscribers = streams_[edge.stream].subscribers;
    if (std::exchange(previous, &edge) != &edge) {
      const topo::Range tasks = graph.components[edge.to].tasks;
      subscribers.push_back({edge.grouping, tasks, TaskPicker(edge, tasks.count, id)});
    }
    std::vector<OutLane*>& lane_of_task = subscribers.back().lane_of_task;
    lane_of_task.insert(lane_of_task.end(), wiring.executors[spec.to].tasks.count, &lane);
  }
}

inline Emitter::Stream& Emitter::checked_stream(Values values, Route route) {
  const auto index = static_cast<size_t>(route.stream);
  if (index >= streams_.size()) throw_misuse(values, route);
  Stream& stream = streams_[index];
  if (values.size() != stream.field_count || stream.spec->direct != (route.task != 0)) {
    throw_misuse(values, route);
  }
  return stream;
}

inline void Emitter::deliver(Emission& emission, const Subscriber& subscriber, uint32_t position) {
  OutLane& lane = *subscriber.lane_of_task[position];
  const auto target_task = static_cast<uint16_t>(subscriber.tasks.first + position);
  encode_payload(emission.values, lane.begin_tuple(emission.lineage, emission.payload_bytes,
                                                   emission.source_task, target_task));
  if (emission.lineage.root_count != 0) emission.edges ^= lane.last_edge();
  ++emission.deliveries;
}

uint64_t Emitter::emit(const Lineage& lineage, TaskId source, Values values, Route route) {
  Stream& stream = checked_stream(values, route);
  Emission emission{lineage, values, static_cast<uint32_t>(payload_size(values)),
                    static_cast<uint16_t>(source)};
  for (Subscriber& subscriber : stream.subscribers) {
    if (subscriber.grouping == Grouping::all) {
      for (uint32_t at = 0; at < subscriber.tasks.count; ++at) deliver(emission, subscriber, at);
    } else if (subscriber.grouping != Grouping::direct) {
      deliver(emission, subscriber, subscriber.picker.pick(values));
    } else if (subscriber.tasks.contains(route.task)) {
      deliver(emission, subscriber, route.task - subscriber.tasks.first);
    }
  }
  if (emission.deliveries != 1) [[unlikely]] {
    if (emission.deliveries > 1) outlet_.stats.fan_out_copies.add(emission.deliveries - 1);
    if (emission.deliveries == 0 && route.task != 0) throw_misuse(values, route);
  }
  outlet_.stats.emitted.add();
  return emission.edges;
}

void Emitter::throw_misuse(Values values, Route route) const {
  const auto index = static_cast<size_t>(route.stream);
  if (index >= streams_.size())
    throw std::invalid_argument("an emit on a stream that is not declared");
  const topo::StreamSpec& stream = *streams_[index].spec;
  const std::string name = topo::in_quotes(stream.name);
  if (values.size() != stream.fields.size()) {
    throw std::invalid_argument(
        fmt::format("an emit of {} values on stream {}, which has {} fields", values.size(), name,
                    stream.fields.size()));
  }
  if (route.task == 0) {
    throw std::invalid_argument(fmt::format("an emit on direct stream {} names no task", name));
  }
  throw std::invalid_argument(fmt::format(
      "a direct emit to task {}, which has no direct subscription to stream {}", route.task, name));
}

void Emitter::broadcast(Marker marker) {
  for (OutLane* const lane : forward_lanes_) lane->put_marker(marker, 0, {});
}

void Emitter::send_position(TaskId source, Bytes position) {
  if (position_lane_ != nullptr) position_lane_->put_marker(Marker::position, source, position);
}

bool Emitter::flush() {
  if (is_flushed()) return false;
  const uint64_t before = outlet_.frames_sent;
  std::erase_if(outlet_.unflushed, [](OutLane* lane) { return lane->flush(); });
  return outlet_.frames_sent != before;
}

}  // namespace millrace::runtime
