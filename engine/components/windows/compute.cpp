#include "engine/components/windows/compute.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <vector>

#include "engine/api/component.h"

namespace millrace::components::windows {
namespace {

struct Named {
  std::string_view name;
  Function function;
  std::optional<double> fraction{};
};

constexpr auto kFunctions = std::to_array<Named>({{"count", Function::count},
                                                  {"sum", Function::sum},
                                                  {"min", Function::min},
                                                  {"max", Function::max},
                                                  {"mean", Function::mean},
                                                  {"avg", Function::mean},
                                                  {"first", Function::first},
                                                  {"last", Function::last},
                                                  {"quantile", Function::quantile},
                                                  {"median", Function::quantile, 0.5}});

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::optional<double> parse_fraction(std::string_view text) {
  double fraction = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, fraction);
  if (error != std::errc{} || end != last || !(fraction >= 0 && fraction <= 1)) return std::nullopt;
  return fraction;
}

/// p5, p99, p99.9 or p100, and p999 for p99.9.
std::optional<double> parse_percentile(std::string_view name) {
  if (!name.starts_with('p') || name.find_first_not_of("0123456789.", 1) != std::string::npos) {
    return std::nullopt;
  }
  const std::string digits(name.substr(1));
  const bool is_nines = digits.starts_with("99") && digits.find('.') == std::string::npos;
  return parse_fraction(is_nines ? "0." + digits : digits + "e-2");
}

std::optional<Named> function_named(std::string name) {
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const auto* const found = std::ranges::find(kFunctions, name, &Named::name);
  if (found != kFunctions.end()) return *found;
  if (const auto fraction = parse_percentile(name)) return Named{{}, Function::quantile, fraction};
  return std::nullopt;
}

Mistake unknown_function(std::string_view name) {
  std::vector<std::string> names;
  names.reserve(kFunctions.size() + 1);
  for (const Named& known : kFunctions) names.emplace_back(known.name);
  names.emplace_back("p99");
  return {"there is no function " + in_quotes(name), topo::suggest(name, names)};
}

std::variant<Aggregate, Mistake> parse_quantile(std::string_view arguments) {
  const size_t comma = arguments.rfind(',');
  const std::string_view field = trim(arguments.substr(0, comma));
  const auto fraction =
      comma == std::string::npos ? std::nullopt : parse_fraction(trim(arguments.substr(comma + 1)));
  if (field.empty() || !fraction) {
    return Mistake{"quantile takes a field and a fraction from 0 to 1",
                   "write one such as quantile(price, 0.99)"};
  }
  return Aggregate{Function::quantile, std::string(field), *fraction};
}

}  // namespace

std::variant<Aggregate, Mistake> parse_aggregate(std::string_view text) {
  text = trim(text);
  const size_t open = text.find('(');
  const std::string_view name = trim(text.substr(0, open));
  const std::optional<Named> named = function_named(std::string(name));
  if (!named) return unknown_function(name);

  std::string_view field;
  if (open != std::string::npos) {
    if (!text.ends_with(')')) {
      return Mistake{in_quotes(text) + " does not end with ')'",
                     "write one function of one field; inside { }, quote one that has a comma"};
    }
    field = trim(text.substr(open + 1, text.size() - open - 2));
  }
  if (named->function == Function::quantile && !named->fraction) return parse_quantile(field);
  if (named->function == Function::count && (field.empty() || field == "*")) return Aggregate{};
  if (field.empty()) {
    return Mistake{in_quotes(name) + " needs a field", "name one in brackets, as in sum(size)"};
  }
  return Aggregate{named->function, std::string(field), named->fraction.value_or(0)};
}

}  // namespace millrace::components::windows
