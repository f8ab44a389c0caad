#include "net/uring.h"

#include <system_error>

namespace millrace::net {
namespace {

// Completions raise a flag that can be read, and do not interrupt the core.
constexpr unsigned kLinux519Flags = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG;
constexpr unsigned kLinux61Flags =
    kLinux519Flags | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;

}  // namespace

void RingCloser::operator()(io_uring* ring) const {
  io_uring_queue_exit(ring);
  delete ring;
}

RingOrError open_ring(unsigned entries, bool as_on_old_kernels) {
  io_uring opened{};
  int result = 0;
  for (const unsigned flags : {kLinux61Flags, kLinux519Flags, 0U}) {
    result = io_uring_queue_init(entries, &opened, as_on_old_kernels ? 0 : flags);
    if (result != -EINVAL) break;
  }
  if (result < 0) return {nullptr, -result};
  Ring ring(new io_uring(opened));
  // Linux 5.11 brought timed waits, and the last of the reactor's operations.
  if ((ring->features & IORING_FEAT_EXT_ARG) == 0) return {nullptr, ENOSYS};
  result = io_uring_get_events(ring.get());  // A filter may deny this call alone.
  if (result < 0) return {nullptr, -result};
  return {std::move(ring)};
}

bool is_transient(int result) {
  return result >= 0 || result == -EINTR || result == -ETIME || result == -EAGAIN ||
         result == -EBUSY;
}

void check_entry(int result) {
  if (!is_transient(result)) throw std::system_error(-result, std::generic_category(), "io_uring");
}

}  // namespace millrace::net
