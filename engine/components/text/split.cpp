#include "engine/components/text/split.h"

#include <fmt/core.h>

#include "engine/components/text/words.h"

namespace millrace::components {
namespace {

class Split final : public Bolt {
 public:
  explicit Split(Options options) : options_(std::move(options)) {}

  void prepare(TaskContext& context, Collector& /*out*/) override {
    for (const InputStream& input : context.inputs()) {
      positions_.push_back(options_.has("field") ? input.position_of(options_.text("field")).value()
                                                 : 0);
    }
  }

  void execute(const Tuple& input, Collector& out) override {
    const size_t position = positions_[input.stream().index];
    const Value field = input[position];
    if (field.is_blob()) {
      for_each_word(as_text(field.as_bytes()), word_mask_,
                    [&](std::string_view word) { out.emit(input, {word}); });
    } else if (!field.is_null()) {
      throw_not_text(input.stream(), position, field.type());
    }
    out.ack(input);
  }

 private:
  [[noreturn]] void throw_not_text(const InputStream& input, size_t position, Type type) const {
    throw FatalError(
        options_.where("field"),
        fmt::format("cannot split field {} from {}: its type is {}",
                    in_quotes(input.fields[position]), in_quotes(input.component), name_of(type)),
        "set `field` to one that holds text");
  }

  Options options_;
  std::vector<size_t> positions_;  // By input stream.
  WordMask word_mask_ = best_word_mask();
};

TaskFactory configure(const Options& options) {
  return {.make_bolt = [options] { return std::make_unique<Split>(options); }};
}

std::vector<StreamSpec> outputs(const Options& /*options*/) { return {{.fields = {"word"}}}; }

}  // namespace

ComponentType split_component() {
  return {{.type = "split",
           .help = "Splits text into words at ASCII white space. A null gives no words.",
           .emits_help = "`word`",
           .options = {{.name = "field",
                        .type = OptionType::field,
                        .help = "The field to split; by default the first."}},
           .outputs = outputs,
           .load = 1},
          configure};
}

}  // namespace millrace::components
