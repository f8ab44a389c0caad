// Remedies for the mistakes of people who know other languages better than Lua.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "engine/components/lua/lexer.h"

namespace millrace::components::lua {

/// For LuaJIT's syntax error `message` at `line`.
std::optional<std::string> syntax_hint(std::string_view message, int line,
                                       std::span<const Token> tokens);

/// For a global such as `null`, or a library's member such as `os.execute`, that does not exist.
std::optional<std::string> name_hint(std::string_view name);

}  // namespace millrace::components::lua
