#include "engine/components/generate/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include "engine/api/component.h"

namespace millrace::components::generators {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr size_t kNone = std::string_view::npos;
constexpr int64_t kMinInteger = std::numeric_limits<int64_t>::min();
constexpr int64_t kMaxInteger = std::numeric_limits<int64_t>::max();
// Within these, a double tells neighbouring ranks apart.
constexpr int64_t kMaxZipfKeys = 1'000'000'000;
constexpr double kMaxZipfExponent = 10;

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool is_quote(char letter) { return letter == '\'' || letter == '"'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

template <typename Number>
std::optional<Constant> number_from(const std::string& digits) {
  Number number{};
  const char* const end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number);
  if (parsed.ptr != end) return std::nullopt;
  if (parsed.ec == std::errc()) return Constant{number};
  throw BadExpression(in_quotes(digits) + " does not fit in 64 bits",
                      "write a smaller number, or put it in quotes to make it text");
}

/// Nothing for 007, inf and nan, which are likelier to be meant as text.
std::optional<Constant> parse_number(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || !(is_digit(text[0]) || text[0] == '.')) return std::nullopt;
  if (text.size() > 1 && text[0] == '0' && is_digit(text[1])) return std::nullopt;
  std::string digits = fmt::format("{}{}", is_negative ? "-" : "", text);
  std::erase(digits, '_');
  const std::optional<Constant> whole = number_from<int64_t>(digits);
  return whole ? whole : number_from<double>(digits);
}

Constant parse_constant(std::string_view text) {
  if (text.size() >= 2 && is_quote(text.front()) && text.back() == text.front()) {
    return {std::string(text.substr(1, text.size() - 2))};
  }
  if (text == "null") return {nullptr};
  if (text == "true" || text == "false") return {text == "true"};
  return parse_number(text).value_or(Constant{std::string(text)});
}

/// Takes one argument off the front of `rest`, and leaves its comma.
Constant take_argument(std::string_view& rest) {
  rest = trim(rest);
  const bool is_quoted = !rest.empty() && is_quote(rest.front());
  const size_t closing = is_quoted ? rest.find(rest.front(), 1) : 0;
  if (closing == kNone) throw BadExpression("a quote is not closed", "close it");
  const std::string_view written = rest.substr(0, rest.find(',', closing));
  rest.remove_prefix(written.size());
  const std::string_view argument = trim(written);
  if (argument.empty()) {
    throw BadExpression("an argument is empty", "remove the comma, or write '' for empty text");
  }
  if (is_quoted ? argument.size() != closing + 1 : argument.find_first_of("()") != kNone) {
    throw BadExpression(in_quotes(argument) + " is not a constant",
                        "write a number, a word, or text in quotes, with commas between them");
  }
  return parse_constant(argument);
}

std::vector<Constant> parse_arguments(std::string_view rest) {
  std::vector<Constant> arguments;
  if (trim(rest).empty()) return arguments;
  for (;; rest.remove_prefix(1)) {
    arguments.push_back(take_argument(rest));
    if (rest.empty()) return arguments;
  }
}

struct Call {
  [[noreturn]] void refuse(const std::string& problem) const {
    throw BadExpression(problem, fmt::format("write {}", usage));
  }

  int64_t integer(size_t at, int64_t least = kMinInteger, int64_t most = kMaxInteger) const {
    const auto* const whole = std::get_if<int64_t>(&arguments[at].literal);
    if (whole == nullptr) refuse(fmt::format("argument {} must be a whole number", at + 1));
    if (*whole < least) refuse(fmt::format("argument {} must be at least {}", at + 1, least));
    if (*whole > most) refuse(fmt::format("argument {} must be at most {}", at + 1, most));
    return *whole;
  }

  double real(size_t at, double least = std::numeric_limits<double>::lowest(),
              double most = std::numeric_limits<double>::max()) const {
    const Value value = arguments[at].value();
    if (!value.is_integer() && !value.is_real()) {
      refuse(fmt::format("argument {} must be a number", at + 1));
    }
    const double number = value.as_number();
    if (number < least) refuse(fmt::format("argument {} must be at least {}", at + 1, least));
    if (number > most) refuse(fmt::format("argument {} must be at most {}", at + 1, most));
    return number;
  }

