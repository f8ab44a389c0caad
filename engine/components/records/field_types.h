// The `fields` option, which maps names to types, and the conversion of text to those types.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/api/component.h"
#include "engine/components/records/numbers.h"

namespace millrace::components {

/// For help texts.
inline constexpr std::string_view kFieldTypesHelp =
    "The types are string, bytes, bool, int8, int16, int32, int64 (or int), float, double and any; "
    "a trailing ? allows null.";

struct FieldType {
  std::optional<Type> type{};  // Nothing for `any`.
  bool is_nullable = false;

  bool is_integer() const { return type >= Type::int8 && type <= Type::int64; }
  bool is_number() const { return type >= Type::int8 && type <= Type::float64; }
  bool is_text() const { return !type || type == Type::string || type == Type::bytes; }
  /// As a user writes it, without the ?.
  std::string_view name() const;
};

struct DeclaredField {
  std::string name;
  FieldType type;
};
using DeclaredFields = std::vector<DeclaredField>;

std::optional<FieldType> parse_field_type(std::string_view text);

/// Reads a mapping option. A type that check_fields refuses reads as `any`.
DeclaredFields declared_fields(const Options& options, std::string_view option = "fields");
void check_fields(const Options& options, Diagnostics& found, std::string_view option = "fields");
std::vector<std::string> names_of(std::span<const DeclaredField> fields);

/// A string, bytes or `any` views `text` as it is. The other types ignore blanks around it. Empty
/// text is null if the type allows that. A bool is true, yes, y, t, on or 1, or their opposites.
Misfit convert_text(std::string_view text, FieldType type, Value& value,
                    Notation notation = Notation::plain);
/// To an integer type.
Misfit convert_integer(int64_t number, FieldType type, Value& value);

/// "what is wrong; what to write instead", for the `text` that was given for `field`.
std::string describe_misfit(Misfit misfit, const DeclaredField& field, std::string_view text);

/// Without spaces, tabs, line ends and no-break spaces at either end.
std::string_view without_padding(std::string_view text);
/// For ASCII letters.
bool equal_ignoring_case(std::string_view left, std::string_view right);

}  // namespace millrace::components
