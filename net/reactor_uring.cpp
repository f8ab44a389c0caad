#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "alloc/log.h"
#include "net/reactor_queue.h"
#include "net/uring.h"

namespace millrace::net {
namespace {

using Kind = Request::Kind;

constexpr unsigned kRingEntries = 128;
// The user data of entries that are not requests.
constexpr uint64_t kDoorbellTag = uint64_t{1} << 32U;
constexpr uint64_t kCancelTag = kDoorbellTag + 1;
constexpr Duration kCancelAgainAfter = std::chrono::milliseconds(10);

void confine_workers(io_uring& ring, const std::vector<unsigned>& cpus) {
  if (cpus.empty()) return;
  std::vector<cpu_set_t> mask(std::ranges::max(cpus) / CPU_SETSIZE + 1);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  if (const int result = io_uring_register_iowq_aff(&ring, bytes, mask.data()); result < 0) {
    logging::warn_once(
        "io_uring workers",
        fmt::format("cannot place io_uring's workers ({}), so they may share a pinned "
                    "core; use Linux 5.14 or later",
                    std::generic_category().message(-result)));
  }
}

void prepare(io_uring_sqe* entry, const Request& request) {
  const auto bytes = static_cast<unsigned>(request.bytes);
  const auto offset = static_cast<uint64_t>(std::max(request.offset, kNoOffset));
  switch (request.awaits_readiness ? Kind::wait_readable : request.kind) {
    case Kind::read:
      io_uring_prep_read(entry, request.fd, request.into, bytes, offset);
      break;
    case Kind::write:
      io_uring_prep_write(entry, request.fd, request.from, bytes, offset);
      // A terminal ignores the kernel's wish not to wait, and would block the submitting core.
      if (request.offset == kNoOffset) io_uring_sqe_set_flags(entry, IOSQE_ASYNC);
      break;
    case Kind::sync:
      io_uring_prep_fsync(entry, request.fd, IORING_FSYNC_DATASYNC);
      break;
    case Kind::allocate:
      io_uring_prep_fallocate(entry, request.fd, 0, request.offset,
                              static_cast<off_t>(request.bytes));
      break;
    case Kind::open:
      io_uring_prep_openat(entry, request.fd, request.path, request.flags, request.mode);
      break;
    case Kind::unlink:
      io_uring_prep_unlinkat(entry, request.fd, request.path, 0);
      break;
    case Kind::wait_readable:
      io_uring_prep_poll_add(entry, request.fd, static_cast<unsigned>(request.events()));
      break;
  }
}

class UringReactor final : public QueuedReactor {
 public:
  UringReactor(Ring ring, Doorbell& doorbell) : ring_(std::move(ring)), doorbell_(doorbell.fd()) {}
  ~UringReactor() override { cancel_all(); }

  size_t poll() override {
    if (!queued_.empty()) fill_ring();
    if (io_uring_sq_ready(ring_.get()) != 0 || kernel_holds_completions(*ring_)) {
      check_entry(io_uring_submit_and_get_events(ring_.get()));
    }
    reap();
    return has_finished() ? run_callbacks() : 0;
  }

  void sleep(Duration at_most) override {
    fill_ring();
    watch_doorbell();
    const bool may_block = !rung_ && watching_doorbell_ && queued_.empty() && !has_finished();
    check_entry(may_block ? submit_and_wait(at_most) : io_uring_submit(ring_.get()));
    reap();
    rung_ = false;
  }

 private:
  bool kernel_holds_requests() const {
    return watching_doorbell_ || std::ranges::any_of(requests_, &Request::in_kernel);
  }

  /// Null if the kernel takes no more until some have been reaped.
  io_uring_sqe* next_entry() {
    if (io_uring_sq_space_left(ring_.get()) == 0) io_uring_submit(ring_.get());
    return io_uring_get_sqe(ring_.get());
  }

