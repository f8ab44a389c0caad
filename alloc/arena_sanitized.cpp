// Sanitizers replace malloc themselves and crash beside jemalloc, so their builds have no arenas.
#include "alloc/arena.h"

namespace millrace {

bool uses_jemalloc() { return false; }

void adopt_own_arena(NumaNode /*node*/, bool /*keep_pages*/) {}

std::optional<unsigned> arena_of(const void* /*block*/) { return std::nullopt; }

uint64_t bytes_allocated_by_this_thread() { return 0; }

}  // namespace millrace
