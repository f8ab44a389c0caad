// A binary layout as `pack` and `unpack` declare it: a header, and then one message or several.
#pragma once

#include <vector>

#include "engine/components/packets/wire_field.h"

namespace millrace::components::packets {

struct WireRecord {
  std::vector<WireField> fields;
  size_t size = 0;  // Without what a field that takes the rest has.

  bool takes_rest() const { return !fields.empty() && fields.back().takes_rest; }
};

struct LengthPrefix {
  WireNumber number;
  bool is_inclusive = false;  // It counts its own bytes.
};

struct Layout {
  /// Reports what is wrong. The result is then good only for the names of its fields.
  static Layout read(const Options& options, Diagnostics& found);
  /// For options that have been checked, or whose faults will be reported later.
  static Layout read(const Options& options);

  WireRecord header;
  WireRecord message;
  bool repeats = false;
  std::optional<LengthPrefix> length_prefix;
  // Positions among the header's fields.
  std::optional<size_t> message_count;
  std::optional<size_t> sequence;
};

/// `sequence_help` says what that option does in this direction.
std::vector<OptionSpec> layout_options(std::string sequence_help);

/// The line of one field of `header` or `fields`.
const Location& where_declared(const Options& options, std::string_view option,
                               std::string_view field);

}  // namespace millrace::components::packets
