#include "engine/components/shell/messages.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "engine/api/basics.h"
#include "engine/components/records/json_errors.h"
#include "topo/spec.h"
#include "topo/text.h"

namespace millrace::shell {
namespace {

namespace dom = simdjson::dom;
using Kind = ChildMessage::Kind;

constexpr size_t kMinCapacity = 4 * kKiB;
constexpr size_t kMaxSpareItems = 4096;

constexpr auto kCommands = std::to_array<std::pair<std::string_view, Kind>>({
    {"emit", Kind::emit},
    {"ack", Kind::ack},
    {"fail", Kind::fail},
    {"sync", Kind::sync},
    {"log", Kind::log},
    {"error", Kind::error},
    {"metrics", Kind::metrics},
});

std::string_view fault_of(simdjson::error_code error) {
  if (components::is_bad_number(error)) return "has a number that is malformed or over 64 bits";
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "is not UTF-8";
    case simdjson::STRING_ERROR:
      return "has a bad escape, or half a surrogate pair";
    case simdjson::DEPTH_ERROR:
      return "nests too deeply";
    default:
      return "is not JSON, as when a program prints to its standard output";
  }
}

/// Python writes NaN and the infinities as words, which JSON lacks.
std::string without_odd_reals(std::string_view json) {
  constexpr auto kWords = std::to_array<std::string_view>({"NaN", "Infinity", "-Infinity"});
  std::string plain;
  for (bool is_quoted = false; !json.empty();) {
    const auto* const word =
        std::ranges::find_if(kWords, [&](std::string_view one) { return json.starts_with(one); });
    const bool is_word = !is_quoted && word != kWords.end();
    const size_t taken = is_word ? word->size() : (is_quoted && json[0] == '\\' ? 2 : 1);
    plain += is_word ? "null" : json.substr(0, taken);
    is_quoted = is_quoted != (json[0] == '"');
    json.remove_prefix(std::min(taken, json.size()));
  }
  return plain;
}

}  // namespace

