#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "engine/components/packets/wire_field.h"

namespace millrace::components::packets {
namespace {

using Kind = WireField::Kind;

constexpr uint64_t kMaxScale = 18;
constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kTypesRemedy =
    "write u8, u16, u24, u32, u48 or u64, the same with i, f32 or f64, each perhaps with be or le "
    "after it; or text(N), cstring(N), bytes(N) or pad(N)";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text = trimmed(text.substr(word.size()));
  return word;
}

std::optional<uint64_t> digits_of(std::string_view text, int base) {
  uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return number;
}

std::optional<uint64_t> number_of(std::string_view text) {
  return text.starts_with("0x") ? digits_of(text.substr(2), 16) : digits_of(text, 10);
}

uint64_t bounded(std::string_view what, std::string_view text, uint64_t least, uint64_t most) {
  const std::optional<uint64_t> number = number_of(text);
  if (number && *number >= least && *number <= most) return *number;
  throw LayoutError(fmt::format("has the {} {}", what, in_quotes(text)),
                    fmt::format("write a whole number from {} to {}", least, most));
}

bool is_integer(const WireField& field) { return field.kind <= Kind::signed_integer; }

bool parse_number_type(std::string_view type, std::optional<ByteOrder> order, WireField& field) {
  if (type.ends_with("be") || type.ends_with("le")) {
    order = type.ends_with("be") ? ByteOrder::big : ByteOrder::little;
    type.remove_suffix(2);
  }
  const size_t kind = type.empty() ? std::string_view::npos : std::string_view("uif").find(type[0]);
  if (kind == std::string_view::npos) return false;
  field.kind = static_cast<Kind>(kind);
  const uint64_t bits = digits_of(type.substr(1), 10).value_or(0);
  if (bits == 0 || bits > 64 || bits % (field.kind == Kind::real ? 32 : 8) != 0) return false;
  field.size = bits / 8;
  if (!order && field.size > 1) {
    throw LayoutError("has no byte order", fmt::format("write {0}be or {0}le", type));
  }
  field.order = order.value_or(ByteOrder::big);
  return true;
}

bool parse_run_type(std::string_view type, WireField& field) {
  constexpr std::array<std::string_view, 4> kNames{"text", "cstring", "bytes", "pad"};
  const std::string_view name = type.substr(0, type.find('('));
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return false;
  field.kind = static_cast<Kind>(static_cast<int>(Kind::text) + (found - kNames.begin()));
  if (name == type) {
    field.takes_rest = true;
    return field.kind == Kind::text || field.kind == Kind::bytes;
  }
  if (!type.ends_with(')')) return false;
  const std::string_view size = type.substr(name.size() + 1, type.size() - name.size() - 2);
  field.size = bounded("size", size, 1, kMaxLayoutBytes);
  return true;
}

/// Hexadecimal gives the bits themselves, even of a signed type.
uint64_t integer_bits(std::string_view text, const WireField& field) {
  const bool is_negative = text.starts_with('-');
  const bool is_signed = field.kind == Kind::signed_integer && !text.starts_with("0x");
  const uint64_t all = field.number().max();
  const uint64_t most = is_signed ? all / 2 + (is_negative ? 1 : 0) : all;
  const std::optional<uint64_t> size = number_of(text.substr(is_negative ? 1 : 0));
  if (size && *size <= most && (is_signed || !is_negative)) {
    return (is_negative ? -*size : *size) & all;
  }
  throw LayoutError(
      fmt::format("cannot hold {}", in_quotes(text)),
      fmt::format("write a whole number that fits {}; a letter needs the type text(1)",
                  field.type));
}

void parse_modifier(std::string_view word, std::string_view argument, WireField& field) {
  if (word == "at") {
    field.offset = bounded("offset", argument, 0, kMaxLayoutBytes);
  } else if (word != "scale" && word != "null") {
    throw LayoutError(fmt::format("has the unknown word {}", in_quotes(word)),
                      "follow the type with `at OFFSET`, `scale DIGITS`, `null NUMBER` or "
                      "`= CONSTANT`");
  } else if (!is_integer(field)) {
    throw LayoutError(fmt::format("has `{}`, but is no integer", word), "remove it");
  } else if (word == "scale") {
    field.scale = static_cast<uint8_t>(bounded("scale", argument, 0, kMaxScale));
  } else {
    field.null_bits = integer_bits(argument, field);
  }
}

std::string hexadecimal_bytes(std::string_view text, size_t size) {
  std::string bytes;
  const bool is_shaped = text.starts_with("0x") && text.size() == 2 + 2 * size;
  for (size_t at = 2; is_shaped && at < text.size(); at += 2) {
    if (const auto byte = digits_of(text.substr(at, 2), 16)) bytes += static_cast<char>(*byte);
  }
  if (bytes.size() == size) return bytes;
  throw LayoutError(fmt::format("cannot hold {}", in_quotes(text)),
                    fmt::format("write 0x and {} hexadecimal digits", 2 * size));
}

std::string constant_bytes(std::string_view text, WireField field) {
  if (field.takes_rest || field.kind == Kind::real || field.kind == Kind::pad || field.scale != 0 ||
      field.null_bits) {
    throw LayoutError("cannot have a constant",
                      "give one only to a plain integer, or to text or bytes of a fixed size");
  }
  if (text.empty()) throw LayoutError("has nothing after =", "write the constant, or remove =");
  if (field.kind == Kind::bytes) return hexadecimal_bytes(text, field.size);
  std::string bytes(field.size, '\0');
  if (is_integer(field)) {
    field.number().write(integer_bits(text, field), reinterpret_cast<std::byte*>(bytes.data()));
    return bytes;
  }
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '\'' || text[0] == '"')) {
    text = text.substr(1, text.size() - 2);
  }
  field.offset = 0;
  if (!field.write(text, bytes)) return bytes;
  throw LayoutError(fmt::format("cannot hold {}", in_quotes(text)),
                    "shorten it, and write the constant last");
}

}  // namespace

