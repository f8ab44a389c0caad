// Setting up and entering an io_uring, for the reactor and for sockets that have their own.
#pragma once

#include <liburing.h>

#include <memory>

namespace millrace::net {

struct RingCloser {
  void operator()(io_uring* ring) const;
};
using Ring = std::unique_ptr<io_uring, RingCloser>;

struct RingOrError {
  Ring ring;
  int error = 0;  // An errno, if there is no ring.
};

/// A ring that only the calling thread may enter. It interrupts that thread as little as the kernel
/// allows or, with `as_on_old_kernels`, as Linux 5.11 does.
RingOrError open_ring(unsigned entries, bool as_on_old_kernels = false);

/// What the operator can do if open_ring() fails.
inline constexpr const char* kRingRemedy =
    "allow io_uring_setup, io_uring_enter and io_uring_register in the seccomp profile (Docker's "
    "default denies them), set the sysctl kernel.io_uring_disabled to 0, raise `ulimit -l`";

/// Whether entering the ring would bring completions that are not yet visible.
inline bool kernel_holds_completions(const io_uring& ring) {
  return (IO_URING_READ_ONCE(*ring.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
}

/// Whether a failed io_uring_enter is cured by reaping and calling it again.
bool is_transient(int result);
/// Throws std::system_error for any other failure.
void check_entry(int result);

}  // namespace millrace::net
