#include "net/reactor_queue.h"

#include <poll.h>

#include <algorithm>
#include <stdexcept>

namespace millrace::net {
namespace {

using Kind = Request::Kind;

constexpr size_t kUsualRequests = 64;
// Results are ints, so a longer transfer is a short one.
constexpr size_t kMaxTransferBytes = 1024 * kMiB;

}  // namespace

short Request::events() const { return kind == Kind::write ? POLLOUT : POLLIN; }

QueuedReactor::QueuedReactor() {
  requests_.reserve(kUsualRequests);
  queued_.reserve(kUsualRequests);
  free_.reserve(kUsualRequests);
  finished_.reserve(kUsualRequests);
}

void QueuedReactor::read(int fd, MutableBytes into, int64_t offset, Operation& operation) {
  const size_t bytes = std::min(into.size(), kMaxTransferBytes);
  enqueue({.kind = Kind::read, .fd = fd, .into = into.data(), .bytes = bytes, .offset = offset},
          operation);
}

void QueuedReactor::write(int fd, Bytes from, int64_t offset, Operation& operation) {
  const size_t bytes = std::min(from.size(), kMaxTransferBytes);
  enqueue({.kind = Kind::write, .fd = fd, .from = from.data(), .bytes = bytes, .offset = offset},
          operation);
}

void QueuedReactor::sync(int fd, Operation& operation) {
  enqueue({.kind = Kind::sync, .fd = fd}, operation);
}

void QueuedReactor::allocate(int fd, uint64_t offset, uint64_t bytes, Operation& operation) {
  const auto start = static_cast<int64_t>(offset);
  enqueue({.kind = Kind::allocate, .fd = fd, .bytes = bytes, .offset = start}, operation);
}

void QueuedReactor::open(int directory, const char* path, int flags, unsigned mode,
                         Operation& operation) {
  enqueue({.kind = Kind::open, .fd = directory, .path = path, .flags = flags, .mode = mode},
          operation);
}

void QueuedReactor::unlink(int directory, const char* path, Operation& operation) {
  enqueue({.kind = Kind::unlink, .fd = directory, .path = path}, operation);
}

void QueuedReactor::wait_readable(int fd, Operation& operation) {
  enqueue({.kind = Kind::wait_readable, .fd = fd}, operation);
}

void QueuedReactor::enqueue(Request request, Operation& operation) {
  if (is_shut_down_) return;
  if (operation.in_flight()) throw std::logic_error("an Operation takes one request at a time");
  if (free_.empty()) {
    free_.push_back(static_cast<Slot>(requests_.size()));
    requests_.emplace_back();
  }
  request.operation = &operation;
  requests_[free_.back()] = request;
  queued_.push_back(free_.back());
  free_.pop_back();
  begin(operation);
}

size_t QueuedReactor::run_callbacks() {
  size_t count = 0;
  for (; reported_ < finished_.size(); ++count) {
    const Outcome outcome = finished_[reported_++];
    Operation* const operation = std::exchange(requests_[outcome.slot].operation, nullptr);
    free_.push_back(outcome.slot);
    complete(*operation, outcome.result);
  }
  finished_.clear();
  reported_ = 0;
  return count;
}

void QueuedReactor::shut_down() {
  is_shut_down_ = true;
  cancel_all();
  for (const Outcome& outcome : std::span(finished_).subspan(reported_)) {
    // Nobody will learn of this descriptor.
    if (requests_[outcome.slot].kind == Kind::open && outcome.result >= 0) ::close(outcome.result);
  }
  for (const Request& request : requests_) {
    if (request.operation != nullptr) abandon(*request.operation);
  }
  requests_.clear();
  queued_.clear();
  finished_.clear();
  reported_ = 0;
}

timespec QueuedReactor::to_timeout(Duration at_most) {
  // The upper bound keeps the kernel's deadline from overflowing.
  const Duration wait = std::clamp<Duration>(at_most, Duration::zero(), std::chrono::years(1));
  const auto seconds = std::chrono::floor<std::chrono::seconds>(wait);
  return {.tv_sec = seconds.count(), .tv_nsec = (wait - seconds).count()};
}

}  // namespace millrace::net
