#include "net/kernel/socket_ring.h"

#include <fmt/core.h>

#include <system_error>

#include "alloc/log.h"

namespace millrace::net::kernel {

Ring open_socket_ring(unsigned entries, Method method) {
  if (method == Method::plain) return nullptr;
  RingOrError opened = open_ring(entries, method == Method::requests);
  // This came with Linux 5.13, whose io_uring is the first to pass on a datagram's receive time.
  if (opened.ring && (opened.ring->features & IORING_FEAT_RSRC_TAGS) == 0) {
    opened = {nullptr, ENOSYS};
  }
  if (!opened.ring) {
    logging::warn_once(
        "io_uring for sockets",
        fmt::format("io_uring is unavailable ({}), so UDP sockets are polled with plain "
                    "calls; {}, and use Linux 5.13 or later",
                    std::generic_category().message(opened.error), kRingRemedy));
  }
  return std::move(opened.ring);
}

void cancel_and_wait(io_uring& ring, uint64_t tag) {
  io_uring_sqe* const entry = io_uring_get_sqe(&ring);
  io_uring_prep_cancel64(entry, tag, 0);
  io_uring_sqe_set_data64(entry, ~tag);
  while (is_transient(io_uring_submit_and_wait(&ring, 1))) {
    io_uring_cqe* completion = nullptr;
    while (io_uring_peek_cqe(&ring, &completion) == 0) {
      if (completion->user_data == tag && (completion->flags & IORING_CQE_F_MORE) == 0) return;
      io_uring_cqe_seen(&ring, completion);
    }
  }
}

}  // namespace millrace::net::kernel
