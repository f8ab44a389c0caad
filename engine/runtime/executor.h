#pragma once

#include <functional>
#include <vector>

#include "engine/api/context.h"
#include "engine/runtime/emitter.h"
#include "engine/runtime/site.h"

namespace millrace::runtime {

class Task;

/// Tasks of one component on one core: what spouts and bolts have in common.
class Executor {
 public:
  Executor(ExecutorId id, CoreSite& site, ExecutorStats& stats);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Makes and opens the tasks.
  virtual void prepare() = 0;
  /// Its share of one turn of the core. The core then flushes its emitter.
  virtual void take_turn() = 0;
  virtual void on_control(const Control& control) = 0;
  /// Renews the trees whose tuples wait here, and times out its own that were not renewed.
  virtual void sweep();
  virtual void close() = 0;

  bool is_finished() const { return ending_.has_value() && emitter_.is_flushed(); }
  bool was_cut_short() const { return ending_ == Marker::stop; }
  Emitter& emitter() { return emitter_; }

  /// Runs `step`. An exception that names no place in the topology gets this component's.
  template <typename Step>
  void guarded(Step step) {
    try {
      step();
    } catch (...) {
      rethrow_located();
    }
  }

 protected:
  friend class Task;

  ExecutorId id() const { return id_; }
  const ExecutorSpec& spec() const { return spec_; }
  const topo::Component& component() const { return component_; }
  CoreSite& site() const { return site_; }
  ExecutorStats& stats() const { return stats_; }
  std::vector<InputStream>& inputs() { return inputs_; }
  bool is_paused() const { return paused_tasks_ != 0; }
  bool has_ended() const { return ending_.has_value(); }

  /// Runs the ticks that are due, unless output is congested.
  void run_ticks() {
    if (next_tick_ == kNever || emitter_.congested()) return;
    if (next_tick_ <= site_.now) run_due_ticks();
    site_.wake_at(next_tick_);
  }
  virtual void after_tick(Task& /*task*/) {}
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
  Emitter emitter_;
  uint32_t paused_tasks_ = 0;
  std::vector<InputStream> inputs_;
  std::deque<Tick> ticks_;
  Instant next_tick_ = kNever;
  std::optional<Marker> ending_;
};

}  // namespace millrace::runtime
