#include "engine/components/records/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace millrace::components {
namespace {

constexpr std::string_view kMinusSign = "\u2212";
constexpr std::array<std::string_view, 6> kOtherGroupMarks = {" ",      "'",      "\u00A0",
                                                              "\u202F", "\u2009", "\u2019"};
constexpr int kFarExponent = 100'000;  // Past any type's range, whatever the digits.

bool is_digit(char character) { return character >= '0' && character <= '9'; }

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// A sign and digits, times a power of ten.
class Decimal {
 public:
  bool read(std::string_view text, Notation notation) {
    if (text.size() > kMaxNumberBytes) return false;
    rest_ = text;
    if (skip(rest_, "-") || skip(rest_, kMinusSign)) {
      text_[size_++] = '-';
      sign_size_ = 1;
    } else {
      skip(rest_, "+");
    }
    const size_t leading = take_digits();
    if (notation != Notation::plain && !take_groups(leading, notation)) return false;
    if (skip(rest_, notation == Notation::comma ? "," : ".")) {
      exponent_ = -static_cast<int>(take_digits());
    }
    if (digits().empty()) return false;
    return rest_.empty() || ((skip(rest_, "e") || skip(rest_, "E")) && take_exponent());
  }

  Misfit convert(int64_t& number) const {
    const size_t decimals = std::min<size_t>(std::max(-exponent_, 0), digits().size());
    if (digits().find_first_not_of('0', digits().size() - decimals) != std::string_view::npos) {
      return Misfit::fraction;
    }
    number = 0;
    const std::errc error =
        std::from_chars(text_.data(), text_.data() + size_ - decimals, number).ec;
    if (error == std::errc::result_out_of_range) return Misfit::out_of_range;
    if (number == 0 || exponent_ <= 0) return Misfit::none;
    for (int left = exponent_; left > 0; --left) {
      if (__builtin_mul_overflow(number, 10, &number)) return Misfit::out_of_range;
    }
    return has_long_exponent_ ? Misfit::rounded : Misfit::none;
  }

  template <std::floating_point Real>
  Misfit convert(Real& number) {
    text_[size_] = 'e';
    const char* const end = std::to_chars(&text_[size_ + 1], &text_.back(), exponent_).ptr;
    const bool fits = std::from_chars(text_.data(), end, number).ec == std::errc{};
    return fits ? Misfit::none : Misfit::out_of_range;
  }

 private:
  std::string_view digits() const { return {text_.data() + sign_size_, size_ - sign_size_}; }

  size_t take_digits() {
    size_t count = 0;
    for (; count < rest_.size() && is_digit(rest_[count]); ++count) {
      text_[size_ + count] = rest_[count];
    }
    size_ += count;
    rest_.remove_prefix(count);
    return count;
  }

  std::string_view group_mark(Notation notation) const {
    if (rest_.empty() || rest_[0] == (notation == Notation::comma ? ',' : '.')) return {};
    if (rest_[0] == '.' || rest_[0] == ',') return rest_.substr(0, 1);
    for (const std::string_view mark : kOtherGroupMarks) {
      if (rest_.starts_with(mark)) return mark;
    }
    return {};
  }

  /// Groups of three, or India's: of two, and a last one of three.
  bool take_groups(size_t leading, Notation notation) {
    const std::string_view mark = group_mark(notation);
    if (mark.empty()) return true;
    if (leading == 0 || leading > 3 || digits()[0] == '0') return false;
    bool has_twos = false;
    size_t threes = 0;
    while (skip(rest_, mark)) {
      const size_t count = take_digits();
      if (count == 3) {
        ++threes;
      } else if (count == 2 && threes == 0 && leading <= 2 && mark == ",") {
        has_twos = true;
      } else {
        return false;
      }
    }
    return !has_twos || threes == 1;
  }

  bool take_exponent() {
    const bool is_negative = skip(rest_, "-");
    if (!is_negative) skip(rest_, "+");
    if (rest_.empty() || !std::ranges::all_of(rest_, is_digit)) return false;
    int power = 0;
    for (const char digit : rest_) power = std::min(power * 10 + (digit - '0'), kFarExponent);
    exponent_ += is_negative ? -power : power;
    has_long_exponent_ = rest_.size() > 1;
    return true;
  }

  std::string_view rest_;
  std::array<char, kMaxNumberBytes + 16> text_;  // With room for an exponent.
  size_t size_ = 0;
  size_t sign_size_ = 0;
  int exponent_ = 0;
  bool has_long_exponent_ = false;
};

template <typename Number>
Misfit read_any_form(std::string_view text, Notation notation, Number& number) {
  if (text.empty()) return Misfit::empty;
  Decimal decimal;
  return decimal.read(text, notation) ? decimal.convert(number) : Misfit::malformed;
}

}  // namespace

Misfit read_number(std::string_view text, Notation notation, int64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size()) return Misfit::none;
  return read_any_form(text, notation, number);
}

Misfit read_number(std::string_view text, Notation notation, double& number) {
  return read_any_form(text, notation, number);
}

Misfit read_number(std::string_view text, Notation notation, float& number) {
  return read_any_form(text, notation, number);
}

}  // namespace millrace::components
