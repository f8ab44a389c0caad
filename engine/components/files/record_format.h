#pragma once

#include <span>
#include <string>

#include "engine/api/tuple.h"

namespace millrace::components {

enum class Format : uint8_t { tsv, csv, jsonl, raw };

/// Turns tuples into records, each ending in a line feed.
class RecordFormatter {
 public:
  RecordFormatter(Format format, bool guard_formulas)
      : format_(format), guard_formulas_(guard_formulas) {}

  void append_header(std::span<const std::string> fields, std::string& to);
  void append_record(const Tuple& tuple, std::string& to);

 private:
  void append_cell(const Value& value, size_t column, size_t columns, std::string& to);

  Format format_;
  bool guard_formulas_;
  std::string scratch_;
};

}  // namespace millrace::components
