#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/components/records/csv_header.h"
#include "engine/components/records/decimal_mark.h"

namespace millrace::components {

/// Turns the rows of one file into the values of the declared fields.
class CsvTable {
 public:
  /// `fields` must outlive it.
  CsvTable(const DeclaredFields& fields, const DecimalMark& mark)
      : fields_(fields), mark_(mark), sums_(fields.size()), values_(fields.size()) {}

  /// For the rows that follow. `columns` has the place of each field.
  void set_header(Cells header, std::vector<size_t> columns);

  /// Takes one of the first rows into account. Then call conclude(), once.
  void survey(Cells cells);
  void conclude();

  /// False for a bad row.
  bool read(Cells cells);
  Values values() const { return values_; }
  const std::string& error() const { return error_; }

  size_t widest_row() const { return std::max(width_, usual_width_); }
  /// Whether the row is the header again, in any order. One lone cell is more likely data.
  bool repeats_header(Cells cells);

 private:
  struct Sum {
    double of_all = 0;
    double of_section = 0;  // Since the last total.
  };

  bool is_blank_past_names(Cells cells) const;
  bool check_width(Cells cells);
  bool read_cell(std::string_view text, const DeclaredField& field, Value& value);
  bool holds_sum() const;

  const DeclaredFields& fields_;
  std::vector<size_t> columns_;
  std::vector<std::string> names_;  // Of the header, folded and sorted.
  size_t width_ = 0;
  size_t named_width_ = 0;  // Without the header's last empty cells.
  size_t usual_width_ = 0;  // Of the rows, if most end in more or fewer separators than it.
  std::map<size_t, size_t> rows_by_width_;
  DecimalMark mark_;
  std::vector<Sum> sums_;
  size_t rows_ = 0;
  std::vector<Value> values_;
  std::string error_;
  std::string folded_;
};

}  // namespace millrace::components
