#pragma once

#include "engine/api/basics.h"
#include "engine/components/sockets/socket_address.h"

namespace millrace::components::packets {

struct Datagram {
  Bytes payload;
  Duration timestamp{};  // Since the Unix epoch.
  SocketAddress peer{};
};

/// Makes a clock that never goes back out of one that may be set back.
class SteadyTime {
 public:
  Duration follow(Duration reading) {
    // Less is taken for jitter, as between two interfaces, which must not add up.
    constexpr Duration kLeastStep = std::chrono::seconds(1);
    if (convert(reading) < latest_ - kLeastStep) offset_ = latest_ - reading;
    latest_ = std::max(latest_, convert(reading));
    return latest_;
  }
  Duration convert(Duration reading) const { return std::min(reading, kLast - offset_) + offset_; }

 private:
  /// In the year 2255, which leaves room to add any wait.
  static constexpr Duration kLast{9'000'000'000'000'000'000};

  Duration offset_{};
  Duration latest_{};
};

}  // namespace millrace::components::packets
