#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "engine/components/generate/generators.h"

namespace millrace::components::generators {

class BadExpression : public std::runtime_error {
 public:
  BadExpression(const std::string& problem, std::string what_to_write)
      : std::runtime_error(problem), remedy(std::move(what_to_write)) {}

  std::string remedy;
};

/// Reads a constant, or a call such as `int(1, 6)`. Throws BadExpression.
Generator parse_expression(std::string_view text);

}  // namespace millrace::components::generators
