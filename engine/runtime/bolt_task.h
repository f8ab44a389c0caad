#pragma once

#include <memory>

#include "engine/api/bolt.h"
#include "engine/runtime/debug.h"
#include "engine/runtime/task.h"

namespace millrace::runtime {

/// A bolt with its context and its collector.
class BoltTask final : public Task, public Collector {
 public:
  BoltTask(Executor& executor, TaskId id, std::unique_ptr<Bolt> bolt, CoreSite& site,
           ExecutorStats& stats)
      : Task(executor, id),
        bolt_(std::move(bolt)),
        emitter_(executor.emitter()),
        site_(site),
        stats_(stats) {
    serializers_ = serializers();
  }

  Bolt& bolt() { return *bolt_; }

  /// An exception that a replay may cure fails the tuple. Any other is let through.
  void execute(const Tuple& input) {
    if (is_debugging()) [[unlikely]]
      log_input(*this, "executes", input);
    if (!executor().tolerantly([&] { bolt_->execute(input, *this); })) fail(input);
  }

  /// Returns whether it was already waiting for a flush.
  bool set_unflushed(bool unflushed) { return std::exchange(is_unflushed_, unflushed); }

  using Collector::ack;
  void ack(Receipts& receipts) override;
  void fail(const Tuple& input) override;
  void fail(Receipts& receipts) override;
  void reset_timeout(const Receipts& receipts) override;
  void reset_timeout(const Tuple& input) override { site_.acker.renew(input.lineage()); }
  void report_error(std::string_view message) override { executor().report_error(message); }
  bool congested() const override { return emitter_.congested(); }

 private:
  TaskIds send(const Lineage* anchor, Values values, Route route) override;
  TaskIds send_joined(std::span<const Lineage* const> anchors, Values values, Route route) override;
  void send_ack(const Tuple& input) override;

  std::unique_ptr<Bolt> bolt_;
  Emitter& emitter_;
  CoreSite& site_;
  ExecutorStats& stats_;
  bool is_unflushed_ = false;
  std::vector<RootId> joined_roots_;
};

}  // namespace millrace::runtime
