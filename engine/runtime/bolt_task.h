#pragma once

#include <memory>

#include "engine/api/bolt.h"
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
        stats_(stats) {}

  Bolt& bolt() { return *bolt_; }

  /// An exception that a replay may cure fails the tuple. Any other is let through.
  void execute(const Tuple& input) {
    try {
      bolt_->execute(input, *this);
    } catch (...) {
      on_exception(input);
    }
  }

  /// Returns whether it was already waiting for a flush.
  bool set_unflushed(bool unflushed) { return std::exchange(is_unflushed_, unflushed); }

  using Collector::ack;
  void ack(Receipts& receipts) override;
  void fail(const Tuple& input) override;
  void fail(Receipts& receipts) override;
  void reset_timeout(const Receipts& receipts) override;
  bool congested() const override { return emitter_.congested(); }

 private:
  void send(const Lineage* anchor, Values values, Route route) override;
  void send_ack(const Tuple& input) override;
  void on_exception(const Tuple& input);

  std::unique_ptr<Bolt> bolt_;
  Emitter& emitter_;
  CoreSite& site_;
  ExecutorStats& stats_;
  bool is_unflushed_ = false;
  Instant next_warning_{};
};

}  // namespace millrace::runtime
