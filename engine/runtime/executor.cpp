#include "engine/runtime/executor.h"

#include <fmt/core.h>

#include "alloc/log.h"
#include "engine/runtime/task.h"

namespace millrace::runtime {
namespace {

constexpr uint32_t kErrorsLoggedInWindow = 5;
constexpr Duration kErrorWindow = std::chrono::seconds(10);
constexpr size_t kMaxErrorBytes = 1000;

template <typename Kind>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

}  // namespace

std::string as_one_line(std::string_view message) {
  std::string line(message.substr(0, kMaxErrorBytes));
  std::ranges::replace_if(line, [](unsigned char each) { return each < ' ' || each == 0x7f; }, ' ');
  return line;
}

Executor::Executor(ExecutorId id, CoreSite& site, ExecutorStats& stats)
    : id_(id),
      spec_(site.node.wiring.executors[id]),
      component_(site.node.graph.components[spec_.component]),
      site_(site),
      stats_(stats),
      emitter_(id, site.node, site.courier, stats),
      config_(Config(site.node.graph.config).overlay(Config(component_.config))),
      collected_at_(site.now) {
  if (!site.node.graph.settings.metrics_consumers.empty())
    collected_ = std::make_unique<ComponentStats>();
  if (spec_.is_checkpointed) participant_.emplace(id, site, all_tasks_);
  if (probe_ != nullptr) probe_->attach(site.node, stats);
}

void Executor::check_tables() {
  has_opened_ = true;
  for (Task* const task : all_tasks_) {
    if (task->stored() == nullptr) continue;
    for (const auto& [name, table] : task->stored()->tables) {
      if (task->tables().contains(name)) continue;
      throw FatalError(component_.where,
                       fmt::format("{} has the stored table {}, which it no longer keeps",
                                   in_quotes(component_.name), in_quotes(name)),
                       fmt::format("keep it, or add --drop-state {}", component_.name));
    }
  }
}

bool Executor::pass_barrier() {
  if (!participant_->take_snapshot()) return false;
  if (!has_ended()) emitter_.send_barrier(participant_->last());
  return true;
}

void Executor::sweep() {
  for (const OutLane& lane : emitter_.lanes()) lane.renew_unsent(site_.acker);
}

void Executor::sever(uint16_t node) {
  const Wiring& wiring = site_.node.wiring;
  for (OutLane& lane : emitter_.lanes()) {
    if (lane.receiving_node() != node) continue;
    const LaneSpec& spec = wiring.lanes[lane.id()];
    // A position would vouch for tuples that were lost, and a watermark make their replays late.
    const bool has_watermarks = !wiring.watermarks.by_edge[spec.edge].empty();
    const bool misleads = spec.carries_exact_positions || has_watermarks;
    lane.sever(/*keeps_unsent=*/!misleads || !spec_.is_tracked());
    emitter_.watermarks().repeat_idleness(lane);
  }
}

void Executor::join(uint16_t node, bool /*shares_clock*/) {
  for (OutLane& lane : emitter_.lanes()) {
    if (lane.receiving_node() == node) lane.join();
  }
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
      tolerantly(std::ref(tick.run));
      ask_for_flush(*tick.task);
    }
    next_tick_ = std::min(next_tick_, tick.next);
  }
}

void Executor::report_error(std::string_view message) {
  ++stats_.errors;
  stats_.last_error = as_one_line(message);
  if (site_.now >= error_window_end_) {
    error_window_end_ = site_.now + kErrorWindow;
    errors_in_window_ = 0;
  }
  if (errors_in_window_ == kErrorsLoggedInWindow) {
    ++unlogged_errors_;
    return;
  }
  ++errors_in_window_;
  if (site_.node.on_error) site_.node.on_error(component_.name, stats_.last_error);
  logging::warn(fmt::format("in {}: {}", in_quotes(component_.name), stats_.last_error));
}

void Executor::sum_up_errors() const {
  if (unlogged_errors_ == 0) return;
  logging::warn(fmt::format("in {}: {} errors in all, of which the last was: {}",
                            in_quotes(component_.name), stats_.errors, stats_.last_error));
}

void Executor::report_current_exception() {
  try {
    throw;
  } catch (const FailTuple&) {
    return;
  } catch (const std::exception& error) {
    // A spout's broken emit belongs to no tuple that could be failed, and would come again for
    // ever.
    const bool is_fatal = is_a<FatalError>(error) || is_a<ProtocolError>(error) ||
                          is_a<LimitError>(error) || is_a<std::bad_alloc>(error) ||
                          (spec_.is_source() && is_a<MisuseError>(error));
    if (is_fatal) throw;
    report_error(error.what());
  } catch (...) {
    report_error("it threw something that is no std::exception");
  }
}

void Executor::collect_metrics() {
  const Duration interval = site_.now - std::exchange(collected_at_, site_.now);
  for (Task* const task : all_tasks_) {
    MetricPoints points;
    tolerantly([&] { points = task->metrics().collect(); });
    stats_.remember(points);
    if (!collected_ || points.empty()) continue;
    site_.board.post(
        MetricsBatch{component_.name, {task->task_id(), 1}, interval, std::move(points)});
  }
  if (!collected_) return;
  ComponentStats now;
  stats_.add_to(now, spec_.is_source());
  site_.board.post(MetricsBatch{component_.name, spec_.tasks, interval,
                                points_between(*collected_, now, interval, spec_.is_source()),
                                now.errors > collected_->errors ? now.last_error : ""});
  *collected_ = std::move(now);
}

ExecutorReading Executor::take_reading(const SampleOrder& order) {
  if (!meter_) meter_ = std::make_unique<Meter>(id_, site_, emitter_, stats_);
  // A consumer's intervals are its own.
  if (!collected_) collect_metrics();
  return meter_->read(order);
}

void Executor::rethrow_located() const {
  const std::string name = in_quotes(component_.name);
  try {
    throw;
  } catch (const LimitError& error) {
    throw FatalError(component_.where, fmt::format("in {}, {}", name, error.what()),
                     "make the data smaller, or spread it over more tasks");
  } catch (const std::bad_alloc&) {
    throw FatalError(component_.where, fmt::format("{} ran out of memory", name),
                     "give the process more, or spread what it keeps over more nodes");
  } catch (const std::exception& error) {
    if (is_a<FatalError>(error) || is_a<ProtocolError>(error)) throw;
    throw FatalError(component_.where, fmt::format("{} failed: {}", name, error.what()),
                     "correct the component or its input, and run again");
  }
}

}  // namespace millrace::runtime
