#pragma once

#include <optional>

#include "alloc/bytes.h"

namespace millrace {

/// The kernel's number for a NUMA node; nothing leaves the choice to the kernel.
using NumaNode = std::optional<unsigned>;

/// Asks that pages not yet touched come from `node`. Returns 0 or an errno. Does not allocate.
int bind_memory(void* start, size_t bytes, unsigned node) noexcept;

/// Whether bind_memory works in this process. If not, warns once with the remedy.
bool can_bind_memory(unsigned node);

/// Keeps all memory resident once it has been touched. If that is denied, warns with the remedy.
void lock_all_memory();

/// Zeroed, page-aligned memory on one NUMA node, in huge pages where some are reserved.
class Pages {
 public:
  Pages(size_t bytes, NumaNode node);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  MutableBytes bytes() const { return bytes_; }
  bool is_huge() const { return huge_; }
  void prefault();

 private:
  MutableBytes bytes_;
  bool huge_ = false;
};

}  // namespace millrace
