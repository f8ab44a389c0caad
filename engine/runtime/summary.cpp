#include "engine/runtime/summary.h"

namespace millrace::runtime {

Totals totals_of(const Wiring& wiring, const std::map<ExecutorId, ExecutorStats>& stats) {
  Totals totals;
  for (const auto& [id, executor] : stats) {
    const ExecutorSpec& spec = wiring.executors[id];
    if (spec.kind == ExecutorKind::spout) totals.read += executor.emitted.get();
    if (spec.is_source()) totals.failed += executor.failed.get() + executor.timed_out.get();
    totals.executed += executor.executed.get();
  }
  return totals;
}

void summarise(const Wiring& wiring, const std::map<ExecutorId, ExecutorStats>& stats,
               Summary& summary) {
  for (const auto& [id, executor] : stats) {
    summary.copies.fan_out += executor.fan_out_copies.get();
    summary.copies.fragment += executor.fragment_copies.get();
    summary.copies.reassembly += executor.reassembly_copies.get();
    summary.copies.staging += executor.staging_copies.get();

    ComponentSummary& component = summary.components[wiring.executors[id].component];
    component.executed += executor.executed.get();
    // A channel's puts are what it executed; its other figures are those of its takes.
    if (wiring.executors[id].kind == ExecutorKind::channel_writer) continue;
    component.emitted += executor.emitted.get();
    component.acked += executor.acked.get();
    component.failed += executor.failed.get();
    component.timed_out += executor.timed_out.get();
    component.dropped += executor.dropped.get();
    component.latency.merge(executor.latency);
  }
}

}  // namespace millrace::runtime
