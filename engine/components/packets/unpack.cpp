#include "engine/components/packets/unpack.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/components/packets/unpacker.h"
#include "engine/components/records/record_bolt.h"

namespace millrace::components {
namespace packets {
namespace {

class Unpack final : public Bolt {
 public:
  explicit Unpack(Options options)
      : options_(std::move(options)), unpacker_(Layout::read(options_)) {}

  void prepare(TaskContext& context, Collector& /*out*/) override {
    const InputStream& input = context.inputs().front();
    if (options_.has("field")) position_ = input.position_of(options_.text("field")).value();
    for (const std::string& field : kept_fields(options_)) {
      kept_.push_back(input.position_of(field).value());
    }
    bad_records_.prepare(context);
    skipped_ = &context.metrics().add<CountMetric>("skipped");
  }

  void execute(const Tuple& input, Collector& out) override {
    try {
      if (const Problem problem = emit_messages(input, out)) {
        bad_records_.divert(input, *problem, out);
      }
    } catch (const LimitError& error) {
      bad_records_.divert(input, error.what(), out);
    }
    out.ack(input);
  }

 private:
  Problem emit_messages(const Tuple& input, Collector& out) {
    const Value datagram = input[position_];
    if (!datagram.is_blob()) {
      return fmt::format("field {} has the type {}; set `field` to one that holds bytes",
                         in_quotes(input.stream().fields[position_]), name_of(datagram.type()));
    }
    values_.clear();
    for (const size_t position : kept_) values_.push_back(input[position]);
    unpacker_.start(datagram.as_bytes());
    for (; unpacker_.next(values_); values_.resize(kept_.size())) out.emit(input, values_);
    skipped_->add(static_cast<int64_t>(unpacker_.skipped()));
    return unpacker_.problem();
  }

  Options options_;
  Unpacker unpacker_;
  size_t position_ = 0;
  std::vector<size_t> kept_;
  std::vector<Value> values_;
  BadRecords bad_records_;
  CountMetric* skipped_ = nullptr;
};

TaskFactory configure(const Options& options) {
  return {.make_bolt = [options] { return std::make_unique<Unpack>(options); }};
}

Fields visible_fields(const Layout& layout) {
  Fields names;
  for (const WireRecord* record : {&layout.header, &layout.message}) {
    for (const WireField& field : record->fields) {
      if (field.is_visible()) names.push_back(field.name);
    }
  }
  return names;
}

std::vector<StreamSpec> outputs(const Options& options, std::span<const StreamSpec> /*inputs*/) {
  StreamSpec stream{.fields = kept_fields(options), .carried = kept_fields(options)};
  for (std::string& name : visible_fields(Layout::read(options))) {
    // `check` reports a repeat, with its cause.
    if (std::ranges::count(stream.fields, name) == 0) stream.fields.push_back(std::move(name));
  }
  return {stream, bolt_error_stream()};
}

void check_sequence(const Layout& layout, const Options& options, Diagnostics& found) {
  if (!options.has("message_count")) {
    found.error(options.where("sequence"), "`sequence` has no effect without `message_count`",
                "remove it, and each message gets its datagram's number");
  } else if (!layout.header.fields[*layout.sequence].is_visible()) {
    found.error(options.where("sequence"), "`sequence` names a field that is not emitted",
                "take the _ from its name, or remove `sequence`");
  }
}

void check(const Options& options, std::span<const StreamSpec> inputs, Diagnostics& found) {
  check_same_fields(options, inputs, found);
  const Layout layout = Layout::read(options, found);
  if (layout.sequence) check_sequence(layout, options, found);
  const Fields unpacked = visible_fields(layout);
  for (const std::string& name : kept_fields(options)) {
    if (std::ranges::count(unpacked, name) == 0) continue;
    found.error(options.where("keep"), fmt::format("{} is both kept and unpacked", in_quotes(name)),
                "remove it from `keep`, or rename one of the two");
  }
  if (options.has("field") || inputs.empty() || inputs.front().fields.empty()) return;
  if (inputs.front().fields.front() != "line") return;
  found.warning(options.where(), "it unpacks the field 'line', which has lost any last line feed",
                "give the spout `format: bytes`, or write `field: line` if that is meant");
}

std::vector<OptionSpec> option_specs() {
  std::vector<OptionSpec> specs = layout_options(
      "The field of `header` that numbers the first message. Each message gets its own number in "
      "it.");
  specs.push_back({.name = "field",
                   .type = OptionType::field,
                   .help = "The field that holds the bytes; by default the first."});
  return specs;
}

}  // namespace
}  // namespace packets

ComponentType unpack_component() {
  return {{.type = "unpack",
           .help = "Makes a tuple of each message in a binary datagram. It skips those that do not "
                   "hold the layout's constants.",
           .emits_help = "the `keep` fields, then those of `header` and `fields`; on `errors`, "
                         "`error` and `record`",
           .options = packets::option_specs(),
           .derived_outputs = packets::outputs,
           .check = packets::check,
           .load = 0.6},
          packets::configure};
}

}  // namespace millrace::components
