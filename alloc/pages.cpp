#include "alloc/pages.h"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "alloc/log.h"

namespace millrace {
namespace {

constexpr size_t kPageBytes = 4 * kKiB;
constexpr size_t kHugePageBytes = 2 * kMiB;
constexpr int kHugePageFlags = MAP_HUGETLB | (21 << MAP_HUGE_SHIFT);  // 2^21 bytes
constexpr size_t kMaxNumaNodes = 1024;

MutableBytes try_map(size_t bytes, int flags) {
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (start == MAP_FAILED) return {};
  return {static_cast<std::byte*>(start), bytes};
}

std::string describe(int error) { return std::generic_category().message(error); }

}  // namespace

int bind_memory(void* start, size_t bytes, unsigned node) noexcept {
  if (node >= kMaxNumaNodes) return EINVAL;
  std::array<uint64_t, kMaxNumaNodes / 64> mask{};
  mask[node / 64] = uint64_t{1} << (node % 64);
  // Preferred, not strict: on a full node, far memory is better than the OOM killer.
  const long result =
      syscall(SYS_mbind, start, bytes, MPOL_PREFERRED, mask.data(), kMaxNumaNodes + 1, 0);
  return result == 0 ? 0 : errno;
}

bool can_bind_memory(unsigned node) {
  const Pages probe(kPageBytes, std::nullopt);
  const int error = bind_memory(probe.bytes().data(), kPageBytes, node);
  // A kernel without NUMA has one node, and nothing to remedy.
  if (error != 0 && error != ENOSYS) {
    logging::warn_once("mbind",
                       fmt::format("memory cannot be bound to NUMA node {} ({}), so it goes "
                                   "where it is first touched; allow the mbind call, in "
                                   "Docker with --cap-add SYS_NICE",
                                   node, describe(error)));
  }
  return error == 0;
}

void lock_all_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  // Under a finite limit, locking future memory would make later allocations fail.
  const bool unlimited = limit.rlim_cur == RLIM_INFINITY || geteuid() == 0;
  if (mlockall(MCL_CURRENT | MCL_ONFAULT | (unlimited ? MCL_FUTURE : 0)) == 0) return;
  logging::warn_once("mlock",
                     fmt::format("memory cannot be locked ({}), so paging may add latency; "
                                 "set `ulimit -l unlimited` or grant CAP_IPC_LOCK",
                                 describe(errno)));
}

Pages::Pages(size_t bytes, NumaNode node) {
  if (bytes >= kHugePageBytes / 8) {
    bytes_ = try_map(round_up(bytes, kHugePageBytes), kHugePageFlags);
    huge_ = !bytes_.empty();
  }
  if (!huge_) {
    bytes_ = try_map(round_up(bytes, kPageBytes), 0);
    if (bytes_.empty()) {
      throw std::system_error(errno, std::generic_category(),
                              fmt::format("cannot map {} bytes of memory", bytes));
    }
    madvise(bytes_.data(), bytes_.size(), MADV_HUGEPAGE);
  }
  if (node && can_bind_memory(*node)) bind_memory(bytes_.data(), bytes_.size(), *node);
}

Pages::~Pages() { munmap(bytes_.data(), bytes_.size()); }

void Pages::prefault() {
  for (size_t offset = 0; offset < bytes_.size(); offset += kPageBytes) {
    volatile std::byte& first = bytes_[offset];
    const std::byte held = first;
    first = held;
  }
}

}  // namespace millrace
