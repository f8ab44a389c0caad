// The numbers that a Lua number cannot stand for: integers from 2^53 on, and a float() that must
// stay a double though it is whole.
#pragma once

#include <cstdint>
#include <lua.hpp>

#include "engine/api/tuple.h"

namespace millrace::components::lua {

/// A Lua number at or past it may be the result of rounding.
inline constexpr int64_t kFirstWideInteger = int64_t{1} << 53;

/// Adds int, float, idiv and imul to the globals.
void open_numbers(lua_State* state);

void push_integer(lua_State* state, int64_t integer);

/// The int64 or double that the number or box at `index` stands for.
Value number_at(lua_State* state, int index);

}  // namespace millrace::components::lua
