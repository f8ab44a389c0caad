#include "engine/components/records/json_values.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "engine/components/records/json_errors.h"

namespace millrace::components {
namespace {

namespace dom = simdjson::dom;
using Kind = dom::element_type;

constexpr size_t kMinCapacity = 4 * kKiB;
constexpr double kFirstInexactInteger = 0x1p53;

std::string_view describe(simdjson::error_code error) {
  if (is_bad_number(error))
    return "a number is malformed or does not fit in 64 bits; correct it, or put it in quotes";
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "this is not UTF-8 text; convert it, as with `iconv -f WINDOWS-1252 -t UTF-8`";
    case simdjson::DEPTH_ERROR:
      return "the JSON nests over 1024 deep; flatten it";
    case simdjson::UNCLOSED_STRING:
      return "a JSON string has no closing quote; close it, and write a line break in it as \\n";
    case simdjson::UNESCAPED_CHARS:
    case simdjson::STRING_ERROR:
      return "a JSON string has a control character or a bad escape; write \\t for a tab and "
             "\\\\ for a backslash";
    default:
      return "this is not valid JSON; write one whole object, with keys and strings in double "
             "quotes and no comma after the last item";
  }
}

/// The elements that a path leads to.
struct Matches {
  void add(dom::element found, bool is_exact) {
    if (is_exact || exact == 0) element = found;
    ++(is_exact ? exact : loose);
  }

  dom::element element{};
  size_t exact = 0;
  size_t loose = 0;  // In other letter case.
};

void find(dom::element in, std::string_view path, bool is_exact, Matches& matches);

/// Goes on from `child`, which the first `taken` bytes of `path` name.
void follow(dom::element child, std::string_view path, size_t taken, bool is_exact,
            Matches& matches) {
  if (taken == path.size()) {
    matches.add(child, is_exact);
  } else if (path[taken] == '.') {
    find(child, path.substr(taken + 1), is_exact, matches);
  }
}

void find(dom::element in, std::string_view path, bool is_exact, Matches& matches) {
  if (dom::object object; in.get(object) == simdjson::SUCCESS) {
    for (const auto [key, child] : object) {
      if (key.size() > path.size() || (key.size() < path.size() && path[key.size()] != '.')) {
        continue;
      }
      const std::string_view step = path.substr(0, key.size());
      if (key == step || equal_ignoring_case(key, step)) {
        follow(child, path, key.size(), is_exact && key == step, matches);
      }
    }
    return;
  }
  size_t index = 0;
  const auto [end, error] = std::from_chars(path.data(), path.data() + path.size(), index);
  if (dom::element child; error == std::errc{} && in.at(index).get(child) == simdjson::SUCCESS) {
    follow(child, path, end - path.data(), is_exact, matches);
  }
}

size_t count_items(dom::element container) {
  size_t count = 0;  // simdjson's own count stops at 24 bits.
  if (dom::object object; container.get(object) == simdjson::SUCCESS) {
    for (auto member = object.begin(); member != object.end(); ++member) count += 2;
  } else if (dom::array array; container.get(array) == simdjson::SUCCESS) {
    for (auto item = array.begin(); item != array.end(); ++item) ++count;
  }
  return count;
}

Misfit convert_number(dom::element number, FieldType type, Value& value) {
  const double real = number.get_double().value_unsafe();
  if (type.type == Type::float64) {
    value = real;
    return Misfit::none;
  }
  if (type.type == Type::float32) {
    value = static_cast<float>(real);
    return std::isfinite(value.as_double()) ? Misfit::none : Misfit::out_of_range;
  }
  if (number.type() == Kind::INT64) {
    return convert_integer(number.get_int64().value_unsafe(), type, value);
  }
  if (std::trunc(real) != real) return Misfit::fraction;
  if (std::abs(real) >= 0x1p63) return Misfit::out_of_range;
  if (std::abs(real) >= kFirstInexactInteger) return Misfit::rounded;
  return convert_integer(static_cast<int64_t>(real), type, value);
}

}  // namespace

