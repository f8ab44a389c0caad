#include <benchmark/benchmark.h>

#include <array>

#include "alloc/codec.h"
#include "alloc/key.h"

namespace millrace {
namespace {

const std::string kLine(140, 'x');

// By the benchmark's argument: a word, a line, and a trade.
std::vector<Value> sample_tuple(benchmark::State& state) {
  static constexpr std::array kLabels = {"word", "line", "trade"};
  const std::array<std::vector<Value>, 3> tuples = {
      {{"heaven"}, {kLine}, {int64_t{1'700'000'000'000}, "ACME", 101.25, 300, true}}};
  state.SetLabel(kLabels.at(state.range(0)));
  return tuples.at(state.range(0));
}

void encode(benchmark::State& state) {
  const std::vector<Value> values = sample_tuple(state);
  std::array<std::byte, 256> frame{};
  for ([[maybe_unused]] const auto step : state) {
    benchmark::DoNotOptimize(payload_size(values));
    benchmark::DoNotOptimize(encode_payload(values, frame.data()));
    benchmark::ClobberMemory();
  }
}

void read_in_place(benchmark::State& state) {
  std::string payload;
  append_payload(sample_tuple(state), payload);
  const Bytes bytes = as_bytes(payload);
  for ([[maybe_unused]] const auto step : state) {
    for (const std::byte* at = bytes.data(); at != bytes.data() + bytes.size();) {
      benchmark::DoNotOptimize(Codec::decode(at));
    }
  }
}

void validate(benchmark::State& state) {
  std::string payload;
  append_payload(sample_tuple(state), payload);
  for ([[maybe_unused]] const auto step : state) {
    if (!validate_payload(as_bytes(payload))) state.SkipWithError("a valid payload was refused");
  }
}

void hash(benchmark::State& state) {
  const std::vector<Value> values = sample_tuple(state);
  for ([[maybe_unused]] const auto step : state) {
    uint64_t chain = 0;
    for (const Value& value : values) chain = hash_value(value, chain);
    benchmark::DoNotOptimize(chain);
  }
}

BENCHMARK(encode)->DenseRange(0, 2);
BENCHMARK(read_in_place)->DenseRange(0, 2);
BENCHMARK(validate)->DenseRange(0, 2);
BENCHMARK(hash)->DenseRange(0, 2);

}  // namespace
}  // namespace millrace
