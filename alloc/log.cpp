#include "alloc/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <mutex>
#include <set>
#include <string>

namespace millrace::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("millrace", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%l: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void info(std::string_view message) { logger().log(spdlog::level::info, message); }

void warn(std::string_view message) { logger().log(spdlog::level::warn, message); }

void warn_once(std::string_view topic, std::string_view message) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> seen;
  const std::scoped_lock lock(mutex);
  if (seen.emplace(topic).second) warn(message);
}

}  // namespace millrace::log
