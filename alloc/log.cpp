#include "alloc/log.h"

#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <strings.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

namespace millrace::logging {
namespace {

constexpr std::array<std::string_view, 4> kNames{"debug", "info", "warning", "error"};
constexpr const char* kPlainPattern = "%l: %v";
constexpr const char* kJsonPattern =
    R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","pid":%P,"message":%v})";
constexpr const char* kStampedPattern = "%Y-%m-%dT%H:%M:%S.%eZ %l: %v";

std::atomic<Level> usual_level = Level::info;
std::atomic<Level> current_level = Level::info;
std::atomic<bool> is_json = false;
std::atomic<spdlog::logger*> copier = nullptr;

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern(kPlainPattern);
    made.set_level(spdlog::level::debug);
    return made;
  }();
  return instance;
}

void write(Level level, std::string_view message, bool is_bare = false) {
  if (level < current_level) return;
  const auto own =
      static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
  if (spdlog::logger* const copy = copier) copy->log(own, message);
  using Json = nlohmann::json;
  if (is_json)
    return logger().log(own, Json(message).dump(-1, ' ', false, Json::error_handler_t::replace));
  if (!is_bare) return logger().log(own, message);
  const std::string line = std::string(message) + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

struct Once {
  std::mutex mutex;
  std::set<std::string, std::less<>> topics;
  std::function<void(std::string_view, std::string_view)> relay;
};

Once& once() {
  static Once instance;
  return instance;
}

}  // namespace

void debug(std::string_view message) { write(Level::debug, message); }
void info(std::string_view message) { write(Level::info, message); }
void warn(std::string_view message) { write(Level::warning, message); }
void error(std::string_view message) { write(Level::error, message, true); }
void tell(std::string_view message) { write(Level::info, message, true); }

void stamp_times() {
  if (!is_json) logger().set_pattern(kStampedPattern, spdlog::pattern_time_type::utc);
}

void use_json(bool is_wanted) {
  is_json = is_wanted;
  logger().set_pattern(is_wanted ? kJsonPattern : kPlainPattern, spdlog::pattern_time_type::utc);
}

void copy_to(int fd) {
  using Sink = spdlog::sinks::stdout_sink_base<spdlog::details::console_mutex>;
  static spdlog::logger instance(
      "copy", std::make_shared<Sink>(fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "a")));
  instance.set_pattern(kStampedPattern, spdlog::pattern_time_type::utc);
  instance.set_level(spdlog::level::debug);
  copier = &instance;
}

std::optional<Level> level_named(std::string_view name) {
  const auto is = [&](std::string_view known) {
    return name.size() == known.size() && strncasecmp(name.data(), known.data(), name.size()) == 0;
  };
  for (size_t at = 0; at < kNames.size(); ++at) {
    if (is(kNames[at])) return static_cast<Level>(at);
  }
  if (is("trace") || is("all")) return Level::debug;
  if (is("fatal") || is("off")) return Level::error;
  return is("warn") ? std::optional(Level::warning) : std::nullopt;
}

std::string_view name_of(Level level) { return kNames.at(static_cast<size_t>(level)); }
Level level() { return current_level; }
void set_level(Level level) { current_level = usual_level = level; }
void override_level(std::optional<Level> level) { current_level = level.value_or(usual_level); }

void warn_once(std::string_view topic, std::string_view message) {
  const std::scoped_lock lock(once().mutex);
  if (!once().topics.emplace(topic).second) return;
  once().relay ? once().relay(topic, message) : warn(message);
}

void relay_warnings(std::function<void(std::string_view topic, std::string_view message)> relay) {
  const std::scoped_lock lock(once().mutex);
  once().relay = std::move(relay);
}

}  // namespace millrace::logging
