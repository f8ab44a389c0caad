#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "engine/components/windows/compute.h"

using namespace millrace::components::windows;

// Whatever is accepted means the same when it is written out in full.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto parsed = parse_aggregate({reinterpret_cast<const char*>(data), size});
  if (const auto* const mistake = std::get_if<Mistake>(&parsed)) {
    if (mistake->problem.empty() || mistake->remedy.empty()) std::abort();
    return 0;
  }
  constexpr std::array kNames = {"count", "sum", "mean", "min", "max", "first", "last", "quantile"};
  const auto& first = std::get<Aggregate>(parsed);
  if (!(first.fraction >= 0 && first.fraction <= 1)) std::abort();
  const auto second = std::get<Aggregate>(parse_aggregate(
      fmt::format("{}({}{})", kNames.at(static_cast<size_t>(first.function)), first.field,
                  first.function == Function::quantile ? fmt::format(",{}", first.fraction) : "")));
  if (first.function != second.function || first.field != second.field ||
      first.fraction != second.fraction) {
    std::abort();
  }
  return 0;
}
