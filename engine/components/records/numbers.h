// Numbers as programs, people and spreadsheets write them.
#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::components {

/// Why a value is not of its field's type.
enum class Misfit : uint8_t {
  none,
  empty,
  malformed,
  out_of_range,
  fraction,  // Where an integer is wanted.
  rounded,   // An integer whose last digits scientific notation has left out.
};

enum class Notation : uint8_t {
  plain,  // 1234.5
  point,  // That, or 1,234.5 or 1 234.5 or 1'234.5
  comma,  // 1234,5 or 1.234,5 or 1 234,5 or 1'234,5
};

inline constexpr size_t kMaxNumberBytes = 1024;

/// Takes 100.0 and 1.5e3 too. It refuses 1.7E+12, which is how a spreadsheet or printf rounds: with
/// an exponent of two digits, each digit of the integer must be written.
Misfit read_number(std::string_view text, Notation notation, int64_t& number);
/// Correctly rounded, and finite.
Misfit read_number(std::string_view text, Notation notation, double& number);
Misfit read_number(std::string_view text, Notation notation, float& number);

}  // namespace millrace::components
