#pragma once

#include <lua.hpp>
#include <string>
#include <vector>

namespace millrace::components::lua {

struct GlobalUse {
  std::string name;
  int line;
  bool is_assignment;
};

/// Each use of a global in the function at the top of the stack, and in those that it defines.
/// They are read from its bytecode, so scopes are as LuaJIT sees them and nothing is run. The state
/// must have all of the standard libraries.
std::vector<GlobalUse> global_uses(lua_State* state);

}  // namespace millrace::components::lua
