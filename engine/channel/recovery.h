// The blocking work on a log, before and after a run. A crash at any point of it does no harm.
#pragma once

#include <optional>
#include <vector>

#include "engine/channel/directory.h"

namespace millrace::channel {

struct Segment {
  SegmentId id;
  uint64_t bytes = 0;  // Of whole, durable commits.
};

struct Recovered {
  std::vector<Segment> segments;  // Numbered without a gap. None if nothing was ever committed.
  State state;
  Place last_commit;
  uint64_t sequence = 0;  // The last commit's.
  uint64_t end_record = 0;
  bool cut_torn_commit = false;

  /// No segment is appended to after recovery, so a cut commit can never come back.
  Place next_place() const {
    return {segments.empty() ? kFirstSegment : segments.back().id.number + 1, 0};
  }
};

/// Finds the last whole commit and makes it durable, then removes all that follows it and all that
/// it shows to be consumed. What lies before `trusted`, the place of a commit, is not read again.
Recovered recover(Directory& directory, Place trusted = {});

/// Commits `state` in a segment of its own, and removes the segments that this frees.
void commit_alone(Directory& directory, const Recovered& log, uint64_t salt, const State& state);

/// Removes every segment or, after a crash, none. Other files stay.
void discard(Directory& directory);

}  // namespace millrace::channel
