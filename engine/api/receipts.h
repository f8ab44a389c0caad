#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/api/tuple.h"

namespace millrace {

/// Inputs to be acked or failed together after `execute` has returned, as a sink does once a write
/// is durable. Keeps its memory, so reuse it.
class Receipts {
 public:
  struct Entry {
    uint64_t root;
    uint64_t edges;  // XOR of the edge ids.
  };

  void add(const Tuple& input) {
    if (!input.is_tracked() || !input.try_hand_over()) return;
    if (tuples_++ == 0) since_ = input.lineage().executed_at;
    for (size_t i = 0; i < input.lineage().root_count; ++i) {
      const uint64_t root = input.lineage().root(i);
      if (entries_.empty() || entries_.back().root != root) entries_.push_back({root, 0});
      entries_.back().edges ^= input.edge();
    }
  }

  /// Untracked tuples need no receipt, and leave it empty.
  bool empty() const { return entries_.empty(); }
  size_t tuples() const { return tuples_; }
  /// When the first was executed.
  Instant since() const { return since_; }
  std::span<const Entry> entries() const { return entries_; }
  void clear() {
    entries_.clear();
    tuples_ = 0;
  }

 private:
  std::vector<Entry> entries_;
  size_t tuples_ = 0;
  Instant since_{};
};

}  // namespace millrace
