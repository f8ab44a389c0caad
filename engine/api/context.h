#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/api/collector.h"
#include "engine/api/config.h"
#include "engine/api/error.h"
#include "engine/api/metrics.h"
#include "engine/api/tuple.h"
#include "net/file_descriptor.h"
#include "net/io.h"
#include "topo/graph.h"

namespace millrace {

namespace net {
class FeedPort;  // In net/feed.h.
}

using net::Io;
using IoOperation = net::Operation;
using net::FileDescriptor;
using net::kNonBlockingPipe;
using net::kNoOffset;
using TaskRange = topo::Range;
using topo::Grouping;
using topo::Guarantee;

/// Rises with each checkpoint of one run.
using CheckpointId = uint64_t;

class StateTable;  // In state_table.h.

/// The tracked tuples that a bolt has settled in this run.
struct Settled {
  uint64_t acked = 0;
  uint64_t failed = 0;
};

/// The shape of the whole topology.
struct TopologyLayout {
  struct Component {
    std::string name;
    TaskRange tasks;
    std::vector<topo::StreamSpec> outputs;
  };

  struct Subscription {
    std::string from;
    std::string stream;
    std::string to;
    Grouping grouping;
    std::vector<std::string> key_fields;
  };

  std::string name;
  uint32_t nodes = 1;
  std::vector<Component> components{};
  std::vector<Subscription> subscriptions{};
};

/// A task's view of the engine. It outlives the task, and only the task's own thread may use it.
class TaskContext {
 public:
  virtual ~TaskContext() = default;

  virtual const std::string& component() const = 0;
  virtual TaskId task_id() const = 0;
  /// From 0 to task_count() - 1.
  virtual uint32_t task_index() const = 0;
  virtual uint32_t task_count() const = 0;
  /// These two throw std::out_of_range for an unknown name.
  virtual TaskRange tasks_of(std::string_view component) const = 0;
  virtual StreamId stream(std::string_view name) const = 0;
  /// Throws std::out_of_range for an id that no task has.
  virtual const std::string& component_of(TaskId task) const = 0;
  virtual std::span<const InputStream> inputs() const = 0;
  /// Whether any bolt or channel subscribes to it.
  virtual bool is_read(StreamId stream) const = 0;
  /// A copy, which is made for each call.
  virtual TopologyLayout layout() const { return {}; }
  /// Follows another bolt. Null unless all of it runs on this node.
  virtual std::function<Settled()> watch(std::string_view /*bolt*/) const { return {}; }

  /// The topology's keys, overlaid with the component's.
  virtual const Config& config() const = 0;
  virtual Metrics& metrics() = 0;

  /// Whether spouts get `ack` and `fail`. If not, they need keep nothing for replay.
  virtual bool is_tracked() const = 0;
  /// Whether this run continues an earlier one, whose output must be kept.
  virtual bool is_resuming() const = 0;
  /// What Spout::save_position last stored, in a run that resumes.
  virtual std::optional<std::string> stored_position() const = 0;

  /// The topology's, but at-least-once for a source that cannot replay, up to its channel.
  virtual Guarantee guarantee() const = 0;
  /// Call it from `prepare` or `open`. With `state`, it fills the table from the last checkpoint,
  /// and puts it in each later one. The table must last as long as the task.
  virtual void keep(std::string_view name, StateTable& table) = 0;
  /// What `prepare_commit` noted in the checkpoint that this run goes on from.
  virtual std::optional<std::string> stored_note() const = 0;
  /// Whether sources may emit again, and not as replays, tuples that the stored state already
  /// reflects. Never under exactly-once, or after a clean stop that left no tuple failed.
  virtual bool may_repeat_input() const = 0;
  /// Where a sink may stage what is not committed; empty if the task is in no checkpoints. All
  /// tasks share it, and --fresh empties it.
  virtual std::string state_directory() const = 0;

  /// How long the stop may take. Ask in `begin_stop`, since `millrace kill -w` sets it.
  virtual Duration stop_timeout() const { return topo::Settings().stop_timeout; }

  /// The time at the start of the current batch of work.
  virtual Instant now() const = 0;
  /// Calls `tick` each `period`, or later while a bolt's output is congested. A spout's never
  /// waits.
  virtual void every(Duration period, std::function<void()> tick) = 0;
  /// Keeps the core from sleeping past `when`. Call it again from each `next` or `finish` that
  /// returns `waiting`.
  virtual void wake_at(Instant when) = 0;

  /// Asynchronous files and pipes. Operations in flight are cancelled before a task is destroyed.
  virtual Io& io() = 0;
  /// Where a thread of the task's own should run, as Offload's does. Empty for anywhere.
  virtual std::vector<unsigned> helper_cpus() const { return {}; }
  /// One of its node's `ports`, which an option of the type `node_port` must name.
  virtual net::FeedPort& port(std::string_view name) = 0;
  /// A bolt's own back-pressure: while paused, it gets no tuple after the current one.
  virtual void pause_input() = 0;
  virtual void resume_input() = 0;
  /// For a bolt's I/O callbacks: has Bolt::flush called as soon as there is room for output.
  virtual void ask_for_flush() {}
  /// Adds time that another thread or process has worked for this task to its capacity. An executor
  /// counts that of its busiest task.
  virtual void count_outside_work(Duration /*time*/) {}
};

}  // namespace millrace
