#include <benchmark/benchmark.h>

#include <atomic>
#include <thread>

#include "alloc/ring.h"
#include "topo/machine.h"

namespace millrace {
namespace {

constexpr uint64_t kQuit = ~uint64_t{0};

/// Runs each function on a thread pinned to its own CPU.
template <typename Near, typename Far>
void on_two_cpus(benchmark::State& state, Near near, Far far) {
  const topo::Machine machine = topo::Machine::discover();
  std::vector<topo::Cpu> cpus = machine.cpus();
  std::erase_if(cpus, [](const topo::Cpu& cpu) { return !cpu.in_mask; });
  if (cpus.size() < 2) return state.SkipWithError("needs two CPUs");
  const auto pinned = [&](const topo::Cpu& cpu, auto& work) {
    return std::jthread([&] {
      machine.pin_this_thread(cpu.os_index);
      work();
    });
  };
  const std::jthread far_thread = pinned(cpus[1], far);
  const std::jthread near_thread = pinned(cpus[0], near);
}

void push(Ring<uint64_t>& ring, uint64_t item) {
  while (!ring.try_push(item)) {
  }
}

uint64_t pop(Ring<uint64_t>& ring) {
  uint64_t item = 0;
  while (!ring.try_pop(item)) {
  }
  return item;
}

// The floor: one cache line there, and one back.
void bare_round_trip(benchmark::State& state) {
  alignas(2 * kCacheLineBytes) std::atomic<uint64_t> there{0};
  alignas(2 * kCacheLineBytes) std::atomic<uint64_t> back{0};
  on_two_cpus(
      state,
      [&] {
        uint64_t count = 0;
        for ([[maybe_unused]] const auto step : state) {
          there.store(++count, std::memory_order_release);
          while (back.load(std::memory_order_acquire) != count) {
          }
        }
        there = kQuit;
      },
      [&] {
        for (uint64_t seen = 0; seen != kQuit;) {
          const uint64_t latest = there.load(std::memory_order_acquire);
          if (latest != seen) back.store(seen = latest, std::memory_order_release);
        }
      });
}

void ring_round_trip(benchmark::State& state) {
  Ring<uint64_t> there(64);
  Ring<uint64_t> back(64);
  on_two_cpus(
      state,
      [&] {
        uint64_t count = 0;
        for ([[maybe_unused]] const auto step : state) {
          push(there, ++count);
          if (pop(back) != count) state.SkipWithError("the wrong item came back");
        }
        push(there, kQuit);
      },
      [&] {
        for (uint64_t item = 0; (item = pop(there)) != kQuit;) push(back, item);
      });
}

void ring_stream(benchmark::State& state) {
  Ring<uint64_t> ring(1024);
  uint64_t in_order = 0;
  on_two_cpus(
      state,
      [&] {
        uint64_t count = 0;
        for ([[maybe_unused]] const auto step : state) push(ring, count++);
        push(ring, kQuit);
      },
      [&] {
        uint64_t count = 0;
        for (uint64_t item = 0; (item = pop(ring)) != kQuit;) count += item == count ? 1 : 0;
        in_order = count;
      });
  if (in_order != static_cast<uint64_t>(state.iterations())) state.SkipWithError("items were lost");
}

BENCHMARK(bare_round_trip)->UseRealTime();
BENCHMARK(ring_round_trip)->UseRealTime();
BENCHMARK(ring_stream)->UseRealTime();

}  // namespace
}  // namespace millrace
