#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/components/lua/budget.h"

namespace millrace::components::lua {

using StatePointer = std::unique_ptr<lua_State, decltype(&lua_close)>;

/// An empty state, with no library. Throws std::bad_alloc.
StatePointer new_state();

/// Pushes `code` as a function, or else a message that begins `NAME:LINE:`. Refuses bytecode.
[[nodiscard]] bool load(lua_State* state, std::string_view code, std::string_view name);

/// Runs code of our own on the `arguments` at the top of the stack, and leaves one result.
void run_trusted(lua_State* state, std::string_view code, int arguments);

/// A Lua state whose globals are only what scripts may use.
class Sandbox {
 public:
  /// `name` comes before each line that it prints.
  Sandbox(std::string name, std::span<const std::string> allowed, size_t memory_limit);

  lua_State* state() const { return state_.get(); }
  Budget& budget() { return budget_; }

 private:
  static int write_line(lua_State* state);

  std::string name_;
  StatePointer state_ = new_state();
  Budget budget_;
};

}  // namespace millrace::components::lua
