#include "engine/components/lua/string_library.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "engine/components/lua/budget.h"
#include "engine/components/lua/pattern.h"
#include "engine/components/lua/stack.h"

namespace millrace::components::lua {
namespace {

constexpr size_t kCachedPatterns = 128;
constexpr size_t kMatchesPerCheck = 16;

/// Shared, because a callback of gsub may empty the cache.
std::shared_ptr<const Pattern> compiled(lua_State* state, std::string_view text, bool can_anchor) {
  using Cache = std::map<std::string, std::shared_ptr<const Pattern>, std::less<>>;
  thread_local std::array<Cache, 2> caches;
  Cache& cache = caches[can_anchor ? 1 : 0];
  if (const auto found = cache.find(text); found != cache.end()) return found->second;
  if (cache.size() == kCachedPatterns) cache.clear();
  try {
    return cache.emplace(text, std::make_shared<Pattern>(text, can_anchor)).first->second;
  } catch (const std::invalid_argument& error) {
    lua_pushstring(state, error.what());
  }
  luaL_error(state, "%s", lua_tostring(state, -1));
  return nullptr;
}

/// A pattern applied to a subject: the first two arguments, or gmatch's first two upvalues.
class Matcher {
 public:
  Matcher(lua_State* state, int subject, int pattern, bool can_anchor)
      : state_(state),
        subject_(text_argument(state, subject)),
        pattern_(compiled(state, text_argument(state, pattern), can_anchor)) {}

  bool find(size_t from) {
    return pattern_->find(subject_, from, match_, [this] { Budget::enforce(state_); });
  }
  std::string_view subject() const { return subject_; }
  const Pattern& pattern() const { return *pattern_; }
  size_t begin() const { return match_.whole.begin; }
  size_t end() const { return match_.whole.end; }
  /// Where to look next. An empty match must not be found again.
  size_t next() const { return std::max(end(), begin() + 1); }
  std::string_view whole() const { return subject_.substr(begin(), end() - begin()); }

  /// A pattern with no captures has the whole match as its first.
  void push_capture(size_t index) const {
    if (index >= pattern_->capture_count()) {
      if (index > 0) luaL_error(state_, "invalid capture index");
      return push_text(state_, whole());
    }
    const auto [from, to] = match_.captures[index];
    if (pattern_->captures_position(index)) return lua_pushinteger(state_, from + 1);
    push_text(state_, subject_.substr(from, to - from));
  }

  int push_captures(size_t at_least) const {
    const size_t count = std::max(at_least, pattern_->capture_count());
    luaL_checkstack(state_, static_cast<int>(count), "too many captures");
    for (size_t i = 0; i < count; ++i) push_capture(i);
    return static_cast<int>(count);
  }

