#pragma once

#include "engine/api/context.h"
#include "engine/runtime/executor.h"

namespace millrace::runtime {

/// The engine's side of one instance of a component.
class Task : public TaskContext {
 public:
  Task(Executor& executor, TaskId id) : executor_(executor), id_(id) {}

  const std::string& component() const final { return executor_.component().name; }
  TaskId task_id() const final { return id_; }
  uint32_t task_index() const final { return id_ - executor_.component().tasks.first; }
  uint32_t task_count() const final { return executor_.component().tasks.count; }
  TaskRange tasks_of(std::string_view component) const final;
  StreamId stream(std::string_view name) const final;
  std::span<const InputStream> inputs() const final { return executor_.inputs(); }

  bool is_tracked() const final { return executor_.site().node.is_tracked(); }
  bool is_resuming() const final { return executor_.site().node.start.verdict == Verdict::resume; }
  std::optional<std::string> stored_position() const final;

  Instant now() const final { return executor_.site().now; }
  void every(Duration period, std::function<void()> tick) final;
  void wake_at(Instant when) final { executor_.site().wake_at(when); }

  Io& io() final { return executor_.site().io; }
  void pause_input() final;
  void resume_input() final;

 private:
  Executor& executor_;
  TaskId id_;
  bool is_paused_ = false;
};

}  // namespace millrace::runtime