  void fill_ring() {
    auto slot = queued_.begin();
    for (; slot != queued_.end(); ++slot) {
      io_uring_sqe* const entry = next_entry();
      if (entry == nullptr) break;
      prepare(entry, requests_[*slot]);
      io_uring_sqe_set_data64(entry, *slot);
      requests_[*slot].in_kernel = true;
    }
    queued_.erase(queued_.begin(), slot);
  }

  void watch_doorbell() {
    io_uring_sqe* const entry = watching_doorbell_ ? nullptr : next_entry();
    if (entry == nullptr) return;
    io_uring_prep_read(entry, doorbell_, &rings_, sizeof(rings_), 0);
    io_uring_sqe_set_data64(entry, kDoorbellTag);
    watching_doorbell_ = true;
  }

  int submit_and_wait(Duration at_most) {
    const timespec wait = to_timeout(at_most);
    __kernel_timespec timeout{.tv_sec = wait.tv_sec, .tv_nsec = wait.tv_nsec};
    io_uring_cqe* first = nullptr;
    return io_uring_submit_and_wait_timeout(ring_.get(), &first, 1, &timeout, nullptr);
  }

  void reap() {
    unsigned head = 0;
    unsigned count = 0;
    io_uring_cqe* entry = nullptr;
    io_uring_for_each_cqe(ring_.get(), head, entry) {
      ++count;
      if (entry->user_data == kDoorbellTag) {
        watching_doorbell_ = false;
        rung_ = true;
      } else if (entry->user_data != kCancelTag) {
        conclude(static_cast<Slot>(entry->user_data), entry->res);
      }
    }
    io_uring_cq_advance(ring_.get(), count);
  }

  void conclude(Slot slot, int result) {
    Request& request = requests_[slot];
    request.in_kernel = false;
    const bool became_ready = std::exchange(request.awaits_readiness, false) && result >= 0;
    // The kernel may leave the waiting to us if the descriptor has O_NONBLOCK.
    request.awaits_readiness =
        result == -EAGAIN && (request.kind == Kind::read || request.kind == Kind::write);
    if (became_ready || request.awaits_readiness || result == -EINTR) {
      queued_.push_back(slot);
    } else {
      finish(slot, result);
    }
  }

  void cancel(uint64_t tag) {
    io_uring_sqe* const entry = next_entry();
    if (entry == nullptr) return;
    io_uring_prep_cancel64(entry, tag, 0);
    io_uring_sqe_set_data64(entry, kCancelTag);
  }

  // A cancellation misses a request that is on its way to a worker, so it is repeated.
  void cancel_all() override {
    while (kernel_holds_requests()) {
      if (watching_doorbell_) cancel(kDoorbellTag);
      for (Slot slot = 0; slot < requests_.size(); ++slot) {
        if (requests_[slot].in_kernel) cancel(slot);
      }
      io_uring_submit_and_get_events(ring_.get());
      reap();
      if (kernel_holds_requests() && !is_transient(submit_and_wait(kCancelAgainAfter))) return;
      reap();
    }
  }

  Ring ring_;
  int doorbell_;
  uint64_t rings_ = 0;
  bool watching_doorbell_ = false;
  bool rung_ = false;  // Kept for sleep() if poll() reaps it, or else that wake-up would be lost.
};

}  // namespace

std::unique_ptr<Reactor> make_reactor(Doorbell& doorbell,
                                      const std::vector<unsigned>& worker_cpus) {
  auto [ring, error] = open_ring(kRingEntries);
  if (!ring) {
    logging::warn_once(
        "io_uring", fmt::format("io_uring is unavailable ({}), so disk I/O uses plain calls that "
                                "stall the core; {}, and use Linux 5.11 or later",
                                std::generic_category().message(error), kRingRemedy));
    return make_plain_reactor(doorbell);
  }
  confine_workers(*ring, worker_cpus);
  return std::make_unique<UringReactor>(std::move(ring), doorbell);
}

}  // namespace millrace::net
