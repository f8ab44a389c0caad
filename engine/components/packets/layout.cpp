#include "engine/components/packets/layout.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::components::packets {
namespace {

ByteOrder order_of(const Options& options) {
  return options.text("byte_order") == "big" ? ByteOrder::big : ByteOrder::little;
}

void check_rest(const WireField& field, bool is_last_of_message, const WireRecord& record) {
  if (!field.takes_rest || (is_last_of_message && field.offset >= record.size)) return;
  throw LayoutError(
      "takes the rest of the message, but is not its last field",
      fmt::format("give it a size, as in {}(8), or put it at the end of `fields`", field.type));
}

WireRecord read_record(const Options& options, std::string_view option, Diagnostics& found) {
  WireRecord record;
  if (!options.has(option)) return record;
  const Options::Pairs& pairs = options.pairs(option);
  for (const auto& [name, text] : pairs) {
    const size_t offset = record.fields.empty() ? 0 : record.fields.back().end();
    try {
      WireField field = WireField::parse(name, text, order_of(options), offset);
      check_rest(field, option == "fields" && name == pairs.back().first, record);
      record.size = std::max(record.size, field.end());
      record.fields.push_back(std::move(field));
    } catch (const LayoutError& error) {
      report(error, fmt::format("field {}", in_quotes(name)), where_declared(options, option, name),
             found);
      // A stand-in, so that what refers to it is not reported too.
      record.fields.push_back(
          {.name = name, .kind = WireField::Kind::unsigned_integer, .offset = offset});
    }
  }
  return record;
}

std::optional<LengthPrefix> read_prefix(const Options& options, Diagnostics& found) try {
  if (!options.has("length_prefix")) return std::nullopt;
  constexpr std::string_view kInclusive = " inclusive";
  std::string_view text = options.text("length_prefix");
  const bool is_inclusive = text.ends_with(kInclusive);
  if (is_inclusive) text.remove_suffix(kInclusive.size());
  const std::string remedy = "write an unsigned type, such as `u16` or `u16le inclusive`";
  const WireField field = WireField::parse_counter(text, order_of(options), remedy);
  if (field.offset != 0) throw LayoutError("has an offset, but must come first", remedy);
  return LengthPrefix{field.number(), is_inclusive};
} catch (const LayoutError& error) {
  report(error, "`length_prefix`", options.where("length_prefix"), found);
  return LengthPrefix{};
}

std::optional<size_t> find_counter(const Options& options, std::string_view option,
                                   const WireRecord& header, Diagnostics& found) {
  if (!options.has(option)) return std::nullopt;
  const std::string& name = options.text(option);
  const auto field = std::ranges::find(header.fields, name, &WireField::name);
  if (field != header.fields.end() && field->is_counter() && !field->constant) {
    return field - header.fields.begin();
  }
  found.error(options.where(option),
              fmt::format("`{}` is {}, which is no plain unsigned integer of `header`", option,
                          in_quotes(name)),
              "write the name of such a field");
  return std::nullopt;
}

void check_whole(const Layout& layout, const Options& options, Diagnostics& found) {
  if (layout.message.fields.empty()) {
    found.error(options.where("fields"), "`fields` is empty",
                "give each field's name and type, as in `fields: {price: u32, symbol: text(8)}`");
  }
  for (const WireField& field : layout.message.fields) {
    if (!field.is_visible()) continue;
    if (std::ranges::count(layout.header.fields, field.name, &WireField::name) == 0) continue;
    found.error(where_declared(options, "fields", field.name),
                fmt::format("field {} is in `header` too", in_quotes(field.name)), "rename one");
  }
  if (layout.repeats && !layout.length_prefix && layout.message.takes_rest()) {
    found.error(where_declared(options, "fields", layout.message.fields.back().name),
                "a field takes the rest of a message, but nothing says where each message ends",
                "give it a size, or add `length_prefix`");
  }
  if (layout.repeats && options.has("repeat") && !options.boolean("repeat")) {
    found.error(options.where("repeat"), "`length_prefix` and `message_count` make messages repeat",
                "remove `repeat`");
  }
  if (layout.sequence && layout.sequence == layout.message_count) {
    found.error(options.where("sequence"), "`sequence` and `message_count` name the same field",
                "give each its own");
  }
}

}  // namespace

Layout Layout::read(const Options& options, Diagnostics& found) {
  Layout layout;
  layout.header = read_record(options, "header", found);
  layout.message = read_record(options, "fields", found);
  layout.length_prefix = read_prefix(options, found);
  layout.message_count = find_counter(options, "message_count", layout.header, found);
  layout.sequence = find_counter(options, "sequence", layout.header, found);
  layout.repeats = layout.length_prefix || options.has("message_count") ||
                   (options.has("repeat") && options.boolean("repeat"));
  check_whole(layout, options, found);
  return layout;
}

Layout Layout::read(const Options& options) {
  Diagnostics ignored;
  return read(options, ignored);
}

std::vector<OptionSpec> layout_options(std::string sequence_help) {
  return {
      {.name = "fields",
       .type = OptionType::mapping,
       .help =
           "A message's fields in order, each as `TYPE [at OFFSET] [scale DIGITS] [null NUMBER] "
           "[= CONSTANT]`. The types are `u8` to `u64`, `i8` to `i64`, `f32` and `f64`, perhaps "
           "with `be` or `le` after them; `text(N)`, `cstring(N)`, `bytes(N)` and `pad(N)`; and "
           "`text` or `bytes` for the rest. Tuples have no field whose name starts with `_`.",
       .required = true},
      {.name = "header",
       .type = OptionType::mapping,
       .help = "Fields that come once, before the messages."},
      {.name = "byte_order",
       .type = OptionType::choice,
       .help = "Of numbers whose type does not say.",
       .fallback = "big",
       .choices = {"big", "little"}},
      {.name = "length_prefix",
       .help = "The type of a length before each message, such as `u16`, or `u16 inclusive` if it "
               "counts its own bytes. Offsets count from after it."},
      {.name = "message_count",
       .help = "The field of `header` that says how many messages follow."},
      {.name = "repeat",
       .type = OptionType::boolean,
       .help = "Messages follow one another to the end. `length_prefix` and `message_count` imply "
               "it."},
      {.name = "sequence", .help = std::move(sequence_help)},
      {.name = "keep", .type = OptionType::field_list, .help = "Input fields to pass on as well."}};
}

const Location& where_declared(const Options& options, std::string_view option,
                               std::string_view field) {
  const std::string key = fmt::format("{}.{}", option, field);
  return options.where(options.has(key) ? key : option);
}

}  // namespace millrace::components::packets
