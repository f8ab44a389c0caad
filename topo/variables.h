#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "topo/diagnostics.h"

namespace millrace::topo {

/// The values of `--set`.
using Variables = std::map<std::string, std::string, std::less<>>;

/// Of all of a file's values together, once aliases and variables are replaced.
inline constexpr size_t kMaxExpandedBytes = 8 << 20;

/// Replaces `${name}`, `${env:NAME}`, their `:-default` forms and `$${` in one file's values.
class Expander {
 public:
  Expander(const Variables& variables, Diagnostics& diagnostics)
      : variables_(variables), diagnostics_(diagnostics) {}

  /// Returns nothing after an error. What it puts in is never expanded again.
  std::optional<std::string> expand(std::string_view text, const Location& where);

  /// Call it after the last value.
  void warn_of_unused(const std::string& file);

 private:
  std::optional<std::string> look_up(std::string_view reference, const Location& where);
  bool spend(size_t bytes, const Location& where);

  const Variables& variables_;
  Diagnostics& diagnostics_;
  std::set<std::string> mentioned_;
  std::set<std::string> reported_;
  size_t expanded_bytes_ = 0;
};

}  // namespace millrace::topo
