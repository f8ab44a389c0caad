// The values of `compute`: count, sum(size), quantile(price, 0.99), p99(price) and so on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

namespace millrace::components::windows {

enum class Function : uint8_t { count, sum, mean, min, max, first, last, quantile };

struct Aggregate {
  Function function = Function::count;
  std::string field{};  // Empty only for a count of tuples.
  double fraction = 0;  // Of a quantile, from 0 to 1.
};

struct Mistake {
  std::string problem;
  std::string remedy;
};

std::variant<Aggregate, Mistake> parse_aggregate(std::string_view text);

}  // namespace millrace::components::windows
