#include "engine/components/lua/sandbox.h"

#include <fmt/core.h>

#include <random>

#include "engine/components/lua/numbers.h"
#include "engine/components/lua/prelude.h"
#include "engine/components/lua/stack.h"
#include "engine/components/lua/string_library.h"
#include "engine/components/lua/values.h"

namespace millrace::components::lua {

StatePointer new_state() {
  StatePointer state(luaL_newstate(), lua_close);
  if (!state) throw std::bad_alloc();
  return state;
}

bool load(lua_State* state, std::string_view code, std::string_view name) {
  const std::string label = fmt::format("={}", name);
  // LuaJIT would skip a BOM and a line of `#` at the very start, which our checks take for code.
  const std::string text = fmt::format(" {}", code);
  return luaL_loadbufferx(state, text.data(), text.size(), label.c_str(), "t") == 0;
}

void run_trusted(lua_State* state, std::string_view code, int arguments) {
  if (load(state, code, "library")) {
    lua_insert(state, -1 - arguments);
    if (lua_pcall(state, arguments, 1, 0) == 0) return;
  }
  throw std::logic_error(std::string(text_at(state, -1)));
}

Sandbox::Sandbox(std::string name, std::span<const std::string> allowed, size_t memory_limit)
    : name_(std::move(name)), budget_(state_.get(), memory_limit) {
  lua_State* const state = state_.get();
  luaL_openlibs(state);
  open_numbers(state);
  open_values(state);
  bound_string_library(state);
  // Or else every task would draw the same numbers.
  lua_pushnumber(state, std::random_device()());
  run_trusted(state, "math.randomseed(...)", 1);

  lua_newtable(state);
  for (const std::string& permission : allowed) {
    lua_pushboolean(state, 1);
    lua_setfield(state, -2, permission.c_str());
  }
  lua_pushcfunction(state, [](lua_State* caller) {
    Budget::enforce(caller);
    return 0;
  });
  lua_pushlightuserdata(state, this);
  lua_pushcclosure(state, write_line, 1);
  run_trusted(state, prelude(), 3);
  lua_settop(state, 0);
}

int Sandbox::write_line(lua_State* state) {
  const auto& self = *static_cast<Sandbox*>(lua_touserdata(state, lua_upvalueindex(1)));
  logging::info(fmt::format("{}: {}", self.name_, text_at(state, 1)));
  return 0;
}

}  // namespace millrace::components::lua
