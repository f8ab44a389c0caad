#pragma once

#include <memory>
#include <vector>

#include "alloc/clock.h"
#include "net/doorbell.h"
#include "net/io.h"

namespace millrace::net {

/// An Io as its owner sees it. Callbacks run only inside poll(), and what they throw leaves it.
class Reactor : public Io {
 public:
  /// Submits what was requested and runs the callbacks of what has completed; returns how many.
  /// With nothing to submit or reap, it makes no system call.
  virtual size_t poll() = 0;
  /// Submits, then blocks until something completes, the doorbell rings or `at_most` has passed.
  /// A signal may end it sooner.
  virtual void sleep(Duration at_most) = 0;
  /// Cancels what can be cancelled and waits for the rest. Runs no callback, now or later.
  virtual void shut_down() = 0;
};

/// An io_uring reactor whose kernel workers run on `worker_cpus` (if any are given). Where io_uring
/// is denied, warns once with the remedy and returns the plain one.
std::unique_ptr<Reactor> make_reactor(Doorbell& doorbell, const std::vector<unsigned>& worker_cpus);

/// Makes ordinary system calls, so disk I/O stalls the core. Pipes never do.
std::unique_ptr<Reactor> make_plain_reactor(Doorbell& doorbell);

}  // namespace millrace::net
