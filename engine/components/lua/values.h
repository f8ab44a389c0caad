// Fields as Lua values, and back.
#pragma once

#include <array>
#include <lua.hpp>
#include <memory_resource>
#include <stdexcept>

#include "engine/api/basics.h"
#include "engine/api/tuple.h"

namespace millrace::components::lua {

/// Makes the current tuple a bad record.
class ScriptError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// In all the tables of one tuple. It also ends the walk of tables that share their parts.
inline constexpr size_t kMaxItems = 2'000'000;

/// Adds as_list, as_set, as_map and as_bytes to the globals.
void open_values(lua_State* state);

/// Throws ScriptError for a key that a table cannot have.
void push_value(lua_State* state, const Value& value);

/// What it returns lasts until `clear`, provided that the Lua value stays on the stack unchanged.
class ValueReader {
 public:
  /// Throws ScriptError for what no field can hold.
  Value read(lua_State* state, int index) { return read(state, index, 0); }
  void clear() {
    if (items_ != 0) memory_.release();
    items_ = 0;
  }

 private:
  Value read(lua_State* state, int index, size_t depth);
  Value read_table(lua_State* state, int index, size_t depth);
  Value read_list(lua_State* state, int index, size_t size, size_t depth);
  Value read_keyed(lua_State* state, int index, Type type, size_t size, size_t depth);
  template <typename T>
  std::span<T> allocate(size_t count);

  std::array<std::byte, 16 * kKiB> first_block_{};
  std::pmr::monotonic_buffer_resource memory_{first_block_.data(), first_block_.size()};
  size_t items_ = 0;
  std::array<const void*, kMaxNesting> path_{};  // The tables that are being read.
};

}  // namespace millrace::components::lua
