// Splits Lua into tokens, for the checks and hints that LuaJIT's parser does not give.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace millrace::components::lua {

struct Token {
  enum class Kind : uint8_t { word, number, string, symbol };

  Kind kind;
  std::string_view text;  // As it is written, quotes and all.
  int line;               // From 1.
};

/// Takes any text: a string or comment that is not closed runs to the end.
std::vector<Token> tokens_of(std::string_view code);

}  // namespace millrace::components::lua
