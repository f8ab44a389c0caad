#include "engine/components/lua/globals.h"

#include "engine/components/lua/sandbox.h"
#include "engine/components/lua/stack.h"

namespace millrace::components::lua {
namespace {

// Opcodes differ between builds of LuaJIT, so they are learnt from two examples.
constexpr std::string_view kListUses = R"lua(
local util = require("jit.util")
local function opcode(code, position) return bit.band(util.funcbc(loadstring(code), position), 255) end
local GET, SET = opcode("return x", 1), opcode("x = 1", 2)
local uses = {}
local function visit(code)
  local info = util.funcinfo(code)
  for position = 1, info.bytecodes - 1 do
    local instruction = util.funcbc(code, position)
    local operation = bit.band(instruction, 255)
    if operation == GET or operation == SET then
      local name = util.funck(code, -1 - bit.rshift(instruction, 16))
      uses[#uses + 1] = {name, util.funcinfo(code, position).currentline, operation == SET}
    end
  end
  for index = 1, info.gcconsts do
    local constant = util.funck(code, -index)
    if type(constant) == "proto" then visit(constant) end
  end
end
visit(...)
return uses
)lua";

}  // namespace

std::vector<GlobalUse> global_uses(lua_State* state) {
  lua_pushvalue(state, -1);
  run_trusted(state, kListUses, 1);
  const int list = lua_gettop(state);
  std::vector<GlobalUse> uses;
  for (int i = 1; i <= static_cast<int>(lua_objlen(state, list)); ++i) {
    lua_rawgeti(state, list, i);
    for (int part = 1; part <= 3; ++part) lua_rawgeti(state, list + 1, part);
    uses.push_back({std::string(text_at(state, -3)), static_cast<int>(lua_tointeger(state, -2)),
                    lua_toboolean(state, -1) != 0});
    lua_settop(state, list);
  }
  lua_pop(state, 1);
  return uses;
}

}  // namespace millrace::components::lua
