#include <benchmark/benchmark.h>

#include "engine/api/serializers.h"

namespace millrace {
namespace {

struct Trade {
  int64_t time;
  std::string symbol;
  double price;
  int32_t quantity;
  std::optional<int32_t> venue;
};

const Trade kTrade{1'700'000'000'000, "ACME", 101.25, 300, 7};
const Serializers kRegistered({.own = {serializer_for<Trade>()}});
const Serializers kFallback({});

// As far as the frame, since a fallback's values are walked again on the way there.
void write_trade(benchmark::State& state, const Serializers* serializers) {
  std::array<std::byte, 256> frame{};
  for ([[maybe_unused]] const auto step : state) {
    const Packed packed = pack(serializers, kTrade);
    benchmark::DoNotOptimize(payload_size({packed}));
    benchmark::DoNotOptimize(encode_payload({packed}, frame.data()));
    benchmark::ClobberMemory();
  }
  state.counters["bytes"] = static_cast<double>(payload_size({pack(serializers, kTrade)}));
}

void read_trade(benchmark::State& state, const Serializers* serializers) {
  const Packed packed = pack(serializers, kTrade);
  for ([[maybe_unused]] const auto step : state) {
    benchmark::DoNotOptimize(unpack<Trade>(serializers, packed));
  }
}

BENCHMARK_CAPTURE(write_trade, registered, &kRegistered);
BENCHMARK_CAPTURE(write_trade, fallback, &kFallback);
BENCHMARK_CAPTURE(read_trade, registered, &kRegistered);
BENCHMARK_CAPTURE(read_trade, fallback, &kFallback);

}  // namespace
}  // namespace millrace
