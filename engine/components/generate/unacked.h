#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "engine/api/spout.h"

namespace millrace::components {

/// The numbers of generated tuples that are not acked. An emit and an ack each touch one slot;
/// finding the oldest, which is rare, scans them.
class Unacked {
 public:
  struct Entry {
    uint64_t number = kFree;
    Instant due{};
    bool ever_failed = false;
  };

  const Entry& operator[](MessageId id) const { return slots_[id]; }

  MessageId add(uint64_t number, Instant due) {
    if (free_.empty()) {
      free_.push_back(slots_.size());
      slots_.emplace_back();
      free_.reserve(slots_.capacity());
    }
    const MessageId id = free_.back();
    free_.pop_back();
    slots_[id] = {number, due};
    return id;
  }

  void ack(MessageId id) {
    if (slots_[id].ever_failed) --ever_failed_;
    slots_[id] = {};
    free_.push_back(id);
  }

  void fail(MessageId id) {
    if (!std::exchange(slots_[id].ever_failed, true)) ++ever_failed_;
    replays_.push_back(id);
  }

  bool has_replay() const { return !replays_.empty(); }
  MessageId take_replay() {
    const MessageId id = replays_.front();
    replays_.pop_front();
    return id;
  }

  /// Where a later run should go on from, given the number that comes `next`.
  uint64_t position(PositionOf which, uint64_t next) const {
    if (which == PositionOf::emitted && ever_failed_ == 0) return next;
    for (const Entry& slot : slots_) {
      if (which == PositionOf::settled || slot.ever_failed) next = std::min(next, slot.number);
    }
    return next;
  }

 private:
  static constexpr uint64_t kFree = UINT64_MAX;

  std::vector<Entry> slots_;
  std::vector<MessageId> free_;
  std::deque<MessageId> replays_;
  size_t ever_failed_ = 0;
};

}  // namespace millrace::components
