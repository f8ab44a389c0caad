#include "engine/components/records/csv_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace millrace::components {
namespace {

constexpr std::array<std::string_view, 7> kNullWords = {"null", "na",   "n/a", "#n/a",
                                                        "nan",  "none", "\\N"};
constexpr std::array<std::string_view, 11> kTotalWords = {
    "total",  "totals", "subtotal", "grand total", "sum", "summe",
    "gesamt", "totale", "totaal",   "somme",       "suma"};
constexpr double kSumTolerance = 1e-6;  // Relative: floats and spreadsheets round.

bool is_among(std::span<const std::string_view> words, std::string_view text) {
  return std::ranges::any_of(words, [text](std::string_view word) {
    return word.size() == text.size() && equal_ignoring_case(word, text);
  });
}

bool is_filled(std::string_view cell) { return !cell.empty(); }

bool has_total_label(Cells cells) {
  const auto first = std::ranges::find_if(cells, is_filled);
  if (first == cells.end() || first->front() < 'A') return false;
  return is_among(kTotalWords, first->substr(0, first->size() - (first->ends_with(':') ? 1 : 0)));
}

}  // namespace

void CsvTable::set_header(Cells header, std::vector<size_t> columns) {
  columns_ = std::move(columns);
  if (std::exchange(width_, header.size()) != header.size()) usual_width_ = 0;
  named_width_ = header.rend() - std::find_if(header.rbegin(), header.rend(), is_filled);
  names_.clear();
  for (const std::string_view name : header.first(named_width_)) {
    fold_name(name, names_.emplace_back());
  }
  std::ranges::sort(names_);
}

void CsvTable::survey(Cells cells) {
  if (cells.size() != width_ && !is_blank_past_names(cells)) return;
  ++rows_by_width_[cells.size()];
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (fields_[i].type.is_number()) mark_.survey(cells[columns_[i]], fields_[i].type);
  }
}

void CsvTable::conclude() {
  mark_.conclude();
  size_t most = rows_by_width_[width_];
  for (const auto& [width, rows] : rows_by_width_) {
    if (rows <= most) continue;
    most = rows;
    usual_width_ = width;
  }
}

bool CsvTable::read(Cells cells) {
  bool is_good = check_width(cells);
  for (size_t i = 0; is_good && i < fields_.size(); ++i) {
    is_good = read_cell(cells[columns_[i]], fields_[i], values_[i]);
  }
  // The word alone may be data, such as a company's name.
  if (has_total_label(cells) && (!is_good || holds_sum())) {
    error_ = fmt::format("this looks like a total row{}{}", is_good ? "; remove it" : ", and ",
                         is_good ? "" : error_);
    for (Sum& sum : sums_) sum.of_section = 0;
    return false;
  }
  if (!is_good) return false;
  ++rows_;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (!values_[i].is_integer() && !values_[i].is_real()) continue;
    sums_[i].of_all += values_[i].as_number();
    sums_[i].of_section += values_[i].as_number();
  }
  return true;
}

bool CsvTable::repeats_header(Cells cells) {
  if (named_width_ < 2 || !is_blank_past_names(cells)) return false;
  return std::ranges::all_of(cells.first(named_width_), [this](std::string_view cell) {
    fold_name(cell, folded_);
    return std::ranges::binary_search(names_, folded_);
  });
}

bool CsvTable::is_blank_past_names(Cells cells) const {
  return cells.size() >= named_width_ &&
         std::ranges::none_of(cells.subspan(named_width_), is_filled);
}

// A lone row with an empty cell too many may have had a separator in a value, so it is bad.
bool CsvTable::check_width(Cells cells) {
  if (cells.size() == width_) return true;
  if (cells.size() == usual_width_ && is_blank_past_names(cells)) return true;
  error_ = fmt::format("the row has {} cell{}, not {}; {}", cells.size(),
                       cells.size() == 1 ? "" : "s", width_,
                       cells.size() < width_ ? "give it a cell for each column, or remove it"
                                             : "put a value that holds the separator in quotes");
  return false;
}

bool CsvTable::read_cell(std::string_view text, const DeclaredField& field, Value& value) {
  if (field.type.is_nullable && !field.type.is_text() && is_among(kNullWords, text)) text = {};
  if (field.type.is_number()) return mark_.read(text, field, value, error_);
  const Misfit misfit = convert_text(text, field.type, value);
  if (misfit != Misfit::none) error_ = describe_misfit(misfit, field, text);
  return misfit == Misfit::none;
}

bool CsvTable::holds_sum() const {
  for (size_t i = 0; rows_ > 1 && i < fields_.size(); ++i) {
    if (!values_[i].is_integer() && !values_[i].is_real()) continue;
    const double number = values_[i].as_number();
    for (const double sum : {sums_[i].of_all, sums_[i].of_section}) {
      if (std::abs(number - sum) < kSumTolerance * std::abs(sum)) return true;
    }
  }
  return false;
}

}  // namespace millrace::components
