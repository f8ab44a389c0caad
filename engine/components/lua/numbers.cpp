#include "engine/components/lua/numbers.h"

#include <array>
#include <charconv>
#include <cmath>

#include "engine/components/lua/stack.h"

namespace millrace::components::lua {
namespace {

// Boxes are FFI data, the one type that LuaJIT lets us compare with a plain number. All of FFI's
// own operations on them are replaced, so they give scripts no way into it.
struct Box {
  double real;
  int64_t wide;  // 0 in a float.
};
constexpr const char* kBoxDeclaration = "struct { double real; int64_t wide; }";

// Keys of the registry.
constexpr const char* kNewData = "millrace.new";
constexpr const char* kBoxType = "millrace.box";
constexpr const char* kInterned = "millrace.interned";

// A long double holds every int64 and every double exactly.
using Exact = long double;
constexpr Exact kTwoTo63 = 9223372036854775808.0L;

enum class Operation : uint8_t { add, subtract, multiply, divide, floor_divide, modulo, power };

bool is_box(lua_State* state, int index) { return lua_type(state, index) == kCdataType; }

const Box& box_at(lua_State* state, int index) {
  return *static_cast<const Box*>(lua_topointer(state, index));
}

bool is_float(lua_State* state, int index) {
  return is_box(state, index) && box_at(state, index).wide == 0;
}

void push_box(lua_State* state, Box box) {
  lua_getfield(state, LUA_REGISTRYINDEX, kNewData);
  lua_getfield(state, LUA_REGISTRYINDEX, kBoxType);
  lua_call(state, 1, 1);
  const_cast<Box&>(box_at(state, -1)) = box;
}

Exact exact_argument(lua_State* state, int index) {
  if (!is_box(state, index)) return luaL_checknumber(state, index);
  const Box& box = box_at(state, index);
  return box.wide == 0 ? Exact{box.real} : static_cast<Exact>(box.wide);
}

bool fits_int64(Exact number) { return number >= -kTwoTo63 && number < kTwoTo63; }

/// Text is read digit by digit, where Lua would round it.
bool read_integer(lua_State* state, int index, int64_t& integer) {
  if (lua_type(state, index) != LUA_TSTRING) return false;
  std::string_view text = text_at(state, index);
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), integer);
  return error == std::errc{} && end == text.end();
}

int64_t integer_argument(lua_State* state, int index) {
  if (int64_t integer = 0; read_integer(state, index, integer)) return integer;
  const Exact number = exact_argument(state, index);
  if (number != std::trunc(number) || !fits_int64(number)) {
    luaL_error(state,
               "exact arithmetic needs 64-bit integers, not %f; use float() to allow rounding",
               static_cast<double>(number));
  }
  return static_cast<int64_t>(number);
}

double real_result(Operation operation, double left, double right) {
  switch (operation) {
    case Operation::add:
      return left + right;
    case Operation::subtract:
      return left - right;
    case Operation::multiply:
      return left * right;
    case Operation::divide:
      return left / right;
    case Operation::floor_divide:
      return std::floor(left / right);
    case Operation::modulo:
      return left - std::floor(left / right) * right;
    case Operation::power:
      break;
  }
  return std::pow(left, right);
}

/// Of a division that leaves a remainder. It lies strictly between the same two integers as the
/// true quotient, so that math.floor and math.ceil of it are right.
void push_fraction(lua_State* state, int64_t left, int64_t right, int64_t floor) {
  if (floor >= kFirstWideInteger / 2 || floor < -kFirstWideInteger / 2) {
    luaL_error(state, "the quotient would be rounded; use idiv(a, b), or float() to allow it");
  }
  const auto low = static_cast<double>(floor);
  const auto quotient = static_cast<double>(static_cast<Exact>(left) / right);
  lua_pushnumber(state, std::min(std::max(quotient, std::nextafter(low, HUGE_VAL)),
                                 std::nextafter(low + 1, -HUGE_VAL)));
}

