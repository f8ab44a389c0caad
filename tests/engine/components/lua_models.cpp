#include "tests/engine/components/lua_models.h"

#include <fmt/core.h>

#include "engine/components/lua/lexer.h"
#include "engine/components/lua/sandbox.h"
#include "engine/components/lua/stack.h"

namespace millrace::components::test {
namespace {

constexpr std::string_view kDescribeMatches = R"lua(
return function(pattern, subject)
  local seen = {}
  local function note(...) seen[#seen + 1] = table.concat({tostring((...)), select(2, ...)}, ",") end
  note(subject:match(pattern))
  for _, from in ipairs{1, 3, -2, 99} do note(subject:find(pattern, from)) end
  note(subject:find(pattern, 1, true))
  for first, second in subject:gmatch(pattern) do note(first, second or "") end
  note(subject:gsub(pattern, "<%0%1%%>"))
  note(subject:gsub(pattern, function(first) return first ~= "a" and 7 end, 2))
  return table.concat(seen, ";")
end
)lua";

std::optional<std::string> describe_matches(lua_State* state, std::string_view pattern,
                                            std::string_view subject) {
  lua_settop(state, 0);
  lua::run_trusted(state, kDescribeMatches, 0);
  lua::push_text(state, pattern);
  lua::push_text(state, subject);
  if (lua_pcall(state, 2, 1, 0) != 0) return std::nullopt;
  return std::string(lua::text_at(state, -1));
}

lua_State* standard_state() {
  static const lua::StatePointer state = [] {
    lua::StatePointer made = lua::new_state();
    luaL_openlibs(made.get());
    luaJIT_setmode(made.get(), 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    return made;
  }();
  return state.get();
}

/// Each instruction, but not its line. Nothing for a syntax error.
std::optional<std::string> instructions_of(std::string_view code) {
  lua_State* const state = standard_state();
  lua_settop(state, 0);
  if (!lua::load(state, code, "code")) return std::nullopt;
  lua::run_trusted(state, R"lua(
    local util, all = require("jit.util"), {}
    for i = 1, util.funcinfo(...).bytecodes - 1 do all[i] = util.funcbc(..., i) end
    return table.concat(all, " "))lua",
                   1);
  return std::string(lua::text_at(state, -1));
}

}  // namespace

std::string pattern_disagreement(std::string_view pattern, std::string_view subject) {
  // LuaJIT's matcher takes a zero byte for the pattern's end.
  if (pattern.find('\0') != std::string_view::npos) return "";
  static std::optional<lua::Sandbox> sandbox;
  if (!sandbox || sandbox->budget().overrun() != lua::Overrun::none) {
    sandbox.emplace("model", std::span<const std::string>(), 64 * kMiB);
  }
  sandbox->budget().restart(std::chrono::milliseconds(20));
  // LuaJIT finds a malformed pattern only if it gets that far, so only our successes compare.
  const std::optional<std::string> ours = describe_matches(sandbox->state(), pattern, subject);
  if (!ours) return "";
  const std::string theirs = describe_matches(standard_state(), pattern, subject).value_or("error");
  return *ours == theirs ? "" : fmt::format("{} is not {}", *ours, theirs);
}

bool lexer_matches_model(std::string_view code) {
  std::string spaced;
  for (const lua::Token& token : lua::tokens_of(code)) spaced.append(token.text).append(" ");
  const std::optional<std::string> original = instructions_of(code);
  return !original || original == instructions_of(spaced);
}

}  // namespace millrace::components::test
