#include "engine/runtime/debug.h"

#include <fmt/format.h>

#include "alloc/log.h"

namespace millrace::runtime {
namespace {

constexpr size_t kMaxShownFields = 64;

std::string show(const Value& value) {
  if (value.is_integer()) return fmt::format("{}", value.as_int());
  if (value.is_real()) return fmt::format("{}", value.as_double());
  if (value.is_string()) return topo::in_quotes(value.as_string());
  if (value.is_blob()) return fmt::format("<{} bytes>", value.as_bytes().size());
  if (value.is_container())
    return fmt::format("<{} of {} items>", name_of(value.type()), value.items().size());
  if (value.is_null()) return "null";
  return value.as_bool() ? "true" : "false";
}

void append_briefly(const Value& value, std::string& to) {
  constexpr size_t kMaxBytes = 200;
  if (value.is_blob()) {
    const std::string_view text = as_text(value.as_bytes());
    to += text.substr(0, kMaxBytes);
    if (text.size() > kMaxBytes) to += fmt::format("… ({} bytes)", text.size());
    return;
  }
  if (!value.is_container()) return void(to += show(value));
  const bool is_map = value.type() == Type::map;
  to += is_map ? '{' : '[';
  size_t count = 0;
  for (const Value& item : value.items()) {
    if (count > 0) to += is_map && count % 2 == 1 ? ": " : ", ";
    if (to.size() > kMaxBytes) {
      to += "…";
      break;
    }
    append_briefly(item, to);
    ++count;
  }
  to += is_map ? '}' : ']';
}

std::string show(const std::vector<std::string>& fields, Values values) {
  std::vector<std::string> shown;
  for (size_t at = 0; at < std::min(values.size(), kMaxShownFields); ++at) {
    shown.push_back(fmt::format("{}: {}", fields[at], show(values[at])));
  }
  return fmt::format("{{{}}}", fmt::join(shown, ", "));
}

void say(const TaskContext& task, const std::string& what) {
  logging::info(fmt::format("{}[{}] {}", task.component(), task.task_id(), what));
}

}  // namespace

std::vector<std::string> shown(Values values) {
  std::vector<std::string> texts(std::min(values.size(), kMaxShownFields));
  for (size_t at = 0; at < texts.size(); ++at) append_briefly(values[at], texts[at]);
  return texts;
}

void log_emit(const TaskContext& task, const topo::StreamSpec& stream, Values values,
              TaskIds receivers) {
  say(task, fmt::format("emits {} on {} to tasks [{}]", show(stream.fields, values), stream.name,
                        fmt::join(receivers, ", ")));
}

void log_input(const TaskContext& task, std::string_view verb, const Tuple& input) {
  std::vector<Value> values;
  decode_payload(input.payload(), values);
  say(task, fmt::format("{} {} from {}[{}]", verb, show(input.stream().fields, values),
                        input.source_component(), input.source_task()));
}

void log_result(const TaskContext& task, std::string_view verb, MessageId message) {
  say(task, fmt::format("message {} {}", message, verb));
}

}  // namespace millrace::runtime
