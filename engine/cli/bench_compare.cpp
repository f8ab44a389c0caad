#include "engine/cli/bench_compare.h"

#include <fmt/core.h>

#include <array>
#include <iostream>

#include "engine/cli/load.h"
#include "engine/lab/output/comparison.h"
#include "engine/lab/output/json_writer.h"
#include "engine/lab/output/result_reader.h"
#include "engine/lab/output/table.h"
#include "engine/lab/output/wording.h"
#include "topo/text.h"

namespace millrace::cli {
namespace {

using namespace lab;

constexpr double kMostTolerancePercent = 1000;

std::string_view json_name(Finding finding) {
  constexpr std::array kNames{"within_noise",    "better",          "worse",
                              "too_few_repeats", "too_few_samples", "beyond_rates_tried"};
  return kNames.at(static_cast<size_t>(finding));
}

std::string finding_text(Finding finding, const CompareOptions& options) {
  if (finding == Finding::within_noise && options.tolerance_percent > 0) {
    return fmt::format("within noise or {:g}%", options.tolerance_percent);
  }
  constexpr std::array kNames{"within noise",
                              "better",
                              "WORSE",
                              "cannot tell: too few repeats",
                              "cannot tell: too few samples",
                              "cannot tell: beyond the rates tried"};
  return kNames.at(static_cast<size_t>(finding));
}

std::string figure_name(const FigureChange& change) {
  return change.quantile ? percentile_name(*change.quantile) : "achieved";
}

Cell ratio_cell(std::optional<double> ratio) {
  if (!ratio) return {"-"};
  if (*ratio >= 1000) return {"over 1000×"};
  if (*ratio >= 3) return {fmt::format("{:.1f}×", *ratio)};
  return {fmt::format("{:+.1f}%", (*ratio - 1) * 100)};
}

/// Adds the columns that every change has.
Table table_of_changes(std::string title, std::vector<Column> columns) {
  for (const char* heading : {"before", "after", "change", "at least", "at most"}) {
    columns.push_back({heading});
  }
  columns.push_back({"finding", true});
  return {std::move(title), std::move(columns)};
}

template <typename Change>
Row with_change(Row row, const Change& change, bool is_time, const CompareOptions& options) {
  for (const std::optional<double>& value : {change.before, change.after}) {
    row.push_back({!value ? "-" : is_time ? time_text(*value) : rate_text(*value)});
  }
  const bool has_ratio = change.before > 0 && change.after;
  row.push_back(has_ratio ? ratio_cell(*change.after / *change.before) : Cell{"-"});
  row.push_back(ratio_cell(change.ratio.low));
  row.push_back(ratio_cell(change.ratio.high));
  row.push_back({finding_text(change.finding, options)});
  return row;
}

std::string conclusion_of(const Comparison& comparison, const CompareOptions& options) {
  const std::optional<Finding> overall = comparison.overall();
  if (!overall && comparison.count(Finding::too_few_repeats) > 0) {
    return fmt::format(
        "Cannot tell: noise is measured between repeats, and each result needs {} or more at a "
        "rate. Run both again with --repeats 5.",
        kFewestRepeats);
  }
  if (!overall && !comparison.figures.empty()) {
    return "Cannot tell: too few tuples were measured. Run both again for longer.";
  }
  if (!overall) return "Cannot tell: the two have no rate in common. Run both at the same rates.";
  const size_t unjudged = comparison.count(Finding::too_few_repeats) +
                          comparison.count(Finding::too_few_samples) +
                          comparison.count(Finding::beyond_rates_tried);
  return fmt::format("{}: {} worse, {} better, {} {}{}.",
                     overall == Finding::worse    ? "Worse"
                     : overall == Finding::better ? "Better"
                                                  : "No difference shown",
                     topo::counted(comparison.count(Finding::worse), "figure"),
                     comparison.count(Finding::better), comparison.count(Finding::within_noise),
                     finding_text(Finding::within_noise, options),
                     unjudged > 0 ? fmt::format(", {} not judged", unjudged) : "");
}

std::string text_of(const Comparison& comparison, const CompareOptions& options) {
  std::string text;
  if (!comparison.figures.empty()) {
    Table table = table_of_changes(fmt::format("From {} to {}", options.before, options.after),
                                   {{"offered"}, {"figure", true}});
    for (const FigureChange& change : comparison.figures) {
      table.rows.push_back(with_change({{rate_text(change.rate_per_second)}, {figure_name(change)}},
                                       change, change.quantile.has_value(), options));
    }
    table.notes.emplace_back(
        "The bounds allow for all these comparisons. More repeats narrow them.");
    text += terminal_table(table) + '\n';
  }
  if (const auto& change = comparison.highest_rate) {
    Table table =
        table_of_changes(fmt::format("The highest rate that holds {}", slo_text(change->slo)), {});
    table.rows.push_back(with_change({}, *change, false, options));
    text += terminal_table(table) + '\n';
  }
  for (const std::string& warning : comparison.warnings) {
    text += wrapped(fmt::format("Warning: {}", warning));
  }
  if (!comparison.warnings.empty()) text += '\n';
  return text + wrapped(conclusion_of(comparison, options));
}

template <typename Change>
void write_change(JsonWriter& json, const Change& change) {
  json.real("before", change.before);
  json.real("after", change.after);
  json.real("ratio_low", change.ratio.low);
  json.real("ratio_high", change.ratio.high);
  json.text("finding", json_name(change.finding));
}

void write_figure(JsonWriter& json, const FigureChange& change) {
  json.begin_object();
  json.real("rate_per_second", change.rate_per_second);
  json.text("figure", figure_name(change));
  json.text("unit", change.quantile ? "ns" : "per_second");
  write_change(json, change);
  json.end();
}

std::string json_of(const Comparison& comparison, const CompareOptions& options) {
  JsonWriter json;
  json.text("format", "millrace-bench-compare");
  json.whole("format_version", 1);
  json.text("before", options.before);
  json.text("after", options.after);
  json.real("tolerance_percent", options.tolerance_percent);
  json.text("finding", comparison.overall() ? json_name(*comparison.overall()) : "cannot_tell");
  json.begin_array("figures");
  for (const FigureChange& change : comparison.figures) write_figure(json, change);
  json.end();
  if (comparison.highest_rate) {
    json.begin_object("highest_rate");
    write_change(json, *comparison.highest_rate);
    json.end();
  } else {
    json.null("highest_rate");
  }
  json.begin_array("warnings");
  for (const std::string& warning : comparison.warnings) json.text({}, warning);
  json.end();
  return std::move(json).finish();
}

}  // namespace

int bench_compare(const CompareOptions& options) {
  if (!(options.tolerance_percent >= 0 && options.tolerance_percent <= kMostTolerancePercent)) {
    std::cerr << fmt::format("--tolerance cannot be {}; write a percentage from 0 to {}\n",
                             options.tolerance_percent, kMostTolerancePercent);
    return kExitBadUsage;
  }
  std::vector<Result> results;
  for (const std::string& path : {options.before, options.after}) {
    try {
      results.push_back(read_result(path));
    } catch (const BadResult& error) {
      std::cerr << error.what() << '\n';
    }
  }
  if (results.size() < 2) return kExitBadUsage;

  const Comparison comparison = compare(results[0], results[1], options.tolerance_percent / 100);
  const int status =
      deliver(options.json ? json_of(comparison, options) : text_of(comparison, options), std::cout,
              std::cerr);
  // A gate that could judge nothing must not look like one that passed.
  const bool fails = comparison.overall().value_or(Finding::worse) == Finding::worse;
  return options.fail_if_worse && fails ? kExitFailed : status;
}

}  // namespace millrace::cli
