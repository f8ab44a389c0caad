#pragma once

#include "alloc/clock.h"
#include "net/file_descriptor.h"

namespace millrace::cli {

/// Turns SIGINT and SIGTERM into something to poll, and ignores SIGPIPE and SIGXFSZ so that a write
/// fails with a message. Make it before any thread: threads and child processes inherit the mask.
class StopSignals {
 public:
  StopSignals();

  /// Requests to stop that this process has had so far. Does not block.
  int count();
  int last() const { return last_; }

 private:
  net::FileDescriptor signals_;
  int count_ = 0;
  int last_ = 0;
  Instant first_{};
};

/// Ends the process at once, as `signal` would have.
[[noreturn]] void die_by(int signal);

}  // namespace millrace::cli
