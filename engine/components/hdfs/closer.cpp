#include "engine/components/hdfs/closer.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

namespace millrace::hdfs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstWait = 250ms;
constexpr Duration kPatienceInClose = 3s;
constexpr size_t kFilesInRound = 256;

}  // namespace

void in_parallel(size_t count, size_t threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto serve = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::future<void>> helpers;
  // At the limit on threads, this policy leaves the work to those that there are.
  while (helpers.size() + 1 < std::min(count, threads))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, serve));
  serve();
  for (std::future<void>& helper : helpers) helper.get();
}

Closer::Closer(const Options& options, flume::Destination& destination)
    : threads_(flume::amount(options, "threads")),
      most_tries_(flume::amount(options, "close_tries")),
      longest_wait_(options.duration("retry_interval")),
      destination_(destination) {}

void Closer::add(std::unique_ptr<InUseFile> file) {
  const Instant due = Clock::now() + file->creation_lag();
  waiting_.push_back({std::move(file), due});
}

Instant Closer::next_try() const {
  Instant soonest = kNever;
  for (const Entry& entry : waiting_) soonest = std::min(soonest, entry.due);
  return soonest;
}

void Closer::try_due(Instant by) {
  std::vector<std::list<Entry>::iterator> due;
  for (auto entry = waiting_.begin(); entry != waiting_.end() && due.size() < kFilesInRound;
       ++entry) {
    if (entry->due <= by) due.push_back(entry);
  }
  in_parallel(due.size(), threads_, [&](size_t index) {
    try {
      due[index]->problem.clear();
      due[index]->file->finish();
    } catch (const std::runtime_error& error) {
      due[index]->problem = error.what();
    }
  });
  for (const auto entry : due) {
    conclude(*entry) ? void(waiting_.erase(entry))
                     : waiting_.splice(waiting_.end(), waiting_, entry);
  }
}

bool Closer::conclude(Entry& entry) {
  if (entry.problem.empty()) {
    destination_.connections.closed += entry.file->path().empty() ? 0 : 1;
    return true;
  }
  const bool gives_up = ++entry.failures >= most_tries_;
  destination_.problems.push_back(
      fmt::format("'{}' is not finished, and {}: {}", entry.file->path(),
                  gives_up ? "is left for the next start" : "will be tried again", entry.problem));
  const int64_t factor = int64_t{1} << std::min<size_t>(entry.failures - 1, 20);
  entry.due = Clock::now() + std::min<Duration>(kFirstWait * factor, longest_wait_);
  return gives_up;
}

void Closer::try_all() {
  for (Instant end = Clock::now() + kPatienceInClose;
       !empty() && Clock::now() < end && !is_interrupted_;) {
    const size_t before = waiting_.size();
    try_due(kNever);
    if (waiting_.size() < before) {
      end = Clock::now() + kPatienceInClose;
    } else {
      std::this_thread::sleep_for(kFirstWait);
    }
  }
}

}  // namespace millrace::hdfs
