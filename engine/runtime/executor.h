#pragma once

#include <functional>
#include <vector>

#include "engine/api/context.h"
#include "engine/runtime/emitter.h"
#include "engine/runtime/meter.h"
#include "engine/runtime/site.h"
#include "engine/runtime/state/participant.h"

namespace millrace::runtime {

class Task;

/// An error may quote a tuple, which must not break the log's lines or drive a terminal.
std::string as_one_line(std::string_view message);

/// Tasks of one component on one core: what spouts and bolts have in common.
class Executor {
 public:
  Executor(ExecutorId id, CoreSite& site, ExecutorStats& stats);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Makes and opens the tasks.
  virtual void prepare() = 0;
  /// Call it after `prepare`. Throws if a task has left a stored table unclaimed.
  void check_tables();
  /// Its share of one turn of the core. The core then flushes its emitter.
  virtual void take_turn() = 0;
  virtual void on_control(const Control& control) = 0;
  /// Renews the trees whose tuples wait here, and times out its own that were not renewed.
  virtual void sweep();
  virtual void close() = 0;
  /// The process of another node has gone; and then, its new one is ready.
  virtual void sever(uint16_t node);
  virtual void join(uint16_t node, bool shares_clock);
  /// A node through which its tuples pass is lost, or is back. Several may be lost at once.
  virtual void hold_trees(bool /*is_lost*/) {}

  ExecutorId id() const { return id_; }
  bool is_finished() const { return ending_.has_value() && emitter_.is_flushed(); }
  bool has_reached_end_of_input() const { return ending_ == Marker::end; }
  bool was_cut_short() const { return ending_ == Marker::stop; }
  Emitter& emitter() { return emitter_; }
  const Emitter& emitter() const { return emitter_; }
  Instant due_of_unanchored() const {
    return probe_ == nullptr ? site_.now : probe_->due_of_unanchored(site_.now);
  }

  /// Runs `step`. An exception that names no place in the topology gets this component's.
  template <typename Step>
  void guarded(Step step) {
    try {
      step();
    } catch (...) {
      rethrow_located();
    }
  }

  /// Runs user code. An exception that the run can outlive is reported, and false is returned.
  template <typename Step>
  bool tolerantly(Step step) {
    try {
      step();
      return true;
    } catch (...) {
      report_current_exception();
      return false;
    }
  }
  /// From a catch block. Rethrows what must end the run.
  void report_current_exception();
  void report_error(std::string_view message);

  /// Call it after the turn, and before the emitter is flushed.
  void end_turn() {
    if (!has_ended() && emitter_.watermarks().has_origins()) {
      site_.wake_at(emitter_.watermarks().end_turn(site_.now, has_reason_for_silence()));
    }
  }
  /// Call it after the emitter is flushed.
  void time_back_pressure() {
    if (held_back_since_ != kNever) {
      stats_.back_pressure_time += site_.now - held_back_since_;
      if (is_only_paused_) stats_.paused_time += site_.now - held_back_since_;
    }
    held_back_since_ = kNever;
    if (!emitter_.congested() && !is_paused()) return;
    held_back_since_ = site_.now;
    is_only_paused_ = !emitter_.congested();
  }
  virtual ExecutorReading take_reading(const SampleOrder& order);
  /// Ends an interval of its own metrics, and of its tasks'.
  void collect_metrics();
  /// Tells of the errors that were too many to log.
  void sum_up_errors() const;

 protected:
  friend class Task;

  const ExecutorSpec& spec() const { return spec_; }
  const topo::Component& component() const { return component_; }
  CoreSite& site() const { return site_; }
  ExecutorStats& stats() const { return stats_; }
  /// Null but in a benchmark.
  Probe* probe() const { return probe_; }
  std::vector<InputStream>& inputs() { return inputs_; }
  bool is_paused() const { return paused_tasks_ != 0; }
  bool has_ended() const { return ending_.has_value(); }

  /// Under a light load no more tuples will join those emitted, so they need not wait for the
  /// bookkeeping and the rest of the turn. Only one executor of a turn gets to do so.
  void send_early() {
    if (!site_.is_load_light || emitter_.is_flushed()) return;
    site_.is_load_light = false;
    if (emitter_.flush()) site_.courier.hurry(site_.now);
  }
  /// Runs the ticks that are due.
  void run_ticks() {
    if (next_tick_ == kNever) return;
    if (next_tick_ <= site_.now) run_due_ticks();
    site_.wake_at(next_tick_);
  }
  /// Whether it has more to emit, though it may have emitted nothing for a while.
  virtual bool has_reason_for_silence() const = 0;
  virtual void ask_for_flush(Task& /*task*/) {}
  /// Null if it is in no checkpoints.
  Participant* participant() { return participant_ ? &*participant_ : nullptr; }
  /// With `state`, nothing may happen before a checkpoint exists that can undo it.
  bool awaits_first_checkpoint() const {
    return site_.checkpoint_committed == 0 && site_.node.store;
  }
  /// Takes the snapshot that is ordered, and sends the barrier on. Call it until it returns true.
  bool pass_barrier();
  /// Sends `end` or `stop`, after which it emits nothing.
  void end_with(Marker marker);

 private:
  struct Tick {
    Task* task;
    Duration period;
    Instant next;
    std::function<void()> run;
  };

  void run_due_ticks();
  [[noreturn]] void rethrow_located() const;

  ExecutorId id_;
  const ExecutorSpec& spec_;
  const topo::Component& component_;
  CoreSite& site_;
  ExecutorStats& stats_;
  Probe* probe_ = site_.node.probe_of(id_);
  Emitter emitter_;
  uint32_t paused_tasks_ = 0;
  std::vector<InputStream> inputs_;
  std::deque<Tick> ticks_;
  Instant next_tick_ = kNever;
  std::optional<Marker> ending_;

  Config config_;
  std::vector<Task*> all_tasks_;
  std::optional<Participant> participant_;
  bool has_opened_ = false;
  Instant held_back_since_ = kNever;
  bool is_only_paused_ = false;
  Instant outside_period_end_{};
  Duration most_outside_work_{};
  std::unique_ptr<Meter> meter_;  // Only with an observer.
  Instant collected_at_;
  std::unique_ptr<ComponentStats> collected_;  // Only with a consumer.
  Instant error_window_end_{};
  uint32_t errors_in_window_ = 0;
  uint64_t unlogged_errors_ = 0;
};

}  // namespace millrace::runtime
