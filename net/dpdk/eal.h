// DPDK's Environment Abstraction Layer: what a process sets up once.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::net::dpdk {

struct EalSettings {
  /// By the NUMA node that it should be on.
  std::map<unsigned, size_t> memory_bytes;
  /// The processes that start together on this machine, and would all count the same free pages.
  size_t claimants = 1;
  /// DPDK keeps its own threads off these, if the process has any other.
  std::vector<unsigned> engine_cpus;
  /// The only ones to probe, with their arguments.
  std::vector<std::string> pci_devices;
  /// Whether a zero-copy memif may hand the memory to its peer.
  bool may_share_memory = false;

  size_t total_bytes() const;
};

bool has_huge_pages_for(const EalSettings& settings);

/// Leaves the caller's CPU mask as it was, prints nothing and leaves no file.
void start_eal(const EalSettings& settings, bool huge_pages);

/// Throws std::runtime_error: what failed, the errors that DPDK has logged, and the remedy.
[[noreturn]] void fail(std::string_view what, std::string_view remedy);

/// Forgets the errors logged so far, so that they are not blamed for a later failure.
void forget_logged_errors();

/// Gives the calling thread a mempool cache for as long as this lives.
class ThreadRegistration {
 public:
  ThreadRegistration();
  ThreadRegistration(const ThreadRegistration&) = delete;
  ThreadRegistration& operator=(const ThreadRegistration&) = delete;
  ~ThreadRegistration();

 private:
  bool registered_;
};

}  // namespace millrace::net::dpdk
