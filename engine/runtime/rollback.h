// With `state`, a failure that a replay may cure ends the run of every node, which then starts
// again from the last checkpoint. Its links have new incarnations, so nothing in flight survives.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "alloc/clock.h"
#include "topo/graph.h"

namespace millrace::runtime {

struct Setback {
  enum class Cause : uint8_t { peer_restart, crash, outage, tuple };

  Cause cause = Cause::peer_restart;
  uint64_t tuple = 0;  // A hash of its values, and of the bolt that failed it.
};

/// What a run remembers from one epoch to the next.
class Rollbacks {
 public:
  /// Each tuple has its own few tries. This ends a run whose failing tuple differs at each replay.
  static constexpr uint32_t kMaxFailedTuplesInARow = 1000;

  /// How often that tuple has failed.
  uint32_t tries_of(uint64_t tuple) const {
    const auto found = tries_.find(tuple);
    return found == tries_.end() ? 0 : found->second;
  }
  uint64_t count() const { return count_; }
  /// If not, such a failure ends the run.
  bool allows(Setback::Cause cause) const;

  /// The epoch that has just ended got somewhere.
  void note_progress() { in_a_row_.clear(); }
  /// It did so for long, so a tuple that fails now only looks like those that failed before it.
  void forget_tries() { tries_.clear(); }
  /// Returns how long to wait before the next epoch.
  Duration add(const Setback& setback);

 private:
  std::map<uint64_t, uint32_t> tries_;
  std::map<Setback::Cause, uint32_t> in_a_row_;
  uint64_t count_ = 0;
};

/// An error if a spout of that node reads a pipe. No rollback may then follow a sudden end, since
/// it would go on in the middle of a record, and exit with 0.
std::optional<std::string> loss_of_piped_input(const topo::Graph& graph, uint32_t node);

/// Standard input or output, a pipe or a device: what cannot be read or written a second time.
bool is_pipe(const std::string& path);
bool reads_pipe(const topo::Component& component);

}  // namespace millrace::runtime
