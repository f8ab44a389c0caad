#include "tests/engine/components/records/properties.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include "engine/components/files/json_text.h"
#include "engine/components/records/json_values.h"

namespace millrace::components::test {
namespace {

void drain(RecordDecoder& decoder, Supply supply, std::vector<std::string>& records) {
  while (const DecodedRecord* record = decoder.next(supply)) {
    std::string& text = records.emplace_back();
    if (record->error.empty()) {
      append_json(Value::list(record->values), text);
    } else {
      text = std::to_string(record->line) + ": " + std::string(record->error);
    }
  }
}

std::string plain_form(std::string_view text, Notation notation) {
  std::string plain = text.starts_with("\u2212") ? "-" : "";
  for (const char byte : text) {
    if (byte == (notation == Notation::comma ? ',' : '.')) plain += '.';
    if (std::string_view("0123456789+-eE").find(byte) != std::string_view::npos) plain += byte;
  }
  return plain;
}

}  // namespace

std::vector<std::string> decode_csv(std::string_view file, const CsvSettings& settings,
                                    uint32_t seed) {
  std::minstd_rand random(seed);
  BufferPool pool;
  LineScanner scanner(pool, {.read_bytes = 64}, Reading::records);
  scanner.start({});
  TextDecoder text("in");
  CsvDecoder decoder(settings, "in");
  std::vector<std::string> records;
  try {
    while (scanner.wants_input()) {
      const MutableBytes space = scanner.space();
      const size_t size = std::min<size_t>(file.size(), 1 + random() % space.size());
      std::ranges::copy(as_bytes(file.substr(0, size)), space.begin());
      file.remove_prefix(size);
      size == 0 ? scanner.end_input() : scanner.add(size);
      while (const std::optional<Line> line = scanner.next()) {
        decoder.add(text.decode(*line, scanner.code_unit()));
        drain(decoder, Supply::flowing, records);
      }
    }
    drain(decoder, Supply::ended, records);
  } catch (const FatalError& error) {
    records.emplace_back(error.what());
  }
  return records;
}

bool csv_ignores_read_sizes(std::string_view file) {
  return std::ranges::all_of(std::array{true, false}, [file](bool has_header) {
    const CsvSettings settings{.fields = {{"a", {Type::string}}, {"b", {Type::float64, true}}},
                               .has_header = has_header};
    return decode_csv(file, settings, 1) == decode_csv(file, settings, 2);
  });
}

bool number_matches_strtod(std::string_view text) {
  for (const Notation notation : {Notation::plain, Notation::point, Notation::comma}) {
    const std::string plain = plain_form(text, notation);
    double real = 0;
    float single = 0;
    int64_t integer = 0;
    if ((read_number(text, notation, real) == Misfit::none &&
         real != std::strtod(plain.c_str(), nullptr)) ||
        (read_number(text, notation, single) == Misfit::none &&
         single != std::strtof(plain.c_str(), nullptr)) ||
        (read_number(text, notation, integer) == Misfit::none &&
         static_cast<long double>(integer) != std::strtold(plain.c_str(), nullptr))) {
      return false;
    }
  }
  return true;
}

bool json_survives_round_trip(std::string_view json) {
  const DeclaredFields fields = {{"a", {std::nullopt, true}},
                                 {"b.c", {Type::int32, true}},
                                 {"b.0", {Type::string, true}},
                                 {"d", {Type::boolean, true}}};
  JsonExtractor extractor(fields);
  if (!extractor.extract(json)) return !extractor.error().empty();
  std::string payload;
  append_payload(extractor.values(), payload);
  if (validate_payload(as_bytes(payload)) != fields.size()) return false;
  std::vector<Value> decoded;
  decode_payload(as_bytes(payload), decoded);
  return extractor.extract(R"({"a":[[0]]})") && extractor.extract(json) &&
         std::ranges::equal(extractor.values(), decoded);
}

}  // namespace millrace::components::test
