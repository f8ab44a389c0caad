// What both sides of the round-trip benchmark do, apart from carrying the message.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "alloc/bytes.h"
#include "alloc/clock.h"

namespace millrace::bench {

/// Messages fall due at a fixed rate, and each is timed from then until its echo is read. It lives
/// in memory that the sender's process shares with the benchmark's.
class EchoSchedule {
 public:
  static constexpr size_t kWarmUp = 3'000;
  static constexpr size_t kMessages = kWarmUp + 7'000;
  static constexpr Duration kInterval = std::chrono::microseconds(20);

  size_t message_bytes = 0;

  /// The number of the next message, if it is due.
  std::optional<uint64_t> due(Instant now) {
    if (sent_ == 0) {
      start_ = now;
      end_ = due_time(kMessages);
    }
    if (all_sent() || now < due_time(sent_)) return std::nullopt;
    return sent_;
  }
  void on_sent() { ++sent_; }
  bool all_sent() const { return sent_ == kMessages; }

  /// For other processes. Not positive before the first message, or after the last was due.
  Duration time_left() const { return end_.load() - Clock::now(); }

  /// A message starts with its number.
  void on_echo(Bytes message) {
    const Instant now = Clock::now();
    if (message.size() != message_bytes || load<uint64_t>(message.data()) != echoed_ ||
        all_echoed()) {
      has_gone_wrong_ = true;
      return;
    }
    times_[echoed_] = now - due_time(echoed_);
    ++echoed_;
  }
  bool all_echoed() const { return echoed_ == kMessages; }
  bool is_right() const { return all_echoed() && !has_gone_wrong_; }

  Duration quantile(double fraction) {
    auto* const at = &times_.at(kWarmUp + static_cast<size_t>(fraction * (kMessages - kWarmUp)));
    std::nth_element(times_.begin() + kWarmUp, at, times_.end());
    return *at;
  }

 private:
  Instant due_time(uint64_t message) const {
    return start_ + static_cast<int64_t>(message) * kInterval;
  }

  alignas(kCacheLineBytes) std::atomic<Instant> end_{};
  alignas(kCacheLineBytes) Instant start_{};
  uint64_t sent_ = 0;
  uint64_t echoed_ = 0;
  bool has_gone_wrong_ = false;
  std::array<Duration, kMessages> times_{};
};

/// Two processes with nothing but DPDK's memif driver between them. In bench/raw_echo.cpp.
void run_raw_echo(EchoSchedule& schedule, bool zero_copy);

}  // namespace millrace::bench
