#pragma once

#include "engine/api/collector.h"
#include "engine/api/context.h"

namespace millrace {

enum class Progress : uint8_t {
  done,
  more,     // Call again when there is room for output. No input comes meanwhile.
  waiting,  // The same, but only after I/O or the time given to wake_at.
};

enum class Ending : uint8_t {
  end_of_input,  // Emit final results.
  stopped,       // A signal came. Finish writing, but emit nothing that claims to be final.
};

/// A step that takes tuples. All calls come on one thread, one at a time, and none may block.
class Bolt {
 public:
  virtual ~Bolt() = default;

  /// `out` is the collector of every later call, and may be kept for timers and I/O callbacks.
  virtual void prepare(TaskContext& /*context*/, Collector& /*out*/) {}
  /// Each input must be acked, failed or added to Receipts, or else it times out.
  virtual void execute(const Tuple& input, Collector& out) = 0;
  /// Ends each turn in which the task had input or a tick: the place to start a batched write.
  virtual Progress flush(Collector& /*out*/) { return Progress::done; }
  /// Called a few times in each `message_timeout`. Reset the timeouts of inputs that wait on I/O.
  virtual void renew(Collector& /*out*/) {}
  /// The run is stopping. A bolt that has paused its input must find a way to take the rest.
  virtual void begin_stop() {}
  /// Only replays can still come. Release any input that is held back.
  virtual void drain(Collector& /*out*/) {}
  /// Nothing more can come. Called until it is done.
  virtual Progress finish(Ending /*ending*/, Collector& /*out*/) { return Progress::done; }
  virtual void cleanup() {}
};

}  // namespace millrace
