#include "engine/cluster/requests.h"

#include <fmt/format.h>

#include <algorithm>

#include "alloc/log.h"
#include "engine/cluster/records.h"

namespace millrace::cluster {
namespace {

constexpr double kLongestWaitSeconds = 86'400;
constexpr uint32_t kLongestLogLevelSeconds = 365 * 86'400;

/// Nothing for the level that it started with.
std::optional<logging::Level> level_in(const Json& request) {
  const std::string name = request.at("level");
  const std::optional<logging::Level> level = logging::level_named(name);
  if (level || name.empty() || name == "default") return level;
  throw std::invalid_argument(in_quotes(name) +
                              " is no level; write debug, info, warning, error or default");
}

}  // namespace

Json request_in(std::string_view text) try {
  return parse_json(text.empty() ? "{}" : text);
} catch (const std::runtime_error& error) {
  throw std::invalid_argument(fmt::format("the request is not valid: {}", error.what()));
}

void require_known(const Json& request, const std::vector<std::string>& members) {
  for (const auto& [name, value] : request.items()) {
    if (std::ranges::count(members, name) == 0)
      throw std::invalid_argument(fmt::format("the request has no member {}; {}", in_quotes(name),
                                              topo::suggest(name, members)));
  }
}

std::optional<double> wait_in(const Json& request) {
  const auto seconds = request.value("wait", std::optional<double>());
  if (seconds && (*seconds < 0 || *seconds > kLongestWaitSeconds))
    throw std::invalid_argument("the wait must be from 0 to 86400 seconds");
  return seconds;
}

bool apply_wish(std::string_view verb, const Json& request, console::Wishes& wishes) {
  if (verb == "sample") {
    require_known(request, {"component", "stream"});
    wishes.sample = {wishes.sample.serial + 1, request.at("component"),
                     request.value("stream", "default")};
    return true;
  }
  if (verb != "log-level") return false;
  require_known(request, {"level", "seconds"});
  const std::optional<logging::Level> level = level_in(request);
  const Json seconds = request.value("seconds", Json(0U));
  if (!seconds.is_number_unsigned() || seconds > kLongestLogLevelSeconds)
    throw std::invalid_argument("the time must be whole seconds, up to a year");
  wishes.log_level = level ? logging::name_of(*level) : "";
  wishes.log_level_until =
      seconds == 0 ? 0 : static_cast<uint64_t>(seconds_since_1970()) + seconds.get<uint64_t>();
  return true;
}

Json change_log_level(const Json& request) {
  require_known(request, {"level"});
  logging::override_level(level_in(request));
  return {{"level", logging::name_of(logging::level())}};
}

}  // namespace millrace::cluster
