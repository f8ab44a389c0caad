#include "engine/components/records/jsonl.h"

#include <fmt/core.h>

#include "engine/components/files/line_reader.h"
#include "engine/components/records/json_values.h"
#include "engine/components/records/record_spout.h"

namespace millrace::components {
namespace {

constexpr size_t kMaxLinesBeforeObject = 20;

bool opens_array_of_objects(std::string_view text) {
  if (!text.starts_with('[')) return false;
  const std::string_view rest = without_padding(text.substr(1));
  return rest.empty() || rest.starts_with('{') || rest == "]";
}

class JsonlDecoder final : public RecordDecoder {
 public:
  JsonlDecoder(const DeclaredFields& fields, std::string file)
      : extractor_(fields), file_(std::move(file)) {}

  void add(const TextLine& line) override { line_ = line; }

  const DecodedRecord* next(Supply /*supply*/) override {
    const TextLine line = std::exchange(line_, {});
    const std::string_view json = without_padding(line.text);
    if (json.empty()) return nullptr;
    record_ = {line.offset, line.number, line.text};
    if (!extractor_.extract(json)) {
      record_.error = extractor_.error();
    } else if (line.is_damaged) {
      record_.error = kDamagedText;
    } else {
      record_.values = extractor_.values();
    }
    has_met_object_ = has_met_object_ || extractor_.was_object();
    if (!has_met_object_) check_layout(json, line.number);
    return &record_;
  }

 private:
  /// For the lines before the first whole object, which may show that none will come.
  void check_layout(std::string_view json, uint64_t line) {
    if (lines_before_object_++ == 0) first_line_ = line;
    const Location where = location_of(file_, first_line_);
    if (opens_array_of_objects(json)) {
      throw FatalError(location_of(file_, line), "this is a JSON array, not JSON Lines",
                       std::string(kJsonArrayRemedy));
    }
    if (json == "{" || (is_object_open_ && json.starts_with('"'))) {
      throw FatalError(where, "this JSON is spread over several lines",
                       "write one object a line, as `jq -c .` does");
    }
    is_object_open_ = json.starts_with('{');
    if (lines_before_object_ < kMaxLinesBeforeObject) return;
    throw FatalError(
        where, fmt::format("none of the first {} lines is a JSON object", lines_before_object_),
        "write one object a line with no comma after it, or read the file with "
        "`csv` or `lines`");
  }

  JsonExtractor extractor_;
  std::string file_;
  TextLine line_;
  DecodedRecord record_;
  bool has_met_object_ = false;
  bool is_object_open_ = false;
  size_t lines_before_object_ = 0;
  uint64_t first_line_ = 0;
};

TaskFactory configure(const Options& options) {
  return record_spout_factory(options,
                              [fields = declared_fields(options)](const std::string& file) {
                                return std::make_unique<JsonlDecoder>(fields, file);
                              });
}

}  // namespace

ComponentType jsonl_component() {
  return {
      record_spout_spec("jsonl", "Reads one JSON object a line, of up to 16 MiB.",
                        "Each key to take and its type, as in {ts: int64, user.name: \"string?\"}. "
                        "Dots lead into nested objects and arrays."),
      configure};
}

}  // namespace millrace::components
