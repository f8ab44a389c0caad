#include "engine/components/packets/wire_field.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace millrace::components::packets {
namespace {

using Kind = WireField::Kind;
using Wide = __int128_t;

constexpr std::array<int64_t, 19> kPowersOfTen = [] {
  std::array<int64_t, 19> powers{1};
  for (size_t at = 1; at < powers.size(); ++at) powers[at] = 10 * powers[at - 1];
  return powers;
}();

constexpr Wide kMostExactInDouble = Wide{1} << 53U;

std::string_view unpadded(std::string_view text, Kind kind) {
  if (kind == Kind::c_string) return text.substr(0, text.find('\0'));
  while (!text.empty() && (text.back() == ' ' || text.back() == '\0')) text.remove_suffix(1);
  return text;
}

/// While both numbers are exact, the quotient is the double nearest to the decimal.
double scaled_down(Wide number, uint8_t scale) {
  if (number >= -kMostExactInDouble && number <= kMostExactInDouble) {
    return static_cast<double>(static_cast<int64_t>(number)) /
           static_cast<double>(kPowersOfTen[scale]);
  }
  return static_cast<double>(static_cast<long double>(number) / kPowersOfTen[scale]);
}

Problem read_integer(const WireField& field, uint64_t bits, Value& value) {
  const Wide number =
      field.kind == Kind::signed_integer ? Wide{field.number().as_signed(bits)} : Wide{bits};
  if (bits == field.null_bits) {
    value = {};
  } else if (field.scale != 0) {
    value = scaled_down(number, field.scale);
  } else if (number <= INT64_MAX) {
    value = static_cast<int64_t>(number);
  } else {
    return fmt::format(
        "field {} is {}, and a tuple's integers end at 2^63 - 1; declare it as i64 or bytes(8), or "
        "add `null {}`",
        in_quotes(field.name), bits, bits);
  }
  return std::nullopt;
}

std::string misfit(const WireField& field, const Value& value) {
  std::string what = fmt::format("a value of the type {}", name_of(value.type()));
  if (value.is_integer()) what = fmt::format("{}", value.as_int());
  if (value.is_real()) what = fmt::format("{}", value.as_double());
  if (value.is_blob()) {
    what = fmt::format("the {} bytes {}", value.as_bytes().size(),
                       in_quotes(as_text(value.as_bytes())));
  }
  return fmt::format("field {} cannot hold {} as {}{}", in_quotes(field.name), what, field.type,
                     field.scale == 0 ? "" : fmt::format(" scale {}", field.scale));
}

std::optional<Wide> scaled_up(const Value& value, uint8_t scale) {
  if (value.type() == Type::boolean && scale == 0) return value.as_bool() ? 1 : 0;
  if (value.is_integer()) return Wide{value.as_int()} * kPowersOfTen[scale];
  if (!value.is_real()) return std::nullopt;
  const long double exact = static_cast<long double>(value.as_double()) * kPowersOfTen[scale];
  const long double whole = std::rint(exact);
  const bool is_in_reach = std::fabs(whole) < 0x1p65L;  // NaN is not.
  if (!is_in_reach || (scale == 0 && whole != exact)) return std::nullopt;
  return static_cast<Wide>(whole);
}

std::optional<uint64_t> integer_bits(const WireField& field, const Value& value) {
  if (value.is_null()) return field.null_bits;
  const std::optional<Wide> number = scaled_up(value, field.scale);
  const Wide all = field.number().max();
  const Wide least = field.kind == Kind::signed_integer ? -(all + 1) / 2 : 0;
  if (!number || *number < least || *number > least + all) return std::nullopt;
  const auto bits = static_cast<uint64_t>(*number & all);
  if (bits == field.null_bits) return std::nullopt;  // It would be read as null.
  return bits;
}

std::optional<uint64_t> real_bits(const WireField& field, const Value& value) {
  if (!value.is_integer() && !value.is_real()) return std::nullopt;
  const double number = value.as_number();
  if (field.size == sizeof(double)) return std::bit_cast<uint64_t>(number);
  if (std::isfinite(number) && std::fabs(number) > std::numeric_limits<float>::max()) {
    return std::nullopt;
  }
  return std::bit_cast<uint32_t>(static_cast<float>(number));
}

bool write_run(const WireField& field, std::string_view text, std::string& record) {
  if (field.takes_rest) {
    record += text;
    return true;
  }
  if (field.kind == Kind::bytes ? text.size() != field.size : text.size() > field.size)
    return false;
  if (field.kind == Kind::c_string && text.find('\0') != std::string_view::npos) return false;
  char* const start = record.data() + field.offset;
  std::fill(std::ranges::copy(text, start).out, start + field.size,
            field.kind == Kind::text ? ' ' : '\0');
  return true;
}

}  // namespace

bool WireField::holds_constant(Bytes record) const {
  const std::string_view found = as_text(record.subspan(offset, size));
  if (kind != Kind::text && kind != Kind::c_string) return found == *constant;
  return unpadded(found, kind) == unpadded(*constant, kind);
}

Problem WireField::read(Bytes record, Value& value) const {
  const Bytes bytes = takes_rest ? record.subspan(offset) : record.subspan(offset, size);
  if (kind <= Kind::signed_integer) return read_integer(*this, number().read(bytes.data()), value);
  if (kind == Kind::real) {
    const uint64_t bits = number().read(bytes.data());
    value = size == sizeof(double) ? Value(std::bit_cast<double>(bits))
                                   : Value(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  } else if (kind == Kind::bytes) {
    value = bytes;
  } else {
    value = takes_rest ? as_text(bytes) : unpadded(as_text(bytes), kind);
  }
  return std::nullopt;
}

Problem WireField::write(const Value& value, std::string& record) const {
  if (kind > Kind::real) {
    if (value.is_blob() && write_run(*this, as_text(value.as_bytes()), record)) return std::nullopt;
    return misfit(*this, value);
  }
  const auto bits = kind == Kind::real ? real_bits(*this, value) : integer_bits(*this, value);
  if (!bits) return misfit(*this, value);
  number().write(*bits, reinterpret_cast<std::byte*>(record.data() + offset));
  return std::nullopt;
}

}  // namespace millrace::components::packets