std::string excerpt_of(std::string_view text) {
  constexpr size_t kMaxBytes = 200;
  text = topo::trimmed(text);
  std::string excerpt = "'";
  while (!text.empty() && excerpt.size() <= kMaxBytes) {
    const size_t bytes = topo::utf8_length(text);
    excerpt += bytes == 0 ? "?" : text.substr(0, bytes);
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return excerpt + (text.empty() ? "'" : "...'");
}

class MessageReader::Parser {
 public:
  const ChildMessage& parse(std::string_view text) {
    message_ = {.source = text, .stream = topo::kDefaultStream, .awaits_tasks = true};
    for (size_t at = 0; at < lists_used_; ++at) {
      if (lists_[at].capacity() > kMaxSpareItems) lists_[at] = std::vector<Value>();
    }
    if (lists_.size() > kMaxSpareItems) lists_.clear();
    lists_used_ = 0;
    texts_.clear();

    dom::object members;
    if (document_of(text).get(members) != simdjson::SUCCESS) refuse("is no JSON object");
    std::optional<Kind> kind;
    bool has_tuple = false;
    for (const auto [key, element] : members) {
      if (element.is_null()) continue;
      if (key == "command") kind = kind_of(element);
      if (key == "pid" && !kind) kind = Kind::pid;
      has_tuple = has_tuple || key == "tuple";
      take(key, element);
    }
    if (!kind) refuse("has no 'command'");
    if (kind == Kind::emit && !has_tuple) refuse("has no 'tuple'");
    message_.kind = *kind;
    message_.awaits_tasks = message_.awaits_tasks && message_.task == 0;
    return message_;
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const {
    throw Breach(fmt::format("wrote {}, which {}", excerpt_of(message_.source), fault));
  }

  dom::element document_of(std::string_view text) {
    if (text.size() > json_.capacity() &&
        json_.allocate(std::clamp(2 * text.size(), kMinCapacity, kMaxMessageBytes)) !=
            simdjson::SUCCESS)
      throw std::bad_alloc();
    // The reader keeps room after its bytes.
    simdjson::simdjson_result<dom::element> parsed = json_.parse(text.data(), text.size(), false);
    if (parsed.error() != simdjson::SUCCESS) parsed = json_.parse(without_odd_reals(text));
    if (parsed.error() != simdjson::SUCCESS) refuse(fault_of(parsed.error()));
    return parsed.value_unsafe();
  }

  Kind kind_of(dom::element command) const {
    std::string_view name;
    if (command.get(name) != simdjson::SUCCESS) refuse("has a 'command' that is no text");
    const auto* const found =
        std::ranges::find(kCommands, name, [](auto one) { return one.first; });
    return found == kCommands.end() ? Kind::unknown : found->second;
  }

  void take(std::string_view key, dom::element element) {
    if (key == "id") {
      message_.id = value_of(element, 0);
      id_json_ = simdjson::minify(element);
      message_.id_json = id_json_;
    } else if (key == "tuple") {
      if (!element.is_array()) refuse("has a 'tuple' that is no list");
      message_.tuple = items_of(element, 0);
    } else if (key == "anchors") {
      lone_anchor_ = element.is_array() ? Value() : value_of(element, 0);
      message_.anchors = element.is_array() ? items_of(element, 0)
                                            : Values(std::span<const Value>(&lone_anchor_, 1));
    } else if (key == "stream") {
      if (element.get(message_.stream) != simdjson::SUCCESS)
        refuse("has a 'stream' that is no text");
    } else if (key == "task") {
      uint64_t task = 0;
      if (element.get(task) != simdjson::SUCCESS || !std::in_range<TaskId>(task))
        refuse("has a 'task' that is no task's number");
      message_.task = static_cast<TaskId>(task);
    } else if (key == "need_task_ids") {
      message_.awaits_tasks = !element.is_bool() || element.get_bool().value_unsafe();
    } else if (key == "msg" || key == "name") {
      message_.text = value_of(element, 0);
    } else if (key == "level" || key == "params") {
      message_.detail = value_of(element, 0);
    }
  }

  Values items_of(dom::element container, int depth) {
    if (depth > kMaxNesting) refuse(fmt::format("nests more than {} deep", kMaxNesting));
    if (lists_used_ == lists_.size()) lists_.emplace_back();
    std::vector<Value>& items = lists_[lists_used_++];
    items.clear();
    if (dom::object object; container.get(object) == simdjson::SUCCESS) {
      for (const auto [key, element] : object)
        items.insert(items.end(), {key, value_of(element, depth)});
    } else if (dom::array array; container.get(array) == simdjson::SUCCESS) {
      for (const dom::element element : array) items.push_back(value_of(element, depth));
    }
    return items;
  }

  Value value_of(dom::element element, int depth) {
    switch (element.type()) {
      case dom::element_type::ARRAY:
        return Value::list(items_of(element, depth + 1));
      case dom::element_type::OBJECT:
        return Value::map(items_of(element, depth + 1));
      case dom::element_type::INT64:
        return element.get_int64().value_unsafe();
      case dom::element_type::UINT64:  // A real would lose digits.
        return texts_.emplace_back(std::to_string(element.get_uint64().value_unsafe()));
      case dom::element_type::DOUBLE:
        return element.get_double().value_unsafe();
      case dom::element_type::STRING:
        return element.get_string().value_unsafe();
      case dom::element_type::BOOL:
        return element.get_bool().value_unsafe();
      default:
        return nullptr;
    }
  }

  dom::parser json_;
  ChildMessage message_;
  std::deque<std::vector<Value>> lists_;
  size_t lists_used_ = 0;
  std::deque<std::string> texts_;
  std::string id_json_;
  Value lone_anchor_;
};

MessageReader::MessageReader() : parser_(std::make_unique<Parser>()) {}

MessageReader::~MessageReader() = default;

void MessageReader::feed(std::string_view bytes) {
  bytes_.erase(0, start_);
  line_ -= start_;
  searched_ -= std::exchange(start_, 0);
  bytes_.reserve(bytes_.size() + bytes.size() + simdjson::SIMDJSON_PADDING);
  bytes_ += bytes;
}

const ChildMessage* MessageReader::next() {
  const std::string_view all = bytes_;
  while (true) {
    const size_t end = all.find('\n', searched_);
    searched_ = std::min(end, all.size());
    if (searched_ - start_ > kMaxMessageBytes)
      throw Breach(fmt::format("wrote {}, which is over 32 MiB", excerpt_of(rest())));
    if (end == std::string_view::npos) return nullptr;
    const size_t first = std::exchange(line_, ++searched_);
    const std::string_view line = all.substr(first, end - first);
    if (line != "end" && line != "end\r") continue;
    const size_t start = std::exchange(start_, line_);
    return &parser_->parse(all.substr(start, first - start));
  }
}

}  // namespace millrace::shell
