#include "engine/components/flow/log.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/api/basics.h"
#include "engine/components/files/json_text.h"

namespace millrace::components {
namespace {

constexpr size_t kMaxValueBytes = 256;
constexpr Duration kInterval = std::chrono::seconds(1);

/// No more than kMaxValueBytes, and no part of a character.
std::string_view head_of(std::string_view text) {
  if (text.size() <= kMaxValueBytes) return text;
  size_t size = kMaxValueBytes;
  while (size > kMaxValueBytes - 3 && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

/// JSON lets DEL and the controls from U+0080 to U+009F through, and terminals obey them.
void append_printable(std::string_view json, std::string& to) {
  for (size_t at = 0; at < json.size(); ++at) {
    const bool is_c1 = json[at] == '\xc2' && at + 1 < json.size() && (json[at + 1] & 0xe0) == 0x80;
    if (is_c1) ++at;
    if (is_c1 || json[at] == '\x7f') {
      fmt::format_to(std::back_inserter(to), "\\u{:04x}", static_cast<uint8_t>(json[at]));
    } else {
      to += json[at];
    }
  }
}

void append_value(const Value& value, std::string& to) {
  std::string json;
  bool is_cut = false;
  if (value.is_blob()) {
    const std::string_view text = as_text(value.as_bytes());
    is_cut = text.size() > kMaxValueBytes;
    append_json_string(head_of(text), json);
  } else {
    value.is_real() ? append_plain_text(value, json) : append_json(value, json);
    is_cut = json.size() > kMaxValueBytes;
    json.resize(head_of(json).size());
  }
  append_printable(json, to);
  if (is_cut) to += "...";
}

void append_name(const std::string& name, std::string& to) {
  const auto is_plain = [](char letter) { return letter > ' ' && letter < 0x7f && letter != '='; };
  if (std::ranges::all_of(name, is_plain)) {
    to += name;
  } else {
    append_value(name, to);
  }
}

/// The name under which an input's tuples leave, when the inputs differ in their fields.
std::string own_stream(const std::string& component, const std::string& stream) {
  return stream == topo::kDefaultStream ? component : fmt::format("{}.{}", component, stream);
}

class Log final : public Bolt {
 public:
  explicit Log(Options options)
      : options_(std::move(options)),
        write_(options_.text("level") == "warning" ? logging::warn : logging::info),
        rate_(options_.integer("rate")) {}

  void prepare(TaskContext& context, Collector& /*out*/) override {
    component_ = context.component();
    const std::span<const InputStream> inputs = context.inputs();
    const bool are_alike = std::ranges::all_of(
        inputs, [&](const InputStream& input) { return input.fields == inputs.front().fields; });
    for (const InputStream& input : inputs) {
      streams_.push_back(are_alike ? StreamId{} : stream_for(input, context));
    }
    context.every(kInterval, [this] { end_interval(); });
  }

  void execute(const Tuple& input, Collector& out) override {
    decode_payload(input.payload(), values_);
    if (++seen_ <= rate_) write_tuple(input.stream());
    out.emit(input, values_, {streams_[input.stream().index]});
    out.ack(input);
  }

  Progress finish(Ending /*ending*/, Collector& /*out*/) override {
    end_interval();
    return Progress::done;
  }

 private:
  StreamId stream_for(const InputStream& input, const TaskContext& context) const try {
    return context.stream(own_stream(input.component, input.name));
  } catch (const std::out_of_range&) {
    throw FatalError(options_.where(),
                     fmt::format("{} is in a cycle, and its inputs have different fields",
                                 in_quotes(component_)),
                     "give each input its own `log`");
  }

  void write_tuple(const InputStream& source) {
    std::string line = fmt::format("{}: {}/{}:", component_, source.component, source.name);
    for (size_t i = 0; i < values_.size(); ++i) {
      append_name(source.fields[i], line += ' ');
      append_value(values_[i], line += '=');
    }
    write_(line);
  }

  void end_interval() {
    const int64_t skipped = std::exchange(seen_, 0) - rate_;
    if (skipped <= 0) return;
    write_(fmt::format("{}: skipped {} more, over the `rate` of {} a second", component_, skipped,
                       rate_));
  }

  Options options_;
  void (*write_)(std::string_view);
  int64_t rate_;
  int64_t seen_ = 0;  // In this interval.
  std::string component_;
  std::vector<StreamId> streams_;  // By input.
  std::vector<Value> values_;
};

TaskFactory configure(const Options& options) {
  return {.make_bolt = [options] { return std::make_unique<Log>(options); }};
}

std::vector<StreamSpec> outputs(const Options& /*options*/, std::span<const StreamSpec> inputs) {
  const Fields& first = inputs.front().fields;
  if (std::ranges::count(inputs, first, &StreamSpec::fields) == std::ssize(inputs)) {
    return {{.fields = first, .carried = first}};
  }
  std::vector<StreamSpec> streams;
  for (const StreamSpec& input : inputs) {
    const std::string name = own_stream(input.component, input.name);
    if (std::ranges::count(streams, name, &StreamSpec::name) != 0) continue;
    streams.push_back({.name = name, .fields = input.fields, .carried = input.fields});
  }
  return streams;
}

}  // namespace

ComponentType log_component() {
  return {
      {.type = "log",
       .help = "Writes each tuple to standard error, and passes it on unchanged.",
       .emits_help = "its input's fields; if the inputs differ in those, each on a stream named "
                     "`COMPONENT` or `COMPONENT.STREAM` after its source",
       .options = {{.name = "level",
                    .type = OptionType::choice,
                    .help = "The level of its messages.",
                    .fallback = "info",
                    .choices = {"info", "warning"}},
                   {.name = "rate",
                    .type = OptionType::integer,
                    .help = "The most tuples that a task writes in a second. It passes on the "
                            "rest too, and says how many there were.",
                    .fallback = "100",
                    .min = 1,
                    .max = 1e9}},
       .derived_outputs = outputs,
       .load = 0.2},
      configure};
}

}  // namespace millrace::components
