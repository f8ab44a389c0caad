#pragma once

#include <atomic>
#include <bit>
#include <memory>

#include "alloc/bytes.h"

namespace millrace {

/// A bounded queue from one thread to one other.
///
/// Each slot carries its own sequence number, so a hand-over moves one cache line: the consumer
/// never reads the producer's index, and the producer reads the consumer's only once a lap.
template <typename T>
class Ring {
 public:
  explicit Ring(size_t min_capacity)
      : capacity_(std::bit_ceil(min_capacity)), slots_(std::make_unique<Slot[]>(capacity_)) {}

  size_t capacity() const { return capacity_; }

  /// Producer only. False if the ring is full.
  [[nodiscard]] bool try_push(const T& item) {
    if (pushed_ - popped_as_seen_ == capacity_) {
      popped_as_seen_ = popped_.load(std::memory_order_acquire);
      if (pushed_ - popped_as_seen_ == capacity_) return false;
    }
    Slot& slot = slot_for(pushed_);
    slot.item = item;
    slot.sequence.store(++pushed_, std::memory_order_release);
    return true;
  }

  /// Consumer only. False if the ring is empty.
  [[nodiscard]] bool try_pop(T& item) {
    if (empty()) return false;
    const uint64_t popped = popped_.load(std::memory_order_relaxed);
    item = slot_for(popped).item;
    popped_.store(popped + 1, std::memory_order_release);
    return true;
  }

  /// Consumer only.
  bool empty() const {
    const uint64_t popped = popped_.load(std::memory_order_relaxed);
    return slot_for(popped).sequence.load(std::memory_order_acquire) != popped + 1;
  }

 private:
  struct Slot {
    std::atomic<uint64_t> sequence{0};
    T item{};
  };
  // Two lines, because the hardware prefetches lines in pairs.
  static constexpr size_t kApart = 2 * kCacheLineBytes;

  Slot& slot_for(uint64_t position) const { return slots_[position & (capacity_ - 1)]; }

  size_t capacity_;
  std::unique_ptr<Slot[]> slots_;
  alignas(kApart) uint64_t pushed_ = 0;
  uint64_t popped_as_seen_ = 0;
  alignas(kApart) std::atomic<uint64_t> popped_{0};
};

}  // namespace millrace
