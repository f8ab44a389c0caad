#include "engine/api/event_time.h"

#include <absl/time/time.h>

#include <array>
#include <cmath>
#include <string>

namespace millrace {
namespace {

std::optional<EventTime> from_count(int64_t count, Duration unit) {
  int64_t nanoseconds = 0;
  if (__builtin_mul_overflow(count, unit.count(), &nanoseconds)) return std::nullopt;
  return EventTime(Duration(nanoseconds));
}

// The whole units apart, since their product with the unit may not fit a double's 53 bits.
std::optional<EventTime> from_real(double count, Duration unit) {
  const auto unit_ns = static_cast<double>(unit.count());
  if (!(std::abs(count * unit_ns) < 9.2e18)) return std::nullopt;
  const double whole = std::floor(count);
  return EventTime(static_cast<int64_t>(whole) * unit +
                   Duration(std::llround((count - whole) * unit_ns)));
}

std::optional<EventTime> from_text(std::string_view text) {
  static constexpr std::array kFormats = {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M:%E*S",
                                          "%Y-%m-%d %H:%M:%E*S%Ez",   "%Y-%m-%d %H:%M:%E*S",
                                          "%Y-%m-%d%ET%H:%M%Ez",      "%Y-%m-%d%ET%H:%M",
                                          "%Y-%m-%d %H:%M",           "%Y-%m-%d"};
  constexpr size_t kLongest = 64;
  if (text.size() > kLongest || text.find('-') != 4) return std::nullopt;
  for (const char* const format : kFormats) {
    absl::Time time;
    if (!absl::ParseTime(format, {text.data(), text.size()}, &time, nullptr)) continue;
    const int64_t nanoseconds = absl::ToUnixNanos(time);
    if (nanoseconds == INT64_MAX || nanoseconds == INT64_MIN) break;
    return EventTime(Duration(nanoseconds));
  }
  return std::nullopt;
}

}  // namespace

std::optional<EventTime> to_event_time(const Value& value, Duration unit) {
  if (value.is_integer()) return from_count(value.as_int(), unit);
  if (value.is_real()) return from_real(value.as_double(), unit);
  return value.is_string() ? from_text(value.as_string()) : std::nullopt;
}

}  // namespace millrace
