#include "engine/components/records/csv_splitter.h"

#include "engine/components/records/field_types.h"

namespace millrace::components {

void CsvSplitter::begin(char separator) {
  separator_ = separator;
  at_ = 0;
  is_in_quotes_ = false;
  has_escapes_ = false;
  spans_.clear();
  cells_.clear();
}

CsvSplitter::Outcome CsvSplitter::scan(std::string_view row) {
  for (; spans_.size() < kMaxColumns; ++at_) {
    if (!is_in_quotes_) {
      skip_padding(row);
      is_in_quotes_ = at_ < row.size() && row[at_] == '"';
      if (is_in_quotes_) ++at_;
      cell_begin_ = at_;
    }
    if (is_in_quotes_) {
      if (!close_quote(row)) return Outcome::open;
      skip_padding(row);
      if (at_ < row.size() && row[at_] != separator_) return Outcome::text_after_quote;
    } else {
      size_t end = at_;
      while (end < row.size() && row[end] != separator_) ++end;
      spans_.push_back({at_, end, false});
      at_ = end;
    }
    if (at_ == row.size()) {
      collect(row);
      return Outcome::complete;
    }
  }
  return Outcome::too_wide;
}

void CsvSplitter::skip_padding(std::string_view row) {
  while (at_ < row.size() && (row[at_] == ' ' || row[at_] == '\t') && row[at_] != separator_) ++at_;
}

bool CsvSplitter::close_quote(std::string_view row) {
  for (; (at_ = row.find('"', at_)) != std::string_view::npos; at_ += 2) {
    if (at_ + 1 == row.size() || row[at_ + 1] != '"') {
      spans_.push_back({cell_begin_, at_++, true});
      is_in_quotes_ = false;
      return true;
    }
    has_escapes_ = true;
  }
  at_ = row.size();
  return false;
}

void CsvSplitter::collect(std::string_view row) {
  unescaped_.clear();
  if (has_escapes_) unescaped_.reserve(row.size());  // So that views of it stay valid.
  for (const Span& span : spans_) {
    std::string_view cell = row.substr(span.begin, span.end - span.begin);
    if (!span.is_quoted) {
      cell = without_padding(cell);
    } else if (has_escapes_) {
      const size_t begin = unescaped_.size();
      for (size_t i = 0; i < cell.size(); i += cell[i] == '"' ? 2 : 1) unescaped_ += cell[i];
      cell = std::string_view(unescaped_).substr(begin);
    }
    cells_.push_back(cell);
  }
}

}  // namespace millrace::components
