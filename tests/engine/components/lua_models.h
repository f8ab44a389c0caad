// Compares our Lua lexer and pattern matcher with LuaJIT's, for property tests and fuzzers.
#pragma once

#include <string>
#include <string_view>

namespace millrace::components::test {

/// Empty if find, match, gmatch and gsub agree, or if the pattern is malformed or slow.
std::string pattern_disagreement(std::string_view pattern, std::string_view subject);

/// Whether `code` and its tokens alone, a space after each, compile to the same bytecode.
bool lexer_matches_model(std::string_view code);

}  // namespace millrace::components::test
