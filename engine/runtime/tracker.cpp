#include "engine/runtime/tracker.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::runtime {

Tracker::Tracker(ExecutorId owner, size_t expected_roots, uint64_t seed)
    : owner_(owner), seed_(seed) {
  static_assert(topo::kMaxExecutors + topo::kMaxEdges <= uint64_t{1} << (64 - kOwnerShift));
  // Address space only: a slot is touched when it is first needed.
  slots_.reserve(std::min(expected_roots, size_t{1} << 20U));
}

void Tracker::add_slot() {
  const uint64_t index = slots_.size();
  if (index == kMaxSlots) {
    throw LimitError(fmt::format("one executor has over {} tuples pending", kMaxSlots));
  }
  const uint64_t generation = scramble(seed_ + index) & kGenerationMask;
  slots_.push_back(
      {.id = uint64_t{owner_} << kOwnerShift | index << kSlotShift | generation, .edges = kNoSlot});
  first_free_ = static_cast<uint32_t>(index);
}

std::optional<Tracker::Root> Tracker::fail(RootId id) {
  Slot* const slot = find(id);
  if (slot == nullptr) return std::nullopt;
  return close(*slot);
}

void Tracker::renew(RootId id) {
  if (Slot* const slot = find(id)) slot->age = 0;
}

}  // namespace millrace::runtime
