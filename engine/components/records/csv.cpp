#include "engine/components/records/csv.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "engine/components/records/csv_decoder.h"
#include "engine/components/records/record_spout.h"

namespace millrace::components {
namespace {

constexpr std::array<std::pair<std::string_view, char>, 6> kSeparatorNames{{{"comma", ','},
                                                                            {"semicolon", ';'},
                                                                            {"tab", '\t'},
                                                                            {"\\t", '\t'},
                                                                            {"pipe", '|'},
                                                                            {"space", ' '}}};

std::optional<char> separator_of(std::string_view text) {
  for (const auto& [name, separator] : kSeparatorNames) {
    if (equal_ignoring_case(name, text)) return separator;
  }
  if (text.size() != 1 || std::isalnum(static_cast<uint8_t>(text[0])) != 0) return std::nullopt;
  return text.find_first_of("\"\r\n") == 0 ? std::nullopt : std::optional(text[0]);
}

std::optional<Notation> notation_of(std::string_view text) {
  if (text == "." || equal_ignoring_case(text, "point")) return Notation::point;
  if (text == "," || equal_ignoring_case(text, "comma")) return Notation::comma;
  return std::nullopt;
}

void check_dialect(const Options& options, Diagnostics& found) {
  const std::string& separator = options.text("separator");
  if (!equal_ignoring_case(separator, "auto") && !separator_of(separator)) {
    found.error(options.where("separator"), in_quotes(separator) + " cannot be the `separator`",
                "write auto, comma, semicolon, tab, pipe, space or one punctuation mark in quotes");
  }
  const std::string& decimal = options.text("decimal");
  if (!equal_ignoring_case(decimal, "auto") && !notation_of(decimal)) {
    found.error(options.where("decimal"), in_quotes(decimal) + " cannot be the `decimal` mark",
                "write auto, point or comma");
  }
}

TaskFactory configure(const Options& options) {
  const CsvSettings settings{.fields = declared_fields(options),
                             .separator = separator_of(options.text("separator")),
                             .decimal = notation_of(options.text("decimal")),
                             .has_header = options.boolean("header")};
  return record_spout_factory(options, [settings](const std::string& file) {
    return std::make_unique<CsvDecoder>(settings, file);
  });
}

}  // namespace

ComponentType csv_component() {
  ComponentSpec spec = record_spout_spec(
      "csv",
      "Reads CSV rows of up to 16 MiB. Works out each file's separator, decimal mark, encoding and "
      "header, and skips title rows, blank rows and repeated headers.",
      "Each column to take and its type, as in {symbol: string, price: double}. The header may "
      "differ in order, letter case and spacing.");
  spec.options.push_back({.name = "separator",
                          .help = "auto, comma, semicolon, tab, pipe, space, or one other mark.",
                          .fallback = "auto"});
  spec.options.push_back({.name = "decimal",
                          .help =
                              "point, comma or auto. With auto, a number such as 1.234 is a bad "
                              "record if the file leaves its meaning open.",
                          .fallback = "auto"});
  spec.options.push_back({.name = "header",
                          .type = OptionType::boolean,
                          .help = "Whether a row names the columns. If not, `fields` lists them "
                                  "all, in order.",
                          .fallback = "true"});
  spec.check = [common = spec.check](const Options& options, std::span<const StreamSpec> inputs,
                                     Diagnostics& found) {
    common(options, inputs, found);
    check_dialect(options, found);
  };
  return {std::move(spec), configure};
}

}  // namespace millrace::components
