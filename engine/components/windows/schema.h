#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "engine/api/component.h"

namespace millrace::components::windows {

using Positions = std::vector<size_t>;

inline bool has(const Fields& fields, std::string_view name) {
  return std::ranges::find(fields, name) != fields.end();
}

/// The fields that any input has, in order of first sight.
template <typename Stream>
Fields fields_of_any(std::span<const Stream> inputs) {
  Fields all;
  for (const Stream& input : inputs) {
    for (const std::string& field : input.fields) {
      if (!has(all, field)) all.push_back(field);
    }
  }
  return all;
}

Fields fields_of_every(std::span<const StreamSpec> inputs);

/// A field_list option, or nothing if it is absent.
Fields list_or_none(const Options& options, std::string_view name);

/// Gives the tuples of all inputs one shape: fields_of_any, with null where an input lacks one.
class Schema {
 public:
  Schema() = default;
  explicit Schema(std::span<const InputStream> inputs);

  const Fields& fields() const { return fields_; }
  size_t position_of(std::string_view field) const;
  Positions positions_of(const Fields& fields) const;
  /// Views of the tuple, which last until the next call.
  Values read(const Tuple& input);

 private:
  Fields fields_;
  std::vector<Positions> places_;  // Of each input's fields. Empty if it has this shape already.
  std::vector<Value> values_;
};

/// Appends bytes that are equal exactly if the values at `positions` are.
void append_key_of(Values fields, const Positions& positions, std::string& to);

/// Appends views of a payload's values.
void append_values(std::string_view payload, std::vector<Value>& to);

}  // namespace millrace::components::windows
