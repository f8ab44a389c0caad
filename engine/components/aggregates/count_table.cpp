#include "engine/components/aggregates/count_table.h"

#include <bit>
#include <random>
#include <span>
#include <utility>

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

void CountTable::settle() {
  const std::span all(waiting_.data(), std::exchange(waiting_count_, 0));
  // Even if the index has been rebuilt since, a slot leads to an entry or to none.
  for (Waiting& waiting : all) {
    waiting.id = index_[waiting.slot];
    if (waiting.id != kVacant) __builtin_prefetch(&entries_[waiting.id], /*for writing*/ 1);
  }
  for (const Waiting& waiting : all) {
    const Entry* const first = waiting.id == kVacant ? nullptr : &entries_[waiting.id];
    const bool is_first = first != nullptr && first->low == waiting.low &&
                          first->high == waiting.high && first->size == waiting.size &&
                          first->kind == Kind::text;
    const Id id = is_first ? waiting.id : find_or_add(waiting);
    ++entries_[id].count;
  }
}

// The text is gone, but the loads of short_entry covered all of it.
CountTable::Id CountTable::find_or_add(const Waiting& waiting) {
  std::array<std::byte, kShortKeyBytes> text{};
  const size_t size = waiting.size;
  if (size >= 4) {
    const size_t last = size - 4;
    const size_t step = size / 8 * 4;
    store(text.data(), static_cast<uint32_t>(waiting.low >> 32U));
    store(&text[step], static_cast<uint32_t>(waiting.low));
    store(&text[last], static_cast<uint32_t>(waiting.high >> 32U));
    store(&text[last - step], static_cast<uint32_t>(waiting.high));
  } else if (size > 0) {
    text[0] = static_cast<std::byte>(waiting.low);
    text[size / 2] = static_cast<std::byte>(waiting.low >> 8U);
    text[size - 1] = static_cast<std::byte>(waiting.low >> 16U);
  }
  return find_or_add(as_text(std::span(text).first(size)), Kind::text);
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
