#pragma once

#include <map>
#include <random>

#include "tests/engine/components/listening_task.h"
#include "tests/engine/components/packets/captures.h"
#include "tests/engine/components/packets/properties.h"
#include "tests/engine/components/record_support.h"

namespace millrace::components::test {

using millrace::testing::big;
using millrace::testing::little;
using ::testing::AllOf;

/// Each tuple's fields as JSON. One that is not on the first stream has that stream's number before
/// it.
inline Texts transcript(const millrace::testing::Recording& out) {
  Texts all;
  for (const Emitted& tuple : out.emitted) {
    const auto stream = static_cast<uint32_t>(tuple.message.route.stream);
    const std::vector<Value> values = tuple.values();
    append_json(Value::list(values), all.emplace_back(stream == 0 ? "" : std::to_string(stream)));
  }
  return all;
}

/// Since they were last collected.
inline std::map<std::string, double> metrics_of(FakeContext& context) {
  std::map<std::string, double> values;
  for (const MetricPoint& point : context.metrics().collect()) values[point.name] = point.value;
  return values;
}

/// `seed`, with a few bytes changed and perhaps its end cut off.
inline std::string mutated(std::string seed, std::mt19937_64& random) {
  for (uint64_t left = random() % 4; left > 0; --left) {
    seed[random() % seed.size()] = static_cast<char>(random() >> (random() % 64));
  }
  return random() % 4 == 0 ? seed.substr(0, random() % seed.size()) : seed;
}

}  // namespace millrace::components::test
