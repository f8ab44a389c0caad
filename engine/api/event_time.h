#pragma once

#include <chrono>
#include <optional>

#include "alloc/clock.h"
#include "alloc/value.h"

namespace millrace {

/// Nanoseconds since 1970, in UTC: the years 1678 to 2261.
using EventTime = std::chrono::sys_time<Duration>;

/// Reads a number of `unit`s since 1970, or ISO 8601 text, which without an offset is UTC.
/// Nothing for any other value, or for one out of range.
std::optional<EventTime> to_event_time(const Value& value, Duration unit);

}  // namespace millrace
