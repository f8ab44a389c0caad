// What a field of `generate` can hold. Each generator is a pure function of a Draw.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "engine/api/tuple.h"
#include "engine/components/generate/dice.h"

namespace millrace::components::generators {

struct Draw {
  uint64_t number;
  int64_t due_epoch_ms;
  Dice dice;
  std::string& scratch;  // Holds the text of a value until the field's next draw.
};

struct Constant {
  Value value() const;
  Value operator()(Draw& /*draw*/) const { return value(); }

  std::variant<std::nullptr_t, bool, int64_t, double, std::string> literal;
};

struct Sequence {
  Value operator()(Draw& draw) const;

  int64_t start = 0;
  int64_t step = 1;
};

struct Integer {
  Value operator()(Draw& draw) const;

  int64_t low = 0;
  int64_t high = 0;
};

struct Real {
  Value operator()(Draw& draw) const;

  double low = 0;
  double high = 0;
};

struct Choice {
  Value operator()(Draw& draw) const;

  std::vector<Constant> items;
};

struct Key {
  Value operator()(Draw& draw) const;

  int64_t count = 1;
};

/// Hörmann and Derflinger's rejection-inversion: no table, and constant time for any count.
class Zipf {
 public:
  Zipf(int64_t count, double exponent);
  Value operator()(Draw& draw) const;

 private:
  double weight(double rank) const;
  /// The integral of weight() from 1, and its inverse.
  double area(double rank) const;
  double rank_at(double area) const;

  double count_;
  double exponent_;
  double first_area_;
  double last_area_;
};

struct Text {
  Value operator()(Draw& draw) const;

  size_t length = 0;
};

struct Now {
  Value operator()(Draw& draw) const { return draw.due_epoch_ms; }
};

using Generator = std::variant<Constant, Sequence, Integer, Real, Choice, Key, Zipf, Text, Now>;

/// No value of it has more bytes of text than this.
size_t longest_text(const Generator& generator);

}  // namespace millrace::components::generators
