#pragma once

#include <chrono>

namespace millrace {

/// CLOCK_MONOTONIC: processes of one host share it, and reading it is no system call.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;

inline constexpr Instant kNever = Instant::max();

constexpr double seconds_of(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace millrace
