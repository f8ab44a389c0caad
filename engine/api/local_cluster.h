#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "engine/api/component_stats.h"
#include "engine/api/topology_builder.h"

namespace millrace {

/// Runs a topology inside a test: every task on the calling thread, only during these calls, on a
/// clock that stands still unless the test moves it. It is the engine's own core, with no pinning
/// and no network; `nodes` and `cores` are left aside.
///
/// Each call throws std::runtime_error if the run fails, or is still busy after kMaxTurns.
class LocalCluster {
 public:
  static constexpr uint64_t kMaxTurns = 1'000'000;

  /// Validates the topology and opens its tasks. Throws std::invalid_argument with every error.
  explicit LocalCluster(const Topology& topology);
  LocalCluster(const LocalCluster&) = delete;
  LocalCluster& operator=(const LocalCluster&) = delete;
  /// Closes the tasks, as a crash would find them, unless the run has ended.
  ~LocalCluster();

  /// Until nothing is left to do at this instant.
  void run_until_idle();
  /// Until `is_met`, which is asked after each turn, as suits an endless spout. False if the
  /// topology fell idle first.
  bool run_until(const std::function<bool()>& is_met);
  /// Moves the clock by `time`, stopping at each tick and timeout on the way until all is idle.
  void advance(Duration time);
  /// Moves the clock as far as it takes for the spouts to be exhausted and the bolts to finish.
  void run_to_end();
  /// Stops cleanly, as SIGTERM does.
  void stop();

  /// Whether spouts are asked for tuples. It starts active.
  void activate();
  void deactivate();

  Instant now() const;
  bool has_ended() const;
  /// Ends an interval of the metrics. Throws std::out_of_range for an unknown name.
  ComponentStats stats(std::string_view component);

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace millrace