void push_exact(lua_State* state, __int128 result) {
  if (result != static_cast<int64_t>(result)) {
    luaL_error(state, "the result does not fit in 64 bits; use float() to allow rounding");
  }
  push_integer(state, static_cast<int64_t>(result));
}

void push_exact_result(lua_State* state, Operation operation, __int128 left, __int128 right) {
  if (operation == Operation::add) return push_exact(state, left + right);
  if (operation == Operation::subtract) return push_exact(state, left - right);
  if (operation == Operation::multiply) return push_exact(state, left * right);
  if (operation == Operation::power) luaL_error(state, "^ would round; use float() to allow it");
  if (right == 0) luaL_error(state, "integer division by zero");
  const bool has_remainder = left % right != 0;
  const __int128 floor = left / right - (has_remainder && (left < 0) != (right < 0) ? 1 : 0);
  if (operation == Operation::modulo) return push_exact(state, left - floor * right);
  if (operation == Operation::floor_divide || !has_remainder) return push_exact(state, floor);
  push_fraction(state, left, right, floor);
}

template <Operation kOperation>
int arithmetic(lua_State* state) {
  if (is_float(state, 1) || is_float(state, 2)) {
    const auto left = static_cast<double>(exact_argument(state, 1));
    const auto right = static_cast<double>(exact_argument(state, 2));
    push_box(state, {real_result(kOperation, left, right), 0});
  } else {
    push_exact_result(state, kOperation, integer_argument(state, 1), integer_argument(state, 2));
  }
  return 1;
}

int negate(lua_State* state) {
  const Box box = box_at(state, 1);
  box.wide == 0 ? push_box(state, {-box.real, 0}) : push_exact(state, -__int128{box.wide});
  return 1;
}

bool are_numbers(lua_State* state) {
  const auto is_number = [&](int i) {
    return is_box(state, i) || lua_type(state, i) == LUA_TNUMBER;
  };
  return is_number(1) && is_number(2);
}

int equal(lua_State* state) {
  const bool same = are_numbers(state) && exact_argument(state, 1) == exact_argument(state, 2);
  lua_pushboolean(state, same);
  return 1;
}

template <typename Compare>
int order(lua_State* state) {
  if (!are_numbers(state)) {
    luaL_error(state, "attempt to compare number with %s",
               luaL_typename(state, is_box(state, 1) ? 2 : 1));
  }
  lua_pushboolean(state, Compare{}(exact_argument(state, 1), exact_argument(state, 2)));
  return 1;
}

void push_as_text(lua_State* state, int index) {
  if (!is_box(state, index)) return push_text(state, text_argument(state, index));
  const Box& box = box_at(state, index);
  std::array<char, 32> digits{};
  const char* end = box.wide == 0 ? std::to_chars(digits.begin(), digits.end(), box.real).ptr
                                  : std::to_chars(digits.begin(), digits.end(), box.wide).ptr;
  push_text(state, {digits.data(), end});
}

int to_text(lua_State* state) {
  push_as_text(state, 1);
  return 1;
}

int concatenate(lua_State* state) {
  push_as_text(state, 1);
  push_as_text(state, 2);
  lua_concat(state, 2);
  return 1;
}

int refuse(lua_State* state) { return luaL_error(state, "attempt to index or call a number"); }

int to_int(lua_State* state) {
  if (int64_t integer = 0; read_integer(state, 1, integer)) {
    push_integer(state, integer);
  } else if (lua_isnil(state, 1)) {
    lua_pushnil(state);
  } else {
    const Exact number = std::trunc(exact_argument(state, 1));
    const bool is_trusted = is_box(state, 1) || std::abs(number) < kFirstWideInteger;
    if (!is_trusted || !fits_int64(number)) {
      luaL_error(state, "int() cannot make an exact 64-bit integer of %f",
                 static_cast<double>(number));
    }
    push_integer(state, static_cast<int64_t>(number));
  }
  return 1;
}

