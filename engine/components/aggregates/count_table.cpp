#include "engine/components/aggregates/count_table.h"

#include <bit>
#include <random>

#include "engine/api/basics.h"

namespace millrace::components {
namespace {

constexpr size_t kFirstSlots = 64;
// A sparse index is cheap beside the entries, and each collision is a mispredicted branch.
constexpr size_t kMinSlotsPerKey = 4;

}  // namespace

CountTable::CountTable() {
  std::random_device entropy;
  for (uint64_t& seed : seeds_) seed = std::uniform_int_distribution<uint64_t>()(entropy);
  rebuild_index(kFirstSlots);
}

CountTable::Entry CountTable::long_entry(std::string_view key, Kind kind) const {
  return {.low = hash_value(key, seeds_[0]),
          .high = 0,
          .size = static_cast<uint32_t>(key.size()),
          .kind = kind};
}

CountTable::Id CountTable::add(size_t slot, Entry entry, std::string_view key) {
  if (size() == kMaxKeys) throw LimitError("one task of `count` has over 2^31 keys");
  const auto id = static_cast<Id>(size());
  key_offsets_.push_back(keys_.size());
  keys_ += key;
  entries_.push_back(entry);
  index_[slot] = id;
  if (size() * kMinSlotsPerKey > index_.size()) rebuild_index(2 * index_.size());
  return id;
}

void CountTable::rebuild_index(size_t slots) {
  index_.assign(slots, kVacant);
  last_slot_ = slots - 1;
  shift_ = static_cast<unsigned>(std::countl_zero(last_slot_));
  for (Id id = 0; id < size(); ++id) {
    size_t slot = home_of(entries_[id]);
    while (index_[slot] != kVacant) slot = (slot + 1) & last_slot_;
    index_[slot] = id;
  }
}

}  // namespace millrace::components