 private:
  lua_State* state_;
  std::string_view subject_;
  std::shared_ptr<const Pattern> pattern_;
  Match match_;
};

size_t start_argument(lua_State* state, std::string_view subject) {
  const auto size = static_cast<lua_Integer>(subject.size());
  const lua_Integer start = luaL_optinteger(state, 3, 1);
  return std::clamp<lua_Integer>(start < 0 ? size + start : start - 1, 0, size);
}

int push_nothing_found(lua_State* state) {
  lua_pushnil(state);
  return 1;
}

int find(lua_State* state) {
  const std::string_view subject = text_argument(state, 1);
  const std::string_view wanted = text_argument(state, 2);
  const size_t from = start_argument(state, subject);
  if (lua_toboolean(state, 4) != 0 || wanted.find_first_of("^$*+?.([%-") == std::string::npos) {
    // memmem takes linear time whatever the text.
    const auto* found = static_cast<const char*>(
        memmem(subject.data() + from, subject.size() - from, wanted.data(), wanted.size()));
    if (found == nullptr) return push_nothing_found(state);
    lua_pushinteger(state, found - subject.data() + 1);
    lua_pushinteger(state, found - subject.data() + std::ssize(wanted));
    return 2;
  }
  Matcher matcher(state, 1, 2, true);
  if (!matcher.find(from)) return push_nothing_found(state);
  lua_pushinteger(state, matcher.begin() + 1);
  lua_pushinteger(state, matcher.end());
  return 2 + matcher.push_captures(0);
}

int match(lua_State* state) {
  Matcher matcher(state, 1, 2, true);
  if (!matcher.find(start_argument(state, matcher.subject()))) return push_nothing_found(state);
  return matcher.push_captures(1);
}

int next_match(lua_State* state) {
  Matcher matcher(state, lua_upvalueindex(1), lua_upvalueindex(2), false);
  if (!matcher.find(lua_tointeger(state, lua_upvalueindex(3)))) return 0;
  lua_pushinteger(state, matcher.next());
  lua_replace(state, lua_upvalueindex(3));
  return matcher.push_captures(1);
}

int gmatch(lua_State* state) {
  text_argument(state, 1);
  text_argument(state, 2);
  lua_settop(state, 2);
  lua_pushinteger(state, 0);
  lua_pushcclosure(state, next_match, 3);
  return 1;
}

void add_text(luaL_Buffer& result, std::string_view text) {
  luaL_addlstring(&result, text.data(), text.size());
}

void add_template(lua_State* state, const Matcher& matcher, luaL_Buffer& result) {
  std::string_view rest = text_at(state, 3);
  for (size_t at = rest.find('%'); at != std::string::npos; at = rest.find('%')) {
    add_text(result, rest.substr(0, at));
    if (at + 1 == rest.size()) luaL_error(state, "a replacement ends with '%%'");
    const char letter = rest[at + 1];
    if (letter >= '1' && letter <= '9') {
      matcher.push_capture(letter - '1');
      luaL_addvalue(&result);
    } else {
      add_text(result, letter == '0' ? matcher.whole() : rest.substr(at + 1, 1));
    }
    rest.remove_prefix(at + 2);
  }
  add_text(result, rest);
}

void add_replacement(lua_State* state, const Matcher& matcher, luaL_Buffer& result) {
  if (lua_isstring(state, 3) != 0) return add_template(state, matcher, result);
  if (lua_istable(state, 3)) {
    matcher.push_capture(0);
    lua_gettable(state, 3);
  } else {
    lua_pushvalue(state, 3);
    lua_call(state, matcher.push_captures(1), 1);
  }
  if (lua_toboolean(state, -1) == 0) {
    lua_pop(state, 1);
    return add_text(result, matcher.whole());
  }
  if (lua_isstring(state, -1) == 0) {
    luaL_error(state, "invalid replacement value (a %s)", luaL_typename(state, -1));
  }
  luaL_addvalue(&result);
}

// A callback may call gsub again, and LuaJIT does not watch the C stack.
class Nesting {
 public:
  explicit Nesting(lua_State* state) {
    if (depth() == kMaxDepth) luaL_error(state, "calls of gsub are nested too deeply");
    ++depth();
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth(); }

 private:
  static constexpr int kMaxDepth = 32;
  static int& depth() {
    thread_local int calls = 0;
    return calls;
  }
};

int gsub(lua_State* state) {
  const Nesting nesting(state);
  Matcher matcher(state, 1, 2, true);
  luaL_argcheck(state, lua_isstring(state, 3) || lua_istable(state, 3) || lua_isfunction(state, 3),
                3, "string/function/table expected");
  const std::string_view subject = matcher.subject();
  lua_Integer most = luaL_optinteger(state, 4, std::ssize(subject) + 1);
  if (matcher.pattern().is_anchored()) most = std::min<lua_Integer>(most, 1);

  luaL_Buffer result;
  luaL_buffinit(state, &result);
  size_t copied = 0;
  lua_Integer count = 0;
  for (size_t from = 0; count < most && matcher.find(from); from = matcher.next()) {
    if (++count % kMatchesPerCheck == 0) Budget::enforce(state);
    add_text(result, subject.substr(copied, matcher.begin() - copied));
    add_replacement(state, matcher, result);
    copied = matcher.end();
  }
  add_text(result, subject.substr(copied));
  luaL_pushresult(&result);
  lua_pushinteger(state, count);
  return 2;
}

}  // namespace

void bound_string_library(lua_State* state) {
  constexpr auto kFunctions = std::to_array<luaL_Reg>(
      {{"find", find}, {"match", match}, {"gmatch", gmatch}, {"gsub", gsub}, {nullptr, nullptr}});
  lua_getglobal(state, "string");
  luaL_setfuncs(state, kFunctions.data(), 0);
  lua_pop(state, 1);
}

}  // namespace millrace::components::lua