int to_float(lua_State* state) {
  if (lua_isnil(state, 1)) {
    lua_pushnil(state);
  } else {
    push_box(state, {static_cast<double>(exact_argument(state, 1)), 0});
  }
  return 1;
}

/// For the library's functions: the plain number in a float, and nothing for a wide integer.
int unbox(lua_State* state) {
  if (!is_float(state, 1)) return 0;
  lua_pushnumber(state, box_at(state, 1).real);
  return 1;
}

constexpr auto kOperators = std::to_array<luaL_Reg>({{"__add", arithmetic<Operation::add>},
                                                     {"__sub", arithmetic<Operation::subtract>},
                                                     {"__mul", arithmetic<Operation::multiply>},
                                                     {"__div", arithmetic<Operation::divide>},
                                                     {"__mod", arithmetic<Operation::modulo>},
                                                     {"__pow", arithmetic<Operation::power>},
                                                     {"__unm", negate},
                                                     {"__eq", equal},
                                                     {"__lt", order<std::less<>>},
                                                     {"__le", order<std::less_equal<>>},
                                                     {"__concat", concatenate},
                                                     {"__tostring", to_text},
                                                     {"__index", refuse},
                                                     {"__newindex", refuse},
                                                     {"__call", refuse},
                                                     {"__len", refuse},
                                                     {"__pairs", refuse},
                                                     {"__ipairs", refuse},
                                                     {nullptr, nullptr}});

}  // namespace

void open_numbers(lua_State* state) {
  const int top = lua_gettop(state);
  lua_pushcfunction(state, luaopen_ffi);
  lua_call(state, 0, 1);
  lua_getfield(state, -1, "new");
  lua_setfield(state, LUA_REGISTRYINDEX, kNewData);
  lua_getfield(state, -1, "typeof");
  lua_pushstring(state, kBoxDeclaration);
  lua_call(state, 1, 1);
  lua_getmetatable(state, -1);  // Shared by all FFI data.
  luaL_setfuncs(state, kOperators.data(), 0);
  lua_pop(state, 1);
  lua_setfield(state, LUA_REGISTRYINDEX, kBoxType);

  lua_newtable(state);
  lua_newtable(state);
  lua_pushliteral(state, "v");
  lua_setfield(state, -2, "__mode");
  lua_setmetatable(state, -2);
  lua_setfield(state, LUA_REGISTRYINDEX, kInterned);
  lua_settop(state, top);

  lua_register(state, "int", to_int);
  lua_register(state, "float", to_float);
  lua_register(state, "idiv", arithmetic<Operation::floor_divide>);
  lua_register(state, "imul", arithmetic<Operation::multiply>);
  lua_register(state, "unbox", unbox);
}

void push_integer(lua_State* state, int64_t integer) {
  if (integer > -kFirstWideInteger && integer < kFirstWideInteger) {
    return lua_pushnumber(state, static_cast<double>(integer));
  }
  // One box for each value, so that equal integers are the same key of a table.
  const std::string_view key(reinterpret_cast<const char*>(&integer), sizeof(integer));
  lua_getfield(state, LUA_REGISTRYINDEX, kInterned);
  push_text(state, key);
  lua_rawget(state, -2);
  if (lua_isnil(state, -1)) {
    lua_pop(state, 1);
    push_box(state, {0, integer});
    push_text(state, key);
    lua_pushvalue(state, -2);
    lua_rawset(state, -4);
  }
  lua_remove(state, -2);
}

Value number_at(lua_State* state, int index) {
  if (is_box(state, index)) {
    const Box& box = box_at(state, index);
    return box.wide == 0 ? Value(box.real) : Value(box.wide);
  }
  const double number = lua_tonumber(state, index);
  const bool is_integer = std::abs(number) < kFirstWideInteger && number == std::trunc(number);
  return is_integer ? Value(static_cast<int64_t>(number)) : Value(number);
}

}  // namespace millrace::components::lua
