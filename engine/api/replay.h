#pragma once

#include "engine/api/tuple.h"

namespace millrace {

/// Set in the id of a root whose message id had failed.
inline constexpr uint64_t kReplayedRoot = uint64_t{1} << 49U;

/// Whether it descends from a tuple that its spout emitted again, with the id of one that had
/// failed.
inline bool is_replay(const Tuple& input) {
  for (size_t at = 0; at < input.lineage().root_count; ++at) {
    if ((input.lineage().root(at) & kReplayedRoot) != 0) return true;
  }
  return false;
}

}  // namespace millrace
