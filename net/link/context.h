#pragma once

#include "net/link/greeter.h"

namespace millrace::net::link {

/// What the connections of one core share.
struct Context {
  const LinkSettings& settings;
  PacketPort& port;
  Greeter greeter{settings};
  Instant now{};
  Receiver* receiver = nullptr;  // Of the poll that is running.
  LinkCounters counters{};
  size_t unacknowledged_frames = 0;
  size_t early_frames = 0;
};

}  // namespace millrace::net::link
