#include "engine/components/generate/generators.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace millrace::components::generators {
namespace {

constexpr size_t kMaxKeyBytes = 20;
constexpr uint64_t kLetters = 26;
// 26 to this power is far below 2^64, so the last letter of a draw is as even as the first.
constexpr size_t kLettersPerDraw = 8;

Value key_named(uint64_t index, std::string& scratch) {
  scratch.resize(kMaxKeyBytes);
  scratch.front() = 'k';
  const char* const end = std::to_chars(&scratch[1], scratch.data() + scratch.size(), index).ptr;
  return std::string_view(scratch.data(), end);
}

size_t text_bytes(const Constant& constant) {
  const auto* const text = std::get_if<std::string>(&constant.literal);
  return text == nullptr ? 0 : text->size();
}

}  // namespace

Value Constant::value() const {
  return std::visit([](const auto& held) { return Value(held); }, literal);
}

// Unsigned, so that it wraps.
Value Sequence::operator()(Draw& draw) const {
  return static_cast<int64_t>(static_cast<uint64_t>(start) +
                              static_cast<uint64_t>(step) * draw.number);
}

Value Integer::operator()(Draw& draw) const {
  const auto base = static_cast<uint64_t>(low);
  return static_cast<int64_t>(base + draw.dice.up_to(static_cast<uint64_t>(high) - base));
}

Value Real::operator()(Draw& draw) const { return std::lerp(low, high, draw.dice.fraction()); }

Value Choice::operator()(Draw& draw) const {
  return items[draw.dice.up_to(items.size() - 1)].value();
}

Value Key::operator()(Draw& draw) const {
  return key_named(draw.dice.up_to(static_cast<uint64_t>(count) - 1), draw.scratch);
}

Zipf::Zipf(int64_t count, double exponent)
    : count_(static_cast<double>(count)),
      exponent_(exponent),
      first_area_(area(1.5) - weight(1)),
      last_area_(area(count_ + 0.5)) {}

double Zipf::weight(double rank) const { return std::pow(rank, -exponent_); }

double Zipf::area(double rank) const {
  const double power = 1 - exponent_;
  return power == 0 ? std::log(rank) : std::expm1(power * std::log(rank)) / power;
}

double Zipf::rank_at(double area) const {
  const double power = 1 - exponent_;
  return std::exp(power == 0 ? area : std::log1p(std::max(power * area, -1.0)) / power);
}

// Each rank owns a strip under the curve, and keeps the part of it that equals its weight.
Value Zipf::operator()(Draw& draw) const {
  while (true) {
    const double point = std::lerp(first_area_, last_area_, draw.dice.fraction());
    const double rank = std::clamp(std::round(rank_at(point)), 1.0, count_);
    if (rank == 1 || point >= area(rank + 0.5) - weight(rank)) {
      return key_named(static_cast<uint64_t>(rank) - 1, draw.scratch);
    }
  }
}

Value Text::operator()(Draw& draw) const {
  draw.scratch.resize(length);
  uint64_t bits = 0;
  for (size_t at = 0; at < length; ++at, bits /= kLetters) {
    if (at % kLettersPerDraw == 0) bits = draw.dice.bits();
    draw.scratch[at] = static_cast<char>('a' + bits % kLetters);
  }
  return draw.scratch;
}

size_t longest_text(const Generator& generator) {
  if (const auto* const constant = std::get_if<Constant>(&generator)) return text_bytes(*constant);
  if (const auto* const text = std::get_if<Text>(&generator)) return text->length;
  if (const auto* const choice = std::get_if<Choice>(&generator)) {
    return text_bytes(*std::ranges::max_element(choice->items, {}, text_bytes));
  }
  const bool is_key =
      std::holds_alternative<Key>(generator) || std::holds_alternative<Zipf>(generator);
  return is_key ? kMaxKeyBytes : 0;
}

}  // namespace millrace::components::generators
