#pragma once

#include <atomic>
#include <list>

#include "engine/components/flume/sinks/destination.h"
#include "engine/components/hdfs/in_use_file.h"

namespace millrace::hdfs {

/// Calls `work(index)` for each index below `count`, on up to `threads` threads, which may block.
void in_parallel(size_t count, size_t threads, const std::function<void(size_t)>& work);

/// Finishes the files that take no more events, and tries again where that fails.
class Closer {
 public:
  /// It counts and reports in `destination`.
  Closer(const Options& options, flume::Destination& destination);

  void add(std::unique_ptr<InUseFile> file);
  bool empty() const { return waiting_.empty(); }
  Instant next_try() const;
  /// Of those that are due by then, as many as it can without holding up events for long.
  void try_due(Instant by);
  /// For a few seconds.
  void try_all();
  /// From any thread.
  void interrupt() { is_interrupted_ = true; }

 private:
  struct Entry {
    std::unique_ptr<InUseFile> file;
    Instant due{};
    size_t failures = 0;
    std::string problem{};
  };

  /// Returns whether that is the end of it.
  bool conclude(Entry& entry);

  size_t threads_;
  size_t most_tries_;
  Duration longest_wait_;
  flume::Destination& destination_;
  std::list<Entry> waiting_;
  std::atomic<bool> is_interrupted_ = false;
};

}  // namespace millrace::hdfs