class JsonExtractor::Parser {
 public:
  explicit Parser(const DeclaredFields& fields) : values(fields.size()) {
    for (const DeclaredField& field : fields) {
      const auto is_twin = [&](const DeclaredField& other) {
        return other.name != field.name && equal_ignoring_case(other.name, field.name);
      };
      slots_.push_back({field, std::ranges::any_of(fields, is_twin)});
    }
  }

  bool extract(std::string_view json) {
    was_object = false;
    if (json.size() > kMaxTupleBytes) return refuse("the JSON is over 16 MiB; make it smaller");
    reserve(json.size());
    std::ranges::copy(json, padded_.begin());
    dom::element root;
    const simdjson::error_code code =
        parser_.parse_into_document(document_, padded_.data(), json.size(), false).get(root);
    if (code != simdjson::SUCCESS) return refuse(std::string(describe(code)));
    if (!root.is_object()) return refuse("this JSON is not an object; write {\"key\": value, ...}");
    was_object = true;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!take(root, slots_[i], values[i])) return false;
    }
    return true;
  }

  std::vector<Value> values;
  std::string error;
  bool was_object = false;

 private:
  struct Slot {
    DeclaredField field;
    bool needs_exact_case = false;  // Another field differs from it only in case.
    std::array<char, 24> digits{};  // Of an integer that is taken as text.
    std::vector<Value> items{};     // Of all the containers in its value.
  };

  bool refuse(std::string why) {
    error = std::move(why);
    return false;
  }

  void reserve(size_t bytes) {
    if (bytes + simdjson::SIMDJSON_PADDING <= padded_.size()) return;
    const size_t capacity = std::bit_ceil(std::max(bytes, kMinCapacity));
    if (parser_.allocate(capacity) != simdjson::SUCCESS ||
        document_.allocate(capacity) != simdjson::SUCCESS) {
      throw std::bad_alloc();
    }
    padded_.resize(capacity + simdjson::SIMDJSON_PADDING);
  }

  bool take(dom::element root, Slot& slot, Value& value) {
    const DeclaredField& field = slot.field;
    Matches matches;
    find(root, field.name, true, matches);
    const size_t count = matches.exact > 0 || slot.needs_exact_case ? matches.exact : matches.loose;
    if (count > 1) {
      return refuse(fmt::format("{} keys match {}; keep one", count, in_quotes(field.name)));
    }
    value = nullptr;
    if (count == 0) return field.type.is_nullable || refuse_missing(root, field);
    if (!field.type.type) {
      slot.items.clear();
      slot.items.reserve(count_nested(matches.element));  // So that they never move.
      return build(matches.element, slot, 0, value);
    }
    const Misfit misfit = convert(matches.element, slot, value);
    if (misfit == Misfit::none) return true;
    const std::string text = matches.element.is_string()
                                 ? std::string(matches.element.get_string().value_unsafe())
                                 : simdjson::minify(matches.element);
    return refuse(describe_misfit(misfit, field, text));
  }

  bool refuse_missing(dom::element root, const DeclaredField& field) {
    constexpr size_t kMaxKeysCompared = 100;
    std::vector<std::string> keys;
    const dom::object object = root.get_object().value_unsafe();
    for (const dom::key_value_pair member : object) {
      if (keys.size() < kMaxKeysCompared) keys.emplace_back(member.key);
    }
    const std::optional<std::string> near = topo::nearest(field.name, keys);
    return refuse(fmt::format("there is no key {}; {}", in_quotes(field.name),
                              near
                                  ? fmt::format("did you mean {}?", in_quotes(*near))
                                  : fmt::format("add it, or declare it `{}?`", field.type.name())));
  }

  static Misfit convert(dom::element element, Slot& slot, Value& value) {
    const FieldType type = slot.field.type;
    if (element.is_null()) return type.is_nullable ? Misfit::none : Misfit::empty;
    if (std::string_view text; element.get(text) == simdjson::SUCCESS) {
      // JSON has a null of its own, so an empty string stays one.
      return convert_text(text, {type.type, type.is_nullable && !type.is_text()}, value);
    }
    if (element.is_number() && type.is_number()) return convert_number(element, type, value);
    if (element.is_bool() && type.type == Type::boolean) {
      value = element.get_bool().value_unsafe();
      return Misfit::none;
    }
    if (element.type() != Kind::INT64 && element.type() != Kind::UINT64) return Misfit::malformed;
    char* const digits = slot.digits.data();
    const char* const end = element.is_int64()
                                ? fmt::format_to(digits, "{}", element.get_int64().value_unsafe())
                                : fmt::format_to(digits, "{}", element.get_uint64().value_unsafe());
    return convert_text({digits, end}, type, value);
  }

  static size_t count_nested(dom::element element) {
    size_t count = 0;
    if (dom::object object; element.get(object) == simdjson::SUCCESS) {
      for (const dom::key_value_pair member : object) count += 2 + count_nested(member.value);
    } else if (dom::array array; element.get(array) == simdjson::SUCCESS) {
      for (const dom::element item : array) count += 1 + count_nested(item);
    }
    return count;
  }

  bool build(dom::element element, Slot& slot, int depth, Value& value) {
    switch (element.type()) {
      case Kind::ARRAY:
      case Kind::OBJECT:
        return build_container(element, slot, depth, value);
      case Kind::INT64:
        value = element.get_int64().value_unsafe();
        break;
      case Kind::UINT64:
        return refuse(fmt::format("{} holds {}, which does not fit in `int64`; put it in quotes",
                                  in_quotes(slot.field.name), element.get_uint64().value_unsafe()));
      case Kind::DOUBLE:
        value = element.get_double().value_unsafe();
        break;
      case Kind::STRING:
        value = element.get_string().value_unsafe();
        break;
      case Kind::BOOL:
        value = element.get_bool().value_unsafe();
        break;
      default:
        value = nullptr;
    }
    return true;
  }

  bool build_container(dom::element element, Slot& slot, int depth, Value& value) {
    if (depth >= kMaxNesting) {
      return refuse(fmt::format("{} nests over {} deep; declare the paths that you need instead",
                                in_quotes(slot.field.name), kMaxNesting));
    }
    const size_t first = slot.items.size();
    slot.items.resize(first + count_items(element));
    const std::span<const Value> items = std::span(slot.items).subspan(first);
    Value* next = slot.items.data() + first;
    if (dom::array array; element.get(array) == simdjson::SUCCESS) {
      for (const dom::element item : array) {
        if (!build(item, slot, depth + 1, *next++)) return false;
      }
      value = Value::list(items);
      return true;
    }
    const dom::object object = element.get_object().value_unsafe();
    for (const auto [key, child] : object) {
      *next++ = key;
      if (!build(child, slot, depth + 1, *next++)) return false;
    }
    value = Value::map(items);
    return check_keys(items, slot.field);
  }

  bool check_keys(std::span<const Value> map, const DeclaredField& field) {
    keys_.clear();
    for (size_t i = 0; i < map.size(); i += 2) keys_.push_back(map[i].as_string());
    std::ranges::sort(keys_);
    const auto repeated = std::ranges::adjacent_find(keys_);
    return repeated == keys_.end() ||
           refuse(fmt::format("an object in {} has the key {} twice; keep one",
                              in_quotes(field.name), in_quotes(*repeated)));
  }

  std::vector<Slot> slots_;
  std::vector<char> padded_;  // simdjson reads past the end of a text.
  dom::parser parser_;
  dom::document document_;
  std::vector<std::string_view> keys_;
};

JsonExtractor::JsonExtractor(const DeclaredFields& fields)
    : parser_(std::make_unique<Parser>(fields)) {}
JsonExtractor::~JsonExtractor() = default;

bool JsonExtractor::extract(std::string_view json) { return parser_->extract(json); }
Values JsonExtractor::values() const { return parser_->values; }
const std::string& JsonExtractor::error() const { return parser_->error; }
bool JsonExtractor::was_object() const { return parser_->was_object; }

bool is_valid_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace millrace::components
