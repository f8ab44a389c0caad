// The bounds on a script's time and memory.
#pragma once

#include <lua.hpp>
#include <optional>

#include "engine/api/basics.h"

namespace millrace::components::lua {

enum class Overrun : uint8_t { none, time, memory };

/// Watches one Lua state, which must outlive it. An overrun is final: every later check fails too,
/// so a script that catches the error gains nothing.
class Budget {
 public:
  Budget(lua_State* state, size_t memory_limit);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  static Budget& of(lua_State* state);
  /// Raises a Lua error if a limit has been passed. Any loop that a script can make long calls it.
  static void enforce(lua_State* state);

  /// Makes the interpreter call `enforce` now and then. Compiled code never does.
  void watch_instructions();
  /// Starts the time of one tuple. Reads no clock, since most tuples never reach a check.
  void restart(Duration time_limit) {
    time_limit_ = time_limit;
    next_look_.reset();
    cpu_start_.reset();
  }
  /// Allocations may be refused only where Lua can catch the error.
  void set_protected(bool is_protected) { is_protected_ = is_protected; }
  /// `outside` is what the script has made us hold for it.
  void check_memory(size_t outside = 0) {
    if (outside > memory_limit_) overrun_ = Overrun::memory;
    if (used_ > collect_at_) collect();
  }
  Overrun overrun() const { return overrun_; }

 private:
  static void* allocate(void* budget, void* block, size_t old_size, size_t new_size);
  void check_time();
  void collect();

  lua_State* state_;
  void* heap_ = nullptr;  // LuaJIT's own allocator, which takes no lock.
  lua_Alloc heap_allocate_;
  size_t memory_limit_;
  size_t collect_at_;
  size_t used_;
  bool is_protected_ = false;
  Overrun overrun_ = Overrun::none;
  Duration time_limit_{};
  std::optional<Instant> next_look_;
  std::optional<Duration> cpu_start_;
};

}  // namespace millrace::components::lua
