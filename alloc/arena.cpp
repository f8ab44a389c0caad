#include "alloc/arena.h"

#include <fmt/core.h>
#include <jemalloc/jemalloc.h>

#include <deque>
#include <map>
#include <mutex>
#include <system_error>

namespace millrace {
namespace {

struct BindingHooks {
  extent_hooks_t table;  // First, so that a hook finds the rest from its table.
  extent_hooks_t* defaults;
  unsigned node;
};

void* allocate_bound_extent(extent_hooks_t* table, void* address, size_t size, size_t alignment,
                            bool* zero, bool* commit, unsigned arena) {
  const auto& hooks = *reinterpret_cast<BindingHooks*>(table);
  // Committing later would map the range anew and drop its binding.
  *commit = true;
  void* const extent =
      hooks.defaults->alloc(hooks.defaults, address, size, alignment, zero, commit, arena);
  if (extent != nullptr) bind_memory(extent, size, hooks.node);
  return extent;
}

void check(int error, const std::string& name) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "jemalloc " + name);
}

unsigned read_arena_index(const std::string& name, void* argument = nullptr,
                          size_t argument_size = 0) {
  unsigned index = 0;
  size_t size = sizeof(index);
  check(mallctl(name.c_str(), &index, &size, argument, argument_size), name);
  return index;
}

extent_hooks_t* default_hooks() {
  void* hooks = nullptr;
  size_t size = sizeof(void*);
  check(mallctl("arena.0.extent_hooks", static_cast<void*>(&hooks), &size, nullptr, 0),
        "extent_hooks");
  return static_cast<extent_hooks_t*>(hooks);
}

template <typename Setting>
void write_control(const std::string& name, Setting setting) {
  check(mallctl(name.c_str(), nullptr, nullptr, &setting, sizeof(setting)), name);
}

unsigned create_bound_arena(unsigned node) {
  // Never destroyed: jemalloc calls the hooks until the process is gone.
  static auto& all_hooks = *new std::deque<BindingHooks>;
  auto* const defaults = default_hooks();
  extent_hooks_t* table = &all_hooks.emplace_back(BindingHooks{*defaults, defaults, node}).table;
  table->alloc = allocate_bound_extent;
  table->decommit = nullptr;
  return read_arena_index("arenas.create", static_cast<void*>(&table), sizeof(void*));
}

using ArenaKind = std::pair<NumaNode, bool>;  // And whether it keeps its pages.

unsigned create_arena(ArenaKind kind) {
  const auto& [node, keeps_pages] = kind;
  const unsigned arena = node && can_bind_memory(*node) ? create_bound_arena(*node)
                                                        : read_arena_index("arenas.create");
  if (keeps_pages) write_control<ssize_t>(fmt::format("arena.{}.dirty_decay_ms", arena), -1);
  return arena;
}

/// A thread's use of an arena. A process can have only 4,095, and none can be destroyed while a
/// block of it may live, so a later thread takes it over.
class Lease {
 public:
  explicit Lease(ArenaKind kind) : kind_(kind) {
    const std::scoped_lock lock(vacancies().mutex);
    const auto vacant = vacancies().arenas.find(kind);
    arena_ = vacant == vacancies().arenas.end() ? create_arena(kind)
                                                : vacancies().arenas.extract(vacant).mapped();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(vacancies().mutex);
    vacancies().arenas.emplace(kind_, arena_);
  }

  unsigned arena() const { return arena_; }

 private:
  struct Vacancies {
    std::mutex mutex;
    std::multimap<ArenaKind, unsigned> arenas;
  };

  // Never destroyed: a thread may end after the statics have.
  static Vacancies& vacancies() {
    static auto& all = *new Vacancies;
    return all;
  }

  ArenaKind kind_;
  unsigned arena_ = 0;
};

}  // namespace

bool uses_jemalloc() { return true; }

void adopt_own_arena(NumaNode node, bool keep_pages) {
  thread_local std::optional<Lease> lease;
  write_control("thread.arena", lease.emplace(ArenaKind(node, keep_pages)).arena());
  // The thread's cache still holds blocks of the arena that it had before.
  mallctl("thread.tcache.flush", nullptr, nullptr, nullptr, 0);
}

std::optional<unsigned> arena_of(const void* block) {
  return read_arena_index("arenas.lookup", static_cast<void*>(&block), sizeof(block));
}

uint64_t bytes_allocated_by_this_thread() {
  uint64_t bytes = 0;
  size_t size = sizeof(bytes);
  mallctl("thread.allocated", &bytes, &size, nullptr, 0);
  return bytes;
}

}  // namespace millrace
