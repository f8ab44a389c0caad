#include "engine/components/records/record_bolt.h"

#include <fmt/format.h>

namespace millrace::components {
namespace {

constexpr size_t kMaxErrorBytes = 1024;

bool can_be_emitted(Values values) try {
  payload_size(values);
  return true;
} catch (const LimitError&) {
  return false;
}

}  // namespace

StreamSpec bolt_error_stream() { return {.name = "errors", .fields = {"error", "record"}}; }

bool check_same_fields(const Options& options, std::span<const StreamSpec> inputs,
                       Diagnostics& found) {
  for (const StreamSpec& input : inputs) {
    if (input.fields == inputs.front().fields) continue;
    found.error(
        options.where(),
        fmt::format("the inputs have different fields: {} has [{}], and {} has [{}]",
                    in_quotes(inputs.front().component), fmt::join(inputs.front().fields, ", "),
                    in_quotes(input.component), fmt::join(input.fields, ", ")),
        "give each its own bolt, or make them alike with `map`");
    return false;
  }
  return true;
}

Fields kept_fields(const Options& options) {
  return options.has("keep") ? options.list("keep") : Fields();
}

void BadRecords::divert(const Tuple& input, std::string_view error, Collector& out) {
  error = error.substr(0, kMaxErrorBytes);
  record_.clear();
  for (size_t i = 0; i < input.size(); ++i) {
    record_.emplace_back(input.stream().fields[i]);
    record_.push_back(input[i]);
  }
  // An input at the limit of size or nesting does not fit inside a map.
  const Value record = Value::map(record_);
  out.emit(input, {error, can_be_emitted({error, record}) ? record : Value()}, {errors_});
  count_->add();
  out.report_error(fmt::format("bad record: {}", error));
}

}  // namespace millrace::components
