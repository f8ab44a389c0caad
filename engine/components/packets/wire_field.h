// One field of a binary layout: how it is declared, read and written.
#pragma once

#include <optional>
#include <string>

#include "engine/api/component.h"
#include "engine/components/packets/wire_number.h"

namespace millrace::components::packets {

inline constexpr size_t kMaxLayoutBytes = kMiB;

/// Why a record is bad, or nothing if it is not.
using Problem = std::optional<std::string>;

struct LayoutError : std::runtime_error {
  LayoutError(const std::string& problem, std::string remedy)
      : std::runtime_error(problem), remedy(std::move(remedy)) {}

  std::string remedy;
};

struct WireField {
  enum class Kind : uint8_t { unsigned_integer, signed_integer, real, text, c_string, bytes, pad };

  /// `TYPE [at OFFSET] [scale DIGITS] [null NUMBER] [= CONSTANT]`. `order` and `offset` hold unless
  /// the text gives its own. Throws LayoutError.
  static WireField parse(std::string name, std::string_view text, std::optional<ByteOrder> order,
                         size_t offset);
  /// One that is_counter() and has no constant. Whatever is wrong, the error has `remedy`.
  static WireField parse_counter(std::string_view text, std::optional<ByteOrder> order,
                                 const std::string& remedy);

  size_t end() const { return offset + size; }
  WireNumber number() const { return {size, order}; }
  /// An unsigned integer that stands for itself.
  bool is_counter() const { return kind == Kind::unsigned_integer && scale == 0 && !null_bits; }
  /// Whether a tuple has it.
  bool is_visible() const { return kind != Kind::pad && !name.starts_with('_'); }

  // `record` reaches at least to end().
  bool holds_constant(Bytes record) const;
  /// Text and bytes are views of `record`.
  Problem read(Bytes record, Value& value) const;
  /// The field that takes the rest is appended.
  Problem write(const Value& value, std::string& record) const;

  std::string name{};
  std::string type{};  // As the user wrote it.
  Kind kind = Kind::pad;
  ByteOrder order = ByteOrder::big;
  size_t offset = 0;
  size_t size = 0;
  bool takes_rest = false;
  uint8_t scale = 0;  // Decimal places.
  std::optional<uint64_t> null_bits{};
  std::optional<std::string> constant{};  // As it is on the wire.
};

/// Reports a LayoutError as a fault of `subject`.
void report(const LayoutError& error, std::string_view subject, const Location& where,
            Diagnostics& found);

}  // namespace millrace::components::packets
