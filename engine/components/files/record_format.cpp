#include "engine/components/files/record_format.h"

#include <algorithm>

#include "engine/components/files/json_text.h"

namespace millrace::components {
namespace {

/// Appends `text`, with a prefix and a replacement for each character for which `escaped` has one.
template <typename Escaped>
void append_escaping(std::string_view text, char prefix, const Escaped& escaped, std::string& to) {
  size_t copied = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char replacement = escaped(text[at]);
    if (replacement == 0) continue;
    to += text.substr(copied, at - copied);
    to += prefix;
    to += replacement;
    copied = at + 1;
  }
  to += text.substr(copied);
}

char tsv_escape(char character) {
  switch (character) {
    case '\\':
      return '\\';
    case '\t':
      return 't';
    case '\r':
      return 'r';
    case '\n':
      return 'n';
    default:
      return 0;
  }
}

char csv_escape(char character) { return character == '"' ? '"' : '\0'; }

bool needs_csv_quotes(std::string_view text) {
  return std::ranges::any_of(text,
                             [](char c) { return c == ',' || c == '"' || c == '\r' || c == '\n'; });
}

bool looks_like_formula(std::string_view text) {
  return text.substr(0, 1).find_first_of("=+-@\t\r") == 0;
}

void append_object(const Tuple& tuple, std::string& to) {
  to += '{';
  for (size_t i = 0; i < tuple.size(); ++i) {
    if (i != 0) to += ',';
    append_json_string(tuple.stream().fields[i], to);
    to += ':';
    append_json(tuple[i], to);
  }
  to += '}';
}

}  // namespace

void RecordFormatter::append_header(std::span<const std::string> fields, std::string& to) {
  for (size_t i = 0; i < fields.size(); ++i) append_cell(fields[i], i, fields.size(), to);
  to += '\n';
}

void RecordFormatter::append_record(const Tuple& tuple, std::string& to) {
  if (format_ == Format::jsonl) {
    append_object(tuple, to);
  } else if (format_ == Format::raw) {
    append_plain_text(tuple[0], to);
  } else {
    for (size_t i = 0; i < tuple.size(); ++i) append_cell(tuple[i], i, tuple.size(), to);
  }
  to += '\n';
}

void RecordFormatter::append_cell(const Value& value, size_t column, size_t columns,
                                  std::string& to) {
  if (column != 0) to += format_ == Format::tsv ? '\t' : ',';
  if (value.is_integer() || value.is_real()) {
    append_plain_text(value, to);
    return;
  }
  scratch_.clear();
  if (!value.is_blob()) append_plain_text(value, scratch_);
  const std::string_view text = value.is_blob() ? as_text(value.as_bytes()) : scratch_;
  if (format_ == Format::tsv) {
    append_escaping(text, '\\', tsv_escape, to);
    return;
  }
  // Many readers skip a blank line, so a lone empty cell is quoted.
  const bool quoted = needs_csv_quotes(text) || (text.empty() && columns == 1);
  if (quoted) to += '"';
  if (guard_formulas_ && looks_like_formula(text)) to += '\'';
  append_escaping(text, '"', csv_escape, to);
  if (quoted) to += '"';
}

}  // namespace millrace::components
