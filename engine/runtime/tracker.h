#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "engine/api/collector.h"
#include "engine/api/replay.h"
#include "engine/runtime/wiring.h"

namespace millrace::runtime {

/// The executor that owns the tree, the replay bit, a slot of its tracker, and that slot's
/// generation.
using RootId = uint64_t;

/// Timeouts count sweeps rather than time, so a stalled core cannot expire its own roots at once.
inline constexpr uint8_t kSweepsPerTimeout = 4;

/// The open tuple trees of one source executor. A tree is the XOR of its edge ids, each applied
/// once when its tuple is emitted and once when it is acked, so it is zero when the tree is
/// complete.
class Tracker {
 public:
  struct Root {
    MessageId message = 0;
    Instant due{};
    uint32_t task = 0;  // Position among the executor's tasks.
  };

  /// A `seed` that differs between processes keeps an earlier one's acks from matching.
  Tracker(ExecutorId owner, size_t expected_roots, uint64_t seed);

  static ExecutorId owner_of(RootId root) { return static_cast<ExecutorId>(root >> kOwnerShift); }

  RootId open(Root root, bool is_replay = false) {
    if (first_free_ == kNoSlot) add_slot();
    Slot& slot = slots_[first_free_];
    first_free_ = static_cast<uint32_t>(slot.edges);
    ++open_roots_;
    slot.id = (slot.id & ~(kGenerationMask | kReplayedRoot)) | ((slot.id + 1) & kGenerationMask) |
              (is_replay ? kReplayedRoot : 0);
    slot.edges = 0;
    slot.message = root.message;
    slot.due = root.due;
    slot.task = root.task;
    slot.age = 0;
    slot.is_open = true;
    return slot.id;
  }
  /// Returns the root if this completes its tree. A root that is not open is ignored, here and
  /// below.
  std::optional<Root> apply(RootId id, uint64_t edges) {
    Slot* const slot = find(id);
    if (slot == nullptr) return std::nullopt;
    slot->edges ^= edges;
    if (slot->edges != 0) return std::nullopt;
    return close(*slot);
  }
  /// Adds the edges of the root's own tuples, which never completes it.
  void start(RootId id, uint64_t edges) { slots_[slot_of(id)].edges = edges; }
  std::optional<Root> fail(RootId id);
  void renew(RootId id);

  /// Closes, and hands to `on_timeout`, each root that a whole timeout has passed unrenewed.
  template <typename OnTimeout>
  void sweep(OnTimeout on_timeout) {
    for (Slot& slot : slots_) {
      if (slot.is_open && ++slot.age > kSweepsPerTimeout) on_timeout(close(slot));
    }
  }

  template <typename OnFailed>
  void fail_all(OnFailed on_failed) {
    for (Slot& slot : slots_) {
      if (slot.is_open) on_failed(close(slot));
    }
  }

  size_t open_roots() const { return open_roots_; }

 private:
  static constexpr unsigned kSlotShift = 24;
  static constexpr unsigned kOwnerShift = 50;
  static constexpr uint64_t kGenerationMask = (uint64_t{1} << kSlotShift) - 1;
  static constexpr uint64_t kMaxSlots = kReplayedRoot >> kSlotShift;
  static constexpr uint32_t kNoSlot = ~uint32_t{0};

  struct Slot {
    RootId id = 0;
    uint64_t edges = 0;  // In a free slot, the next free one.
    MessageId message = 0;
    Instant due{};
    uint32_t task = 0;
    uint8_t age = 0;
    bool is_open = false;
  };

  static size_t slot_of(RootId id) { return (id >> kSlotShift) & (kMaxSlots - 1); }
  Slot* find(RootId id) {
    if (slot_of(id) >= slots_.size()) return nullptr;
    Slot& slot = slots_[slot_of(id)];
    return slot.is_open && slot.id == id ? &slot : nullptr;
  }
  Root close(Slot& slot) {
    slot.is_open = false;
    slot.edges = std::exchange(first_free_, static_cast<uint32_t>(slot_of(slot.id)));
    --open_roots_;
    return {slot.message, slot.due, slot.task};
  }
  void add_slot();

  ExecutorId owner_;
  uint64_t seed_;
  std::vector<Slot> slots_;
  uint32_t first_free_ = kNoSlot;
  size_t open_roots_ = 0;
};

}  // namespace millrace::runtime
