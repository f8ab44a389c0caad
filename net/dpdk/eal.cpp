#include "net/dpdk/eal.h"

#include <fmt/format.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "alloc/bytes.h"

namespace millrace::net::dpdk {
namespace {

/// DPDK's log, which would go to standard output. Its latest lines explain a failure.
class CapturedLog {
 public:
  /// Never destroyed: DPDK's threads outlive main.
  static CapturedLog& instance() {
    static auto* const log = new CapturedLog;
    return *log;
  }

  FILE* open_stream() {
    cookie_io_functions_t functions{};
    functions.write = [](void* log, const char* text, size_t size) {
      static_cast<CapturedLog*>(log)->append({text, size});
      return static_cast<ssize_t>(size);
    };
    return fopencookie(this, "w", functions);
  }

  /// Empties the log into one line.
  std::string take() {
    const std::scoped_lock lock(mutex_);
    std::string text = std::exchange(text_, {});
    while (text.ends_with('\n')) text.pop_back();
    std::ranges::replace(text, '\n', ' ');
    return text;
  }

 private:
  static constexpr size_t kKeptBytes = 600;

  void append(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    text_ += text;
    if (text_.size() > kKeptBytes) text_.erase(0, text_.size() - kKeptBytes);
  }

  std::mutex mutex_;
  std::string text_;
};

std::vector<std::string> eal_arguments(const EalSettings& settings) {
  std::vector<std::string> arguments = {
      "millrace", "--log-level=error", "--no-telemetry",
      // Nothing is stored under it, so nodes share one, and tidy up after any killed as it started.
      "--file-prefix=millrace",
      // One lcore that spans the engine's CPUs, because control threads avoid every lcore's CPUs.
      fmt::format("--lcores=0@({})", fmt::join(settings.engine_cpus, ",")),
      fmt::format("-m{}", round_up(settings.memory_bytes, kMiB) / kMiB)};
  if (settings.huge_pages) {
    arguments.emplace_back("--in-memory");
  } else {
    arguments.insert(arguments.end(), {"--no-huge", "--no-shconf"});
  }
  if (settings.pci_address.empty()) {
    arguments.insert(arguments.end(), {"--no-pci", "--iova-mode=va"});
  } else {
    arguments.push_back("--allow=" + settings.pci_address);
  }
  return arguments;
}

/// The EAL makes `dpdk/PREFIX` even when it has nothing to put there. Only empty folders go.
void remove_runtime_directory() {
  const std::filesystem::path directory = rte_eal_get_runtime_dir();
  if (rmdir(directory.c_str()) == 0) rmdir(directory.parent_path().c_str());
}

}  // namespace

void start_eal(const EalSettings& settings) {
  static std::atomic_flag started;
  if (started.test_and_set()) {
    throw std::runtime_error("DPDK can start only once in a process; run each node in its own");
  }
  rte_openlog_stream(CapturedLog::instance().open_stream());

  std::vector<std::string> arguments = eal_arguments(settings);
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& each) { return each.data(); });

  cpu_set_t mask;
  const bool mask_is_saved = sched_getaffinity(0, sizeof(mask), &mask) == 0;
  const int result = rte_eal_init(static_cast<int>(arguments.size()), argv.data());
  const int error = rte_errno;
  if (mask_is_saved) sched_setaffinity(0, sizeof(mask), &mask);
  remove_runtime_directory();

  if (result < 0) {
    fail(fmt::format("DPDK cannot start: {}", rte_strerror(error)),
         fmt::format("check that the process may use {} MiB of {} and CPUs {}",
                     settings.memory_bytes / kMiB, settings.huge_pages ? "huge pages" : "memory",
                     fmt::join(settings.engine_cpus, ",")));
  }
}

void fail(std::string_view what, std::string_view remedy) {
  const std::string logged = CapturedLog::instance().take();
  throw std::runtime_error(logged.empty() ? fmt::format("{}; {}", what, remedy)
                                          : fmt::format("{} ({}); {}", what, logged, remedy));
}

void forget_logged_errors() { CapturedLog::instance().take(); }

// Past DPDK's limit on lcores this fails, and the thread only goes without a cache.
ThreadRegistration::ThreadRegistration()
    : registered_(rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0) {}

ThreadRegistration::~ThreadRegistration() {
  if (registered_) rte_thread_unregister();
}

}  // namespace millrace::net::dpdk
