#pragma once

#include <lua.hpp>

namespace millrace::components::lua {

/// Replaces string.find, match, gmatch and gsub with ones that obey the state's Budget.
void bound_string_library(lua_State* state);

}  // namespace millrace::components::lua
