// Finding the declared fields among the cells of a header.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/components/records/csv_splitter.h"
#include "engine/components/records/field_types.h"

namespace millrace::components {

/// Sets `to` to `name` in lower case, without blanks, _, - or a leading #.
void fold_name(std::string_view name, std::string& to);

struct HeaderMatch {
  /// A name that is spelt exactly wins over one that matches only when folded.
  HeaderMatch(const DeclaredFields& fields, Cells cells);

  bool is_complete() const { return missing.empty(); }

  std::vector<size_t> columns;     // Of each field, if it is complete.
  std::vector<size_t> missing;     // Fields.
  std::vector<std::string> spare;  // The names of the other columns.
  /// A field that `columns` could as well have put in another column, and that column.
  std::optional<std::pair<size_t, size_t>> duplicate;
};

}  // namespace millrace::components
