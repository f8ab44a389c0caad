#include "engine/components/records/decimal_mark.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace millrace::components {
namespace {

std::optional<double> reading(std::string_view text, Notation notation) {
  double number = 0;
  if (read_number(without_padding(text), notation, number) != Misfit::none) return std::nullopt;
  return number;
}

Notation other_than(Notation notation) {
  return notation == Notation::point ? Notation::comma : Notation::point;
}

std::string_view word_for(Notation notation) {
  return notation == Notation::point ? "point" : "comma";
}

}  // namespace

DecimalMark::Evidence DecimalMark::weigh(std::string_view text, FieldType type) const {
  if (std::ranges::none_of(text, [](char byte) { return byte == '.' || byte == ','; })) return {};
  const std::optional<double> point = reading(text, Notation::point);
  const std::optional<double> comma = reading(text, Notation::comma);
  if (point == comma) return {};
  if (!point || !comma) return {point ? Notation::point : Notation::comma};
  if (!usual_ || is_mixed_) return {.is_ambiguous = true};

  const double usual = usual_ == Notation::point ? *point : *comma;
  const double other = usual_ == Notation::point ? *comma : *point;
  const bool is_grouped = std::abs(usual) > std::abs(other);
  // Only an integer field can vouch for a thousands mark, and in one 1,000 is hardly 1.
  const bool is_safe =
      is_grouped ? type.is_integer() && std::trunc(other) != other
                 : !type.is_integer() || (usual_ == Notation::point && std::trunc(usual) == usual);
  return {is_safe ? usual_ : std::nullopt, true};
}

void DecimalMark::survey(std::string_view text, FieldType type) {
  const Evidence evidence = weigh(text, type);
  if (!evidence.notation) return;
  ++(evidence.is_ambiguous ? usual_looking_
                           : (evidence.notation == Notation::point ? points_ : commas_));
}

// A few stray cells must not turn every 1.234 of a file into 1234.
void DecimalMark::conclude() {
  if (known_ || points_ + commas_ + usual_looking_ == 0) return;
  const bool is_point_usual = usual_ == Notation::point;
  if (points_ > commas_ + (is_point_usual ? 0 : usual_looking_)) {
    known_ = Notation::point;
  } else if (commas_ > points_ + (is_point_usual ? usual_looking_ : 0)) {
    known_ = Notation::comma;
  } else if (points_ + commas_ == 0) {
    known_ = usual_;
  } else {
    is_mixed_ = true;
  }
}

bool DecimalMark::read(std::string_view text, const DeclaredField& field, Value& value,
                       std::string& error) {
  std::optional<Notation> notation = known_;
  if (!notation) {
    const Evidence evidence = weigh(text, field.type);
    if (evidence.is_ambiguous && !evidence.notation) {
      error = fmt::format(
          "{} is {}, which is {} with a decimal point and {} with a decimal comma; set `decimal` "
          "to point or comma",
          in_quotes(field.name), in_quotes(text), *reading(text, Notation::point),
          *reading(text, Notation::comma));
      return false;
    }
    notation = evidence.notation;
  }
  const Misfit misfit = convert_text(text, field.type, value, notation.value_or(Notation::point));
  if (misfit != Misfit::none) {
    error = describe(misfit, field, text);
    return false;
  }
  if (!is_mixed_) known_ = notation;
  return true;
}

std::string DecimalMark::describe(Misfit misfit, const DeclaredField& field,
                                  std::string_view text) const {
  if (misfit != Misfit::malformed || !known_ || !reading(text, other_than(*known_))) {
    return describe_misfit(misfit, field, text);
  }
  return fmt::format("{} is {}, but {} {}; correct it, or set `decimal` to {}",
                     in_quotes(field.name), in_quotes(text),
                     is_given_ ? "`decimal` is" : "other numbers in the file have a decimal",
                     word_for(*known_), word_for(other_than(*known_)));
}

}  // namespace millrace::components
