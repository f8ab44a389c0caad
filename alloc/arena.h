#pragma once

#include <cstdint>
#include <optional>

#include "alloc/pages.h"

namespace millrace {

/// Whether the process allocates through jemalloc. Sanitizer builds do not.
bool uses_jemalloc();

/// Makes every later `malloc` and `new` of the calling thread come from a jemalloc arena of its
/// own, whose pages are bound to `node`. Pin the thread first. With `keep_pages`, freed pages never
/// go back to the kernel, so that the thread never stalls to purge or refault them.
void adopt_own_arena(NumaNode node, bool keep_pages);

/// The arena that `block`, from `malloc` or `new`, lies in.
std::optional<unsigned> arena_of(const void* block);

/// Bytes that the calling thread has ever allocated.
uint64_t bytes_allocated_by_this_thread();

}  // namespace millrace
