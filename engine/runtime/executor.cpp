#include "engine/runtime/executor.h"

#include <fmt/core.h>

namespace millrace::runtime {

Executor::Executor(ExecutorId id, CoreSite& site, ExecutorStats& stats)
    : id_(id),
      spec_(site.node.wiring.executors[id]),
      component_(site.node.graph.components[spec_.component]),
      site_(site),
      stats_(stats),
      emitter_(id, site.node.graph, site.node.wiring, site.courier, stats, site.node.seed) {}

void Executor::sweep() {
  for (const OutLane& lane : emitter_.lanes()) lane.renew_unsent(site_.acker);
}

void Executor::end_with(Marker marker) {
  emitter_.broadcast(marker);
  ending_ = marker;
  site_.has_worked = true;
}

void Executor::run_due_ticks() {
  next_tick_ = kNever;
  const size_t count = ticks_.size();  // A tick may add another, which would void an iterator.
  for (size_t index = 0; index < count; ++index) {
    Tick& tick = ticks_[index];
    if (tick.next <= site_.now) {
      // Ticks that were missed are not made up for, and the rest keep their phase.
      tick.next += tick.period * ((site_.now - tick.next) / tick.period + 1);
      tick.run();
      after_tick(*tick.task);
    }
    next_tick_ = std::min(next_tick_, tick.next);
  }
}

void Executor::rethrow_located() const {
  const std::string name = in_quotes(component_.name);
  try {
    throw;
  } catch (const FatalError&) {
    throw;
  } catch (const ProtocolError&) {
    throw;
  } catch (const LimitError& error) {
    throw FatalError(component_.where, fmt::format("in {}, {}", name, error.what()),
                     "split the data into smaller tuples");
  } catch (const std::exception& error) {
    throw FatalError(component_.where, fmt::format("{} failed: {}", name, error.what()),
                     "correct the component or its input, and run again");
  }
}

}  // namespace millrace::runtime
