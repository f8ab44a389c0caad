// What both reactors share: the table of requests, and running their callbacks.
#pragma once

#include <ctime>
#include <vector>

#include "net/reactor.h"

namespace millrace::net {

struct Request {
  enum class Kind : uint8_t { read, write, sync, allocate, open, unlink, wait_readable };

  Kind kind = Kind::read;
  int fd = -1;  // For open and unlink, the directory.
  std::byte* into = nullptr;
  const std::byte* from = nullptr;
  uint64_t bytes = 0;
  int64_t offset = kNoOffset;
  const char* path = nullptr;
  int flags = 0;
  unsigned mode = 0;
  Operation* operation = nullptr;  // Null in a free slot.
  bool in_kernel = false;
  bool awaits_readiness = false;  // A read or write that got EAGAIN.

  /// The poll(2) events that it needs.
  short events() const;
};

/// Allocates only when more requests are in flight than ever before.
class QueuedReactor : public Reactor {
 public:
  void read(int fd, MutableBytes into, int64_t offset, Operation& operation) final;
  void write(int fd, Bytes from, int64_t offset, Operation& operation) final;
  void sync(int fd, Operation& operation) final;
  void allocate(int fd, uint64_t offset, uint64_t bytes, Operation& operation) final;
  void open(int directory, const char* path, int flags, unsigned mode, Operation& operation) final;
  void unlink(int directory, const char* path, Operation& operation) final;
  void wait_readable(int fd, Operation& operation) final;
  void shut_down() final;

 protected:
  using Slot = uint32_t;

  QueuedReactor();

  /// Returns once the kernel holds no request. Must not touch any Operation.
  virtual void cancel_all() {}

  void finish(Slot slot, int result) { finished_.push_back({slot, result}); }
  bool has_finished() const { return !finished_.empty(); }
  size_t run_callbacks();
  static timespec to_timeout(Duration at_most);

  std::vector<Request> requests_;  // By slot.
  std::vector<Slot> queued_;       // Not yet handed to the kernel, oldest first.

 private:
  struct Outcome {
    Slot slot;
    int result;
  };

  void enqueue(Request request, Operation& operation);

  std::vector<Slot> free_;
  std::vector<Outcome> finished_;
  size_t reported_ = 0;  // Of finished_. It outlasts a callback that throws.
  bool is_shut_down_ = false;
};

}  // namespace millrace::net
