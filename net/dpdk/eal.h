// DPDK's Environment Abstraction Layer: what a process sets up once.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::net::dpdk {

struct EalSettings {
  size_t memory_bytes = 0;
  bool huge_pages = false;
  /// DPDK keeps its own threads off these, if the process has any other.
  std::vector<unsigned> engine_cpus;
  /// The one PCI device to probe, if any.
  std::string pci_address;
};

/// Leaves the caller's CPU mask as it was, prints nothing and leaves no file.
void start_eal(const EalSettings& settings);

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
