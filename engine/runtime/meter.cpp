#include "engine/runtime/meter.h"

#include <algorithm>
#include <utility>

#include "alloc/log.h"
#include "engine/runtime/debug.h"
#include "engine/runtime/emitter.h"

namespace millrace::runtime {

Meter::Meter(ExecutorId id, const CoreSite& site, Emitter& emitter, const ExecutorStats& stats)
    : id_(id),
      spec_(site.node.wiring.executors[id]),
      site_(site),
      emitter_(emitter),
      stats_(stats) {
  const std::vector<topo::Edge>& edges = site.node.graph.edges;
  for (uint32_t edge = 0; edge < edges.size(); ++edge) {
    if (edges[edge].from == spec_.component) edges_.push_back(edge);
  }
}

ExecutorReading Meter::read(const SampleOrder& order) {
  if (std::exchange(order_, order.serial) != order.serial) obey(order);
  ExecutorReading reading{.id = id_,
                          .component = spec_.component,
                          .first_task = spec_.tasks.first,
                          .tasks = spec_.tasks.count,
                          .core = site_.node.directory[id_].core,
                          .is_source = spec_.is_source(),
                          .tally = tally(),
                          .last_error = stats_.last_error,
                          .samples = samples_};
  for (const auto& [name, point] : stats_.metrics) {
    if (reading.metrics.size() == kMaxUserMetrics) {
      logging::warn_once("many metrics",
                         "the console shows only the first 1,000 metrics of an executor, by name");
      break;
    }
    reading.metrics.push_back({name, point.value, point.is_increment});
  }
  return reading;
}

Tally Meter::tally() {
  Tally tally;
  const auto time = [&](Count count, Duration value) {
    tally[count] = static_cast<uint64_t>(std::max<int64_t>(value.count(), 0));
  };
  tally[Count::readings] = ++readings_;
  tally[Count::executed] = stats_.executed.get();
  tally[Count::errors] = stats_.errors;
  time(Count::watched_time, site_.now - site_.running_since);
  Duration own_time = stats_.execute_time + stats_.called_time;
  for (const OutLane& lane : emitter_.lanes()) own_time -= lane.time_in_calls();
  time(Count::execute_time, own_time);
  time(Count::parked_time, stats_.back_pressure_time - stats_.paused_time);
  time(Count::paused_time, stats_.paused_time);
  // A channel's puts are what it executed; its other figures are those of its takes.
  if (spec_.kind == ExecutorKind::channel_writer) return tally;
  tally[Count::emitted] = stats_.emitted.get();
  tally[Count::transferred] = stats_.transferred();
  tally[Count::acked] = stats_.acked.get();
  tally[Count::failed] = stats_.failed.get();
  tally[Count::timed_out] = stats_.timed_out.get();
  time(Count::process_time, stats_.process_time());
  time(Count::complete_time, stats_.complete_time);
  tally.latency = spread_of(stats_.latency);
  Spread parked;
  for (const OutLane& lane : emitter_.lanes()) {
    const auto edge = std::ranges::lower_bound(edges_, site_.node.wiring.lanes[lane.id()].edge);
    const auto place = static_cast<uint64_t>(edge - edges_.begin());
    tally.sent.add(place, lane.tuples());
    if (!lane.is_parked() || parked.at(place) > 0) continue;
    parked.add(place, 1);
    found_parked_.add(place, 1);
  }
  tally.found_parked = found_parked_;
  return tally;
}

void Meter::obey(const SampleOrder& order) {
  samples_.clear();
  emitter_.untap();
  const topo::Component& component = site_.node.graph.components[spec_.component];
  const auto stream = std::ranges::find(component.outputs, order.stream, &StreamSpec::name);
  if (component.name != order.component || stream == component.outputs.end()) return;
  emitter_.tap(static_cast<StreamId>(stream - component.outputs.begin()),
               [this](TaskId source, Values values) {
                 samples_.push_back({order_, source, shown(values)});
                 return samples_.size() < kSamples;
               });
}

}  // namespace millrace::runtime
