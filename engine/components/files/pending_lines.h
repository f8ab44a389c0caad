#pragma once

#include <optional>
#include <vector>

#include "engine/api/collector.h"
#include "engine/components/files/buffer_pool.h"

namespace millrace::components {

/// Lines or records that were emitted and are not acked. An ack frees a line's slot and its hold on
/// its buffer at once, so one that stays unacked keeps no others in memory.
class PendingLines {
 public:
  struct Entry {
    std::string_view text;
    BufferPool::Buffer buffer;
    uint64_t position = 0;
    Instant due{};
    StreamId stream{};
  };

  bool empty() const { return slots_[kNone].newer == kNone; }
  const Entry& operator[](MessageId id) const { return slots_[id].entry; }

  MessageId add(Entry entry) {
    if (free_ == kNone) {
      free_ = static_cast<Index>(slots_.size());
      slots_.emplace_back();
    }
    const Index index = std::exchange(free_, slots_[free_].next);
    const Index newest = std::exchange(slots_[kNone].older, index);
    slots_[newest].newer = index;
    slots_[index] = {.entry = std::move(entry), .older = newest};
    return index;
  }

  void ack(MessageId id) {
    Slot& slot = slots_[id];
    slots_[slot.older].newer = slot.newer;
    slots_[slot.newer].older = slot.older;
    if (slot.ever_failed) --ever_failed_;
    slot.entry.buffer = {};
    slot.next = std::exchange(free_, static_cast<Index>(id));
  }

  void fail(MessageId id) {
    if (!std::exchange(slots_[id].ever_failed, true)) ++ever_failed_;
    slots_[id].next = kNone;
    (has_replay() ? slots_[last_replay_].next : first_replay_) = static_cast<Index>(id);
    last_replay_ = static_cast<Index>(id);
  }

  bool has_replay() const { return first_replay_ != kNone; }
  /// In the order in which they failed.
  MessageId take_replay() { return std::exchange(first_replay_, slots_[first_replay_].next); }

  std::optional<uint64_t> oldest_position() const {
    if (empty()) return std::nullopt;
    return slots_[slots_[kNone].newer].entry.position;
  }

  std::optional<uint64_t> oldest_failed_position() const {
    if (ever_failed_ == 0) return std::nullopt;
    Index index = slots_[kNone].newer;
    while (!slots_[index].ever_failed) index = slots_[index].newer;
    return slots_[index].entry.position;
  }

 private:
  using Index = uint32_t;
  /// This slot holds no line. It closes the ring of `older` and `newer`.
  static constexpr Index kNone = 0;

  struct Slot {
    Entry entry;
    Index older = kNone;
    Index newer = kNone;
    Index next = kNone;  // Among the free slots, or those to replay.
    bool ever_failed = false;
  };

  std::vector<Slot> slots_{1};
  Index free_ = kNone;
  Index first_replay_ = kNone;
  Index last_replay_ = kNone;
  size_t ever_failed_ = 0;
};

}  // namespace millrace::components
