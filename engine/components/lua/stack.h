// Small conveniences over Lua's C API.
#pragma once

#include <lua.hpp>
#include <string_view>

namespace millrace::components::lua {

/// What lua_type gives for FFI data, for which lua.h has no name.
inline constexpr int kCdataType = 10;

inline void push_text(lua_State* state, std::string_view text) {
  lua_pushlstring(state, text.data(), text.size());
}

/// Of a string or a number.
inline std::string_view text_at(lua_State* state, int index) {
  size_t size = 0;
  const char* text = lua_tolstring(state, index, &size);
  return {text, size};
}

/// Raises a Lua error for any other type.
inline std::string_view text_argument(lua_State* state, int index) {
  luaL_checkstring(state, index);
  return text_at(state, index);
}

}  // namespace millrace::components::lua
