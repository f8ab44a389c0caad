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
#include <fstream>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "alloc/log.h"
#include "alloc/pages.h"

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

constexpr size_t kSmallHugePageBytes = 2 * kMiB;
constexpr size_t kLargeHugePageBytes = 1024 * kMiB;

size_t free_huge_bytes(unsigned numa_node, size_t page_bytes) {
  size_t pages = 0;
  std::ifstream(
      fmt::format("/sys/devices/system/node/node{}/hugepages/hugepages-{}kB/free_hugepages",
                  numa_node, page_bytes / kKiB)) >>
      pages;
  return pages * page_bytes;
}

/// MiB for each NUMA node: what is wanted there, as far as it is free, and the rest where there is
/// room. Empty if the kernel does not say what is free where.
std::vector<size_t> divide_huge_pages(const EalSettings& settings) {
  std::vector<size_t> taken(RTE_MAX_NUMA_NODES);
  size_t homeless = settings.total_bytes();
  for (const bool is_first_choice : {true, false}) {
    for (unsigned node = 0; node < taken.size(); ++node) {
      size_t wanted = homeless;
      if (is_first_choice) {
        const auto own = settings.memory_bytes.find(node);
        wanted =
            own == settings.memory_bytes.end() ? 0 : round_up(own->second, kSmallHugePageBytes);
      }
      if (wanted == 0) continue;
      const size_t free =
          free_huge_bytes(node, kSmallHugePageBytes) + free_huge_bytes(node, kLargeHugePageBytes);
      const size_t more = std::min(wanted, free - std::min(free, taken[node] * kMiB));
      if (is_first_choice && more < wanted &&
          std::filesystem::exists("/sys/devices/system/node/node1")) {
        logging::warn_once(
            "huge pages far",
            fmt::format("NUMA node {} has {} MiB of free huge pages and DPDK needs {} "
                        "MiB there, so some packets will be in far memory; reserve more",
                        node, free / kMiB, wanted / kMiB));
      }
      taken[node] += more / kMiB;
      homeless -= more;
    }
  }
  if (homeless > 0) return {};
  while (!taken.empty() && taken.back() == 0) taken.pop_back();
  return taken;
}

std::vector<std::string> eal_arguments(const EalSettings& settings, bool huge_pages) {
  std::vector<std::string> arguments = {
      "millrace", "--log-level=error", "--no-telemetry",
      // Nothing is stored under it, so nodes share one, and tidy up after any killed as it started.
      "--file-prefix=millrace",
      // One lcore that spans the engine's CPUs, because control threads avoid every lcore's CPUs.
      fmt::format("--lcores=0@({})", fmt::join(settings.engine_cpus, ","))};
  std::vector<size_t> by_node;
  if (huge_pages) {
    arguments.emplace_back("--in-memory");
    by_node = divide_huge_pages(settings);
  } else {
    arguments.insert(arguments.end(), {"--no-huge", "--no-shconf"});
  }
  arguments.push_back(by_node.empty() ? fmt::format("-m{}", settings.total_bytes() / kMiB)
                                      : fmt::format("--socket-mem={}", fmt::join(by_node, ",")));
  if (settings.may_share_memory) arguments.emplace_back("--single-file-segments");
  if (settings.pci_devices.empty()) arguments.emplace_back("--no-pci");
  if (settings.pci_devices.empty() || !huge_pages) arguments.emplace_back("--iova-mode=va");
  for (const std::string& device : settings.pci_devices) arguments.push_back("--allow=" + device);
  return arguments;
}

/// The EAL makes `dpdk/PREFIX` even when it has nothing to put there. Only empty folders go.
void remove_runtime_directory() {
  const std::filesystem::path directory = rte_eal_get_runtime_dir();
  if (rmdir(directory.c_str()) == 0) rmdir(directory.parent_path().c_str());
}

}  // namespace

size_t EalSettings::total_bytes() const {
  size_t total = 0;
  for (const auto& [node, bytes] : memory_bytes) total += round_up(bytes, kSmallHugePageBytes);
  return total;
}

bool has_huge_pages_for(const EalSettings& settings) {
  // Mapping them also finds out whether the process's cgroup allows it.
  if (Pages(settings.total_bytes() * settings.claimants, std::nullopt).is_huge()) return true;
  return std::ranges::all_of(settings.memory_bytes, [&](const auto& wanted) {
    return free_huge_bytes(wanted.first, kLargeHugePageBytes) >=
           round_up(wanted.second, kLargeHugePageBytes) * settings.claimants;
  });
}

void start_eal(const EalSettings& settings, bool huge_pages) {
  static std::atomic_flag started;
  if (started.test_and_set()) {
    throw std::runtime_error("DPDK can start only once in a process; run each node in its own");
  }
  rte_openlog_stream(CapturedLog::instance().open_stream());

  std::vector<std::string> arguments = eal_arguments(settings, huge_pages);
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
                     settings.total_bytes() / kMiB, huge_pages ? "huge pages" : "memory",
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
