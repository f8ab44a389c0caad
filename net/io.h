#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "alloc/bytes.h"

namespace millrace::net {

/// One request at a time, reusable, so that I/O allocates nothing. It, and the buffer or path that
/// it was given, must live until it completes or the core's I/O has shut down.
class Operation {
 public:
  /// `result` is the system call's, or a negated errno. The callback may start the next request.
  /// If it throws, the run fails.
  using Callback = std::function<void(int result)>;

  explicit Operation(Callback on_complete) : on_complete_(std::move(on_complete)) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() = default;

  bool in_flight() const { return in_flight_; }

 private:
  friend class Io;

  Callback on_complete_;
  bool in_flight_ = false;
};

/// For pipes, terminals and sockets, and to use a file's own position.
inline constexpr int64_t kNoOffset = -1;
/// In its place, for a pipe that was given O_NONBLOCK. A write then needs no kernel thread.
inline constexpr int64_t kNonBlockingPipe = -2;

/// A core's asynchronous I/O. Only the core's thread may use it. Callbacks run on that thread,
/// never inside the call that made the request. Reads and writes may be short.
class Io {
 public:
  Io() = default;
  Io(const Io&) = delete;
  Io& operator=(const Io&) = delete;
  virtual ~Io() = default;

  virtual void read(int fd, MutableBytes into, int64_t offset, Operation& operation) = 0;
  virtual void write(int fd, Bytes from, int64_t offset, Operation& operation) = 0;
  /// fdatasync, which for a directory makes its entries durable.
  virtual void sync(int fd, Operation& operation) = 0;
  virtual void allocate(int fd, uint64_t offset, uint64_t bytes, Operation& operation) = 0;
  /// Completes with the new descriptor.
  virtual void open(int directory, const char* path, int flags, unsigned mode,
                    Operation& operation) = 0;
  virtual void unlink(int directory, const char* path, Operation& operation) = 0;
  /// Completes once a read would not block: there is data, or the last writer has gone.
  virtual void wait_readable(int fd, Operation& operation) = 0;

 protected:
  static void begin(Operation& operation) { operation.in_flight_ = true; }
  static void abandon(Operation& operation) { operation.in_flight_ = false; }
  static void complete(Operation& operation, int result) {
    operation.in_flight_ = false;
    operation.on_complete_(result);
  }
};

}  // namespace millrace::net
