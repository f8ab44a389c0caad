#include "engine/components/lua/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/components/lua/numbers.h"
#include "engine/components/lua/stack.h"

namespace millrace::components::lua {
namespace {

constexpr int kSlotsPerLevel = 8;

// A table remembers the type that it stands for in a metatable, which scripts cannot reach.
const char* mark_name(Type type) {
  if (type == Type::list) return "millrace.list";
  if (type == Type::set) return "millrace.set";
  return type == Type::map ? "millrace.map" : "millrace.bytes";
}

void mark(lua_State* state, Type type) { luaL_setmetatable(state, mark_name(type)); }

std::optional<Type> mark_of(lua_State* state, int index) {
  if (lua_getmetatable(state, index) == 0) return std::nullopt;
  lua_rawgeti(state, -1, 1);
  const auto type = static_cast<Type>(lua_tointeger(state, -1));
  lua_pop(state, 2);
  return type;
}

template <Type kType>
int mark_argument(lua_State* state) {
  if (lua_isnil(state, 1)) return 1;
  if (kType == Type::bytes) {
    lua_createtable(state, 1, 0);
    push_text(state, text_argument(state, 1));
    lua_rawseti(state, -2, 1);
  } else {
    luaL_checktype(state, 1, LUA_TTABLE);
    lua_settop(state, 1);
  }
  mark(state, kType);
  return 1;
}

void push_key(lua_State* state, const Value& key) {
  if (key.is_null() || (key.is_real() && std::isnan(key.as_double()))) {
    throw ScriptError("a map or set has null or NaN as a key, which a Lua table cannot have");
  }
  push_value(state, key);
}

void push_container(lua_State* state, const Value& value) {
  lua_checkstack(state, kSlotsPerLevel);
  const Type type = value.type();
  const auto size = static_cast<int>(value.items().size());
  const int keys = type == Type::map ? size / 2 : size;
  type == Type::list ? lua_createtable(state, size, 0) : lua_createtable(state, 0, keys);
  int position = 0;
  for (const Value& item : value.items()) {
    ++position;
    if (type == Type::list) {
      push_value(state, item);
      lua_rawseti(state, -2, position);
    } else if (type == Type::set) {
      push_key(state, item);
      lua_pushboolean(state, 1);
      lua_rawset(state, -3);
    } else if (position % 2 == 1) {
      push_key(state, item);
    } else {
      push_value(state, item);
      lua_rawset(state, -3);
    }
  }
  mark(state, type);
}

struct Keys {
  size_t count = 0;
  bool are_positions = true;  // Whole numbers from 1.
  double highest = 0;
};

Keys keys_of(lua_State* state, int index) {
  Keys keys;
  for (lua_pushnil(state); lua_next(state, index) != 0; lua_pop(state, 1)) {
    ++keys.count;
    const double key = lua_type(state, -2) == LUA_TNUMBER ? lua_tonumber(state, -2) : 0;
    keys.are_positions = keys.are_positions && key >= 1 && key == std::trunc(key);
    keys.highest = std::max(keys.highest, key);
  }
  return keys;
}

bool comes_before(const Value& left, const Value& right) {
  if (left.type() != right.type()) return left.type() < right.type();
  if (left.is_string()) return left.as_string() < right.as_string();
  if (left.is_integer()) return left.as_int() < right.as_int();
  return left.is_real() ? left.as_double() < right.as_double() : !left.as_bool() && right.as_bool();
}

}  // namespace

void open_values(lua_State* state) {
  for (const Type type : {Type::list, Type::set, Type::map, Type::bytes}) {
    luaL_newmetatable(state, mark_name(type));
    lua_pushinteger(state, static_cast<int>(type));
    lua_rawseti(state, -2, 1);
    lua_pop(state, 1);
  }
  lua_register(state, "as_list", mark_argument<Type::list>);
  lua_register(state, "as_set", mark_argument<Type::set>);
  lua_register(state, "as_map", mark_argument<Type::map>);
  lua_register(state, "as_bytes", mark_argument<Type::bytes>);
}

void push_value(lua_State* state, const Value& value) {
  if (value.is_blob()) return push_text(state, as_text(value.as_bytes()));
  if (value.is_integer()) return push_integer(state, value.as_int());
  if (value.is_real()) {
    // LuaJIT keeps its type tags in the bits of NaNs.
    return lua_pushnumber(state, std::isnan(value.as_double()) ? NAN : value.as_double());
  }
  if (value.is_container()) return push_container(state, value);
  value.is_null() ? lua_pushnil(state) : lua_pushboolean(state, value.as_bool());
}

Value ValueReader::read(lua_State* state, int index, size_t depth) {
  switch (lua_type(state, index)) {
    case LUA_TNIL:
      return {};
    case LUA_TBOOLEAN:
      return lua_toboolean(state, index) != 0;
    case LUA_TNUMBER:
    case kCdataType:
      return number_at(state, index);
    case LUA_TSTRING:
      return text_at(state, index);
    case LUA_TTABLE:
      return read_table(state, index > 0 ? index : lua_gettop(state) + index + 1, depth);
    default:
      throw ScriptError(fmt::format("a field cannot hold a {}", luaL_typename(state, index)));
  }
}

template <typename T>
std::span<T> ValueReader::allocate(size_t count) {
  if (count == 0) return {};
  items_ += count;
  if (items_ > kMaxItems) throw ScriptError(fmt::format("tables hold over {} items", kMaxItems));
  T* first = std::pmr::polymorphic_allocator<T>(&memory_).allocate(count);
  std::uninitialized_value_construct_n(first, count);
  return {first, count};
}

Value ValueReader::read_table(lua_State* state, int index, size_t depth) {
  lua_checkstack(state, kSlotsPerLevel);
  const std::optional<Type> marked = mark_of(state, index);
  if (marked == Type::bytes) {
    lua_rawgeti(state, index, 1);
    if (lua_type(state, -1) != LUA_TSTRING) throw ScriptError("what as_bytes made was changed");
    const Bytes bytes = as_bytes(text_at(state, -1));
    lua_pop(state, 1);
    return bytes;
  }
  const void* table = lua_topointer(state, index);
  if (std::ranges::count(std::span(path_).first(depth), table) != 0) {
    throw ScriptError("a table contains itself");
  }
  if (depth == path_.size()) {
    throw ScriptError(fmt::format("tables are nested more than {} deep", path_.size()));
  }
  path_[depth] = table;

  const Keys keys = keys_of(state, index);
  const bool is_sequence = keys.are_positions && keys.highest == static_cast<double>(keys.count);
  const Type type = marked.value_or(is_sequence ? Type::list : Type::map);
  if (type != Type::list) return read_keyed(state, index, type, keys.count, depth + 1);
  if (!keys.are_positions) throw ScriptError("a list has a key that is not a position from 1");
  const auto size = static_cast<size_t>(std::min(keys.highest, kMaxItems + 1.0));
  return read_list(state, index, size, depth + 1);
}

Value ValueReader::read_list(lua_State* state, int index, size_t size, size_t depth) {
  const std::span<Value> items = allocate<Value>(size);
  for (size_t i = 0; i < size; ++i) {
    lua_rawgeti(state, index, static_cast<int>(i + 1));
    items[i] = read(state, -1, depth);
    lua_pop(state, 1);
  }
  return Value::list(std::span<const Value>(items));
}

Value ValueReader::read_keyed(lua_State* state, int index, Type type, size_t size, size_t depth) {
  using Entry = std::array<Value, 2>;
  std::span<Entry> entries = allocate<Entry>(size);
  size_t count = 0;
  for (lua_pushnil(state); lua_next(state, index) != 0; lua_pop(state, 1)) {
    const bool is_boxed = lua_type(state, -2) == kCdataType;
    if (lua_istable(state, -2) || (is_boxed && number_at(state, -2).is_real())) {
      throw ScriptError("a key must be a string, a boolean, or a number that float() did not make");
    }
    if (type == Type::set && !lua_isboolean(state, -1)) {
      throw ScriptError("a set is a table whose keys are its items, as in {[item] = true}");
    }
    if (type == Type::set && lua_toboolean(state, -1) == 0) continue;
    entries[count++] = {read(state, -2, depth), read(state, -1, depth)};
  }
  entries = entries.first(count);
  // Lua's own order differs from run to run.
  std::ranges::sort(entries, comes_before, [](const Entry& entry) { return entry[0]; });

  const size_t width = type == Type::set ? 1 : 2;
  items_ -= count;  // They are counted below.
  const std::span<Value> items = allocate<Value>(count * width);
  for (size_t i = 0; i < items.size(); ++i) items[i] = entries[i / width][i % width];
  const std::span<const Value> view(items);
  return type == Type::set ? Value::set(view) : Value::map(view);
}

}  // namespace millrace::components::lua
