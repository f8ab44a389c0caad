#include "engine/components/lua/budget.h"

#include <algorithm>
#include <ctime>

namespace millrace::components::lua {
namespace {

// Few, because one instruction may copy a string of many megabytes.
constexpr int kInstructionsPerCheck = 100;
// Reading the thread's CPU time is a system call, so the wall clock says when it is worth it.
constexpr Duration kTimeBetweenLooks = std::chrono::microseconds(500);

Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

Budget::Budget(lua_State* state, size_t memory_limit)
    : state_(state),
      heap_allocate_(lua_getallocf(state, &heap_)),
      memory_limit_(memory_limit),
      collect_at_(memory_limit),
      used_(lua_gc(state, LUA_GCCOUNT, 0) * kKiB + lua_gc(state, LUA_GCCOUNTB, 0)) {
  lua_setallocf(state, allocate, this);
}

// lua_close frees the heap only if it finds its own allocator.
Budget::~Budget() { lua_setallocf(state_, heap_allocate_, heap_); }

Budget& Budget::of(lua_State* state) {
  void* budget = nullptr;
  lua_getallocf(state, &budget);
  return *static_cast<Budget*>(budget);
}

void Budget::enforce(lua_State* state) {
  Budget& budget = of(state);
  budget.check_memory();
  budget.check_time();
  if (budget.overrun_ != Overrun::none) luaL_error(state, "the script has passed a limit");
}

void Budget::watch_instructions() {
  const auto hook = [](lua_State* state, lua_Debug* /*event*/) { enforce(state); };
  lua_sethook(state_, hook, LUA_MASKCOUNT, kInstructionsPerCheck);
}

void* Budget::allocate(void* budget, void* block, size_t old_size, size_t new_size) {
  Budget& self = *static_cast<Budget*>(budget);
  const size_t used = self.used_ + new_size - old_size;
  // An allocator cannot collect, so garbage gets as much room again until the next check.
  if (new_size > old_size && used > 2 * self.memory_limit_ && self.is_protected_) {
    self.overrun_ = Overrun::memory;
    return nullptr;
  }
  void* moved = self.heap_allocate_(self.heap_, block, old_size, new_size);
  if (moved != nullptr || new_size == 0) self.used_ = used;
  return moved;
}

void Budget::check_time() {
  const Instant now = Clock::now();
  if (next_look_ && now < *next_look_) return;
  if (next_look_) {
    const Duration cpu = thread_cpu_time();
    if (!cpu_start_) cpu_start_ = cpu;
    if (cpu - *cpu_start_ > time_limit_ && overrun_ == Overrun::none) overrun_ = Overrun::time;
  }
  next_look_ = now + kTimeBetweenLooks;
}

void Budget::collect() {
  lua_gc(state_, LUA_GCCOLLECT, 0);
  if (used_ > memory_limit_) overrun_ = Overrun::memory;
  // The slack keeps a nearly full heap from being collected at every check.
  collect_at_ = std::max(memory_limit_, used_ + memory_limit_ / 4);
}

}  // namespace millrace::components::lua