WireField WireField::parse(std::string name, std::string_view text, std::optional<ByteOrder> order,
                           size_t offset) {
  const size_t equals = text.find('=');
  std::string_view words = trimmed(text.substr(0, equals));
  WireField field{.name = std::move(name), .type = std::string(take_word(words)), .offset = offset};
  if (!parse_number_type(field.type, order, field) && !parse_run_type(field.type, field)) {
    throw LayoutError(fmt::format("has the unknown type {}", in_quotes(field.type)),
                      std::string(kTypesRemedy));
  }
  for (std::vector<std::string_view> seen; !words.empty();) {
    const std::string_view word = take_word(words);
    if (std::ranges::count(seen, word) != 0) {
      throw LayoutError(fmt::format("has `{}` twice", word), "keep one");
    }
    parse_modifier(seen.emplace_back(word), take_word(words), field);
  }
  if (field.end() > kMaxLayoutBytes) throw LayoutError("ends past 1 MiB", "shorten the layout");
  if (equals != std::string_view::npos) {
    field.constant = constant_bytes(trimmed(text.substr(equals + 1)), field);
  }
  return field;
}

WireField WireField::parse_counter(std::string_view text, std::optional<ByteOrder> order,
                                   const std::string& remedy) try {
  WireField field = parse("", text, order, 0);
  if (!field.is_counter() || field.constant) throw LayoutError("is no plain unsigned integer", {});
  return field;
} catch (const LayoutError& error) {
  throw LayoutError(error.what(), remedy);
}

void report(const LayoutError& error, std::string_view subject, const Location& where,
            Diagnostics& found) {
  found.error(where, fmt::format("{} {}", subject, error.what()), error.remedy);
}

}  // namespace millrace::components::packets
