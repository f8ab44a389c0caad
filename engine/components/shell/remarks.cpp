#include "engine/components/shell/remarks.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "engine/components/files/json_text.h"
#include "engine/components/flume/base/declare.h"
#include "topo/text.h"

namespace millrace::shell {
namespace {

constexpr size_t kMaxLineBytes = 16 * kKiB;
constexpr size_t kMaxLinesInMessage = 1000;
constexpr size_t kMaxLastWordsBytes = 600;
constexpr size_t kMaxMetrics = 1000;
constexpr size_t kMaxMetricNameBytes = 256;
constexpr Duration kLately = std::chrono::minutes(1);

std::string text_of(const Value& value) {
  std::string text;
  components::append_plain_text(value, text);
  return text;
}

/// Valid UTF-8 with nothing that a terminal would obey.
std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t bytes = topo::utf8_length(text);
    const auto first = static_cast<uint8_t>(text[0]);
    const bool is_control = first < ' ' || first == 0x7f ||
                            (bytes == 2 && first == 0xc2 && static_cast<uint8_t>(text[1]) < 0xa0);
    safe += bytes == 0 ? "?" : (is_control ? " " : text.substr(0, bytes));
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return safe;
}

/// A traceback has its cause last.
std::string end_of(std::string_view text) {
  text = topo::trimmed(text);
  if (text.size() <= kMaxLastWordsBytes) return printable(text);
  return "..." + printable(text.substr(text.size() - kMaxLastWordsBytes));
}

logging::Level level_of(const Value& level) {
  const int64_t number = level.is_integer() ? level.as_int() : -1;
  if (number == 0 || number == 1) return logging::Level::debug;
  if (number == 3) return logging::Level::warning;
  return number == 4 ? logging::Level::error : logging::Level::info;
}

}  // namespace

class Remarks::Figures final : public Metric {
 public:
  explicit Figures(std::vector<std::string> gauges) : gauges_(std::move(gauges)) {}

  /// Returns what is wrong, or else nothing.
  std::string_view update(const Value& name, const Value& amount) {
    if (!name.is_string() || name.as_string().empty() ||
        name.as_string().size() > kMaxMetricNameBytes)
      return "its 'name' must be text of 1 to 256 bytes";
    if (!amount.is_null() && !amount.is_integer() && !amount.is_real())
      return "its 'params' must be a number";
    const std::string key = printable(name.as_string());
    if (points_.size() == kMaxMetrics && !points_.contains(key))
      return "a child may have only 1,000 names";
    const auto [found, is_new] = points_.try_emplace(key);
    MetricPoint& point = found->second;
    if (is_new) point = {key, 0, std::ranges::count(gauges_, key) == 0};
    point.value =
        (point.is_increment ? point.value : 0) + (amount.is_null() ? 1 : amount.as_number());
    return {};
  }

  void collect(const std::string& /*name*/, MetricPoints& points) override {
    for (auto& [name, point] : points_) {
      points.push_back(point);
      if (point.is_increment) point.value = 0;
    }
  }

 private:
  std::vector<std::string> gauges_;
  std::map<std::string, MetricPoint> points_;
};

Remarks::Remarks(const Options& options, TaskContext& context, Report report)
    : context_(context),
      report_(std::move(report)),
      figures_(context.metrics().add<Figures>("child", flume::list_or_empty(options, "gauges"))) {}

bool Remarks::take(const ChildMessage& message) {
  if (message.kind == ChildMessage::Kind::log) {
    write(level_of(message.detail), text_of(message.text));
  } else if (message.kind == ChildMessage::Kind::error) {
    const std::string text = text_of(message.text);
    write(logging::Level::debug, text);
    words_.clear();
    remember(text);
    report_(end_of(text));
  } else if (message.kind == ChildMessage::Kind::metrics) {
    const std::string_view fault = figures_.update(message.text, message.detail);
    if (!fault.empty())
      report_(fmt::format("the metric {} is dropped, as {}", excerpt_of(message.source), fault));
  } else {
    return false;
  }
  return true;
}

void Remarks::take_standard_error(std::string_view lines) {
  write(logging::Level::info, lines);
  remember(lines);
}

std::string Remarks::last_words() {
  const std::string words = std::exchange(words_, {});
  return context_.now() - said_at_ < kLately ? end_of(words) : "";
}

void Remarks::write(logging::Level level, std::string_view lines) const {
  if (level < logging::level()) return;
  auto* const say = level == logging::Level::debug  ? logging::debug
                    : level == logging::Level::info ? logging::info
                                                    : logging::warn;
  for (size_t count = 0; !lines.empty() && count < kMaxLinesInMessage; ++count) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (topo::trimmed(line).empty()) continue;
    say(fmt::format("{}[{}]: {}{}", context_.component(), context_.task_id(),
                    printable(line.substr(0, kMaxLineBytes)),
                    line.size() > kMaxLineBytes ? "..." : ""));
  }
}

void Remarks::remember(std::string_view words) {
  if (context_.now() - std::exchange(said_at_, context_.now()) >= kLately) words_.clear();
  words_.append(" ").append(words);
  words_.erase(0, words_.size() - std::min(words_.size(), 2 * kMaxLastWordsBytes));
}

}  // namespace millrace::shell