  std::string_view usage;
  std::vector<Constant> arguments;
};

struct Form {
  std::string_view name;
  std::string_view usage;
  size_t least_arguments;
  size_t most_arguments;
  Generator (*make)(const Call&);
};

constexpr auto kForms = std::to_array<Form>({
    {"sequence", "sequence, sequence(start) or sequence(start, step)", 0, 2,
     [](const Call& call) -> Generator {
       const size_t given = call.arguments.size();
       return Sequence{given > 0 ? call.integer(0) : 0, given > 1 ? call.integer(1) : 1};
     }},
    {"int", "int(low, high)", 2, 2,
     [](const Call& call) -> Generator {
       return Integer{call.integer(0), call.integer(1, call.integer(0))};
     }},
    {"double", "double(low, high)", 2, 2,
     [](const Call& call) -> Generator { return Real{call.real(0), call.real(1, call.real(0))}; }},
    {"choice", "choice(a, b, c)", 1, kNone,
     [](const Call& call) -> Generator { return Choice{call.arguments}; }},
    {"key", "key(count)", 1, 1,
     [](const Call& call) -> Generator { return Key{call.integer(0, 1)}; }},
    {"zipf", "zipf(count, exponent)", 2, 2,
     [](const Call& call) -> Generator {
       const int64_t count = call.integer(0, 1, kMaxZipfKeys);
       return Zipf(count, call.real(1, 0, kMaxZipfExponent));
     }},
    {"text", "text(length)", 1, 1,
     [](const Call& call) -> Generator {
       return Text{static_cast<size_t>(call.integer(0, 0, kMaxTupleBytes))};
     }},
    {"now", "now", 0, 0, [](const Call& /*call*/) -> Generator { return Now{}; }},
});

const Form* form_named(std::string_view name) {
  const auto* const found = std::ranges::find(kForms, name, &Form::name);
  return found == kForms.end() ? nullptr : found;
}

Generator parse_call(std::string_view name, std::string_view after_bracket) {
  const Form* const form = form_named(name);
  if (form == nullptr) {
    std::vector<std::string> names(kForms.size());
    std::ranges::transform(kForms, names.begin(), &Form::name);
    throw BadExpression("there is no generator " + in_quotes(name), topo::suggest(name, names));
  }
  if (!after_bracket.ends_with(')')) {
    throw BadExpression("it does not end with ')'",
                        fmt::format("write {}, in quotes if it stands between {{ and }}, where a "
                                    "comma ends a value",
                                    form->usage));
  }
  after_bracket.remove_suffix(1);
  const Call call{form->usage, parse_arguments(after_bracket)};
  if (call.arguments.size() < form->least_arguments) call.refuse("it has too few arguments");
  if (call.arguments.size() > form->most_arguments) call.refuse("it has too many arguments");
  return form->make(call);
}

// A misspelt generator would pass for a constant. Too many words are one letter from `now`.
Generator parse_word(std::string_view word) {
  const Form* const form = form_named(word);
  if (form != nullptr && form->least_arguments == 0) return form->make({form->usage, {}});
  const std::string as_text = fmt::format("\"'{}'\" for the word itself", word);
  if (form != nullptr) {
    throw BadExpression("it has no arguments",
                        fmt::format("write {}, or {}", form->usage, as_text));
  }
  const bool is_like_now = word == "Now" || word == "NOW" || word == "nwo";
  if (is_like_now || topo::nearest(word, std::array{std::string("sequence")})) {
    throw BadExpression(
        "there is no such generator",
        fmt::format("did you mean '{}'? Or write {}", is_like_now ? "now" : "sequence", as_text));
  }
  return parse_constant(word);
}

}  // namespace

Generator parse_expression(std::string_view text) {
  text = trim(text);
  const std::string_view name = text.substr(0, text.find_first_not_of(kNameLetters));
  const std::string_view rest = trim(text.substr(name.size()));
  if (name.empty()) return parse_constant(text);
  if (rest.empty()) return parse_word(name);
  // With a space before the bracket, it may be prose: "sold (in part)".
  const bool is_call = text[name.size()] == '(' || (rest[0] == '(' && form_named(name) != nullptr);
  return is_call ? parse_call(name, rest.substr(1)) : parse_constant(text);
}

}  // namespace millrace::components::generators
