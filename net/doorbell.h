#pragma once

#include <atomic>

#include "alloc/bytes.h"
#include "net/file_descriptor.h"

namespace millrace::net {

/// Wakes a sleeping core from another thread, and costs no system call while it is awake.
///
/// The sleeper calls arm(), looks for work once more, and only then sleeps. The waker publishes its
/// work and then calls ring(). Each side's fence comes between its write and its read, so at least
/// one of them sees the other.
class alignas(kCacheLineBytes) Doorbell {
 public:
  Doorbell();

  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (armed_.load(std::memory_order_relaxed) && armed_.exchange(false)) signal();
  }

  void arm() {
    armed_.store(true, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  void disarm() { armed_.store(false, std::memory_order_relaxed); }

  /// An eventfd, readable once rung.
  int fd() const { return event_.get(); }

 private:
  void signal() const;

  std::atomic<bool> armed_{false};
  FileDescriptor event_;
};

}  // namespace millrace::net
