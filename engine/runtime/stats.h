#pragma once

#include <atomic>
#include <cstdint>

#include "alloc/bytes.h"
#include "alloc/histogram.h"

namespace millrace::runtime {

/// One thread writes it and any may read it, so counting needs no locked instruction.
class Counter {
 public:
  void add(uint64_t amount = 1) { value_.store(get() + amount, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

struct alignas(2 * kCacheLineBytes) ExecutorStats {
  Counter emitted;
  Counter executed;
  Counter acked;
  Counter failed;
  Counter timed_out;
  Counter dropped;  // Came round a cycle after the executor had finished.

  // The only places where the runtime copies a payload.
  Counter fan_out_copies;
  Counter fragment_copies;
  Counter reassembly_copies;
  Counter staging_copies;

  /// From due time to ack for a source, and to executed for a bolt. Read once its core has stopped.
  Histogram latency;
};

}  // namespace millrace::runtime
