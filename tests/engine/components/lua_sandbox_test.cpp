#include <fmt/core.h>

#include <random>

#include "tests/engine/components/lua_models.h"
#include "tests/engine/components/record_support.h"

namespace millrace::components::test {
namespace {

const Inputs kInput{{"x"}};

std::string script(std::string_view code, std::string_view more = "") {
  return fmt::format("script: {}, fields: [out], {}", yaml(code), more);
}

Texts results(std::string_view code, std::string_view more = "", Value x = 1) {
  BoltTask task("map", script(code, more), kInput);
  task.execute({x});
  return task.out.errors.empty() ? rows(task) : task.out.errors;
}

std::string failure(std::string_view code, std::string_view limit) {
  BoltTask task("map", script(code, limit), kInput);
  const std::string error = fatal_error([&] { task.execute({1}, 1); });
  EXPECT_THAT(task.out.acked, IsEmpty());
  EXPECT_THAT(task.out.emitted, IsEmpty());
  return error;
}

TEST(LuaSandbox, HasOnlyTheDocumentedGlobals) {
  EXPECT_THAT(results(R"(
      local function keys(t)
        local all = {}
        for name in pairs(t) do table.insert(all, name) end
        table.sort(all)
        return table.concat(all, " ")
      end
      emit(keys(_G)) emit(keys(os)) emit(keys(table)) emit(("").dump))"),
              ElementsAre("[\"_G as_bytes as_list as_map as_set assert bit emit error float idiv "
                          "imul int ipairs math next os pairs pcall print select string table "
                          "tonumber tostring type unpack xpcall\"]",
                          R"(["clock date difftime time"])",
                          R"(["concat insert remove sort unpack"])", "[null]"));
}

TEST(LuaSandbox, CheckSaysWhatToAllow) {
  const auto advice = [](const char* code, const char* more = "") {
    return problems("map", script(code, more), kInput);
  };
  EXPECT_THAT(advice("io.open(x)"), only_problem("allow: [files]"));
  EXPECT_THAT(advice("os.getenv('A')"), only_problem("allow: [process]"));
  EXPECT_THAT(advice("io.popen(x)", "allow: [files]"), only_problem("allow: [process]"));
  EXPECT_THAT(advice("io.open(x)", "allow: [process]"), only_problem("allow: [files]"));
  EXPECT_THAT(advice("require('ffi')", "allow: [files, process]"), only_problem("cannot use it"));
  EXPECT_THAT(advice("\x1bLJ\x02"), only_problem("char(27)"));  // Bytecode is never loaded.
}

TEST(LuaSandbox, FilesAndProcessesNeedPermission) {
  const Scratch scratch;
  const std::string path = scratch.write("note", "kept");
  const char* const read = "emit(_G.io.open(x):read('*a'))";
  const char* const run = "local pipe = _G.io.popen('echo ran') emit(pipe:read()) pipe:close()";
  EXPECT_THAT(results(read, "", path), only_problem("bad record"));
  EXPECT_THAT(results("os['remove'](x)", "allow: [process]", path), only_problem("bad record"));
  EXPECT_THAT(results(read, "allow: [files]", path), ElementsAre(R"(["kept"])"));
  EXPECT_THAT(results(run, "allow: [files]"), only_problem("bad record"));
  EXPECT_THAT(results(run, "allow: [process]"), ElementsAre(R"(["ran"])"));
}

TEST(LuaSandbox, PrintGoesToStandardError) {
  ::testing::internal::CaptureStderr();
  results("print('x is', x, nil)");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "info: task: x is\t1\tnil\n");
}

TEST(LuaSandbox, ReplacedFunctionsBehaveAsLuasOwn) {
  EXPECT_THAT(results(R"(
      local t = {3, 1}
      table.insert(t, 2) table.insert(t, 1, 9) table.sort(t, function(a, b) return a > b end)
      emit({table.remove(t, 1), table.remove(t), t})
      emit({pcall(error, "a")})
      emit({xpcall(error, function(problem) return problem .. "!" end, "b")})
      emit({xpcall(math.max, print, 1, 2)})
      emit({("a b"):gsub("%a", {a = "x"})})
      emit((("a b"):gsub("%a", string.upper, 1))))"),
              ElementsAre("[[9,1,[3,2]]]", R"([[false,"a"]])", R"([[false,"b!"]])", "[[true,2]]",
                          R"([["x b",2]])", R"(["A b"])"));
}

TEST(LuaSandbox, DeepCallbacksAreBadRecords) {
  EXPECT_THAT(results("local function f() return (('a'):gsub('a', f)) end f()"),
              only_problem("nested too deeply"));
  EXPECT_THAT(results("local function f() table.sort({1, 2}, f) end f()"),
              only_problem("nested too deeply"));
}

TEST(LuaLimits, ARunawayEndsTheRun) {
  for (const char* code :
       {"emit(1) while true do end", "::again:: goto again", "repeat until false",
        "for i = 1, 1e300 do x = x + math.floor(i) end", "local function f() return f() end f()",
        "while true do pcall(function() while true do end end) end",
        "local function spin() while true do end end while true do xpcall(spin, spin) end",
        "('a'):rep(60):find(('a*'):rep(30) .. 'b')",
        "pcall(string.match, ('a'):rep(1e6), '.-.-b') emit(1)", "('('):rep(1e6):gsub('%b()', '')",
        "for _ in ('a'):rep(1e6):gmatch('a*b') do end",
        "table.sort({1, 2}, function() while true do end end)"}) {
    EXPECT_THAT(failure(code, "time_limit: 10ms"),
                HasSubstr("t.yaml:2: `script` of 'task' went past its `time_limit`"))
        << code;
  }
}

TEST(LuaLimits, BoundInitAndTheFunctionsThatItDefines) {
  EXPECT_THAT(fatal_error([] { results("emit(1)", "init: while true do end, time_limit: 1ms"); }),
              HasSubstr("`init` of 'task' went past its `time_limit`"));

  BoltTask task(
      "filter",
      "where: down(x), time_limit: 50ms, init: function down(n) if n == 0 then return true end "
      "return down(n - 1) end",
      kInput);
  for (int i = 0; i < 2000; ++i) task.execute({100});  // Enough to have it compiled.
  EXPECT_THAT(fatal_error([&] { task.execute({-1}); }), HasSubstr("`where` of 'task' went past"));
}

TEST(LuaLimits, TimeOffTheCpuDoesNotCount) {
  EXPECT_THAT(results("for i = 1, 3 do os.execute('sleep 0.06') for j = 1, 1000 do end end emit(1)",
                      "time_limit: 50ms, allow: [process]"),
              ElementsAre("[1]"));
}

TEST(LuaLimits, EachTupleHasItsOwnTime) {
  BoltTask task(
      "map",
      script("local from = os.clock() while os.clock() < from + 0.01 do end", "time_limit: 50ms"),
      kInput);
  for (uint64_t root = 1; root <= 10; ++root) task.execute({1}, root);
  EXPECT_EQ(task.out.acked.size(), 10);
}

TEST(LuaLimits, TooMuchMemoryEndsTheRun) {
  for (const char* code :
       {"emit(('x'):rep(1e9))", "emit(('xxxx'):rep(1e9))", "pcall(string.rep, 'x', 1e9) emit(1)",
        "local s = 'x' while true do s = s .. s end", "local t while true do t = {t} end",
        "local s = ('x'):rep(1000) while true do emit(s) end",
        "local s = ('x'):rep(1e4) s:gsub('.', s)"}) {
    EXPECT_THAT(failure(code, "memory_limit: 2MiB, time_limit: 1min"),
                HasSubstr("`script` of 'task' went past its `memory_limit`"))
        << code;
  }
}

TEST(LuaLimits, CompiledCodeIsBoundedInMemoryToo) {
  BoltTask task("filter", "where: \"#('x'):rep(x) > 0\", memory_limit: 2MiB", kInput);
  for (int i = 0; i < 2000; ++i) task.execute({10});
  EXPECT_THAT(fatal_error([&] { task.execute({100'000'000}); }), HasSubstr("`memory_limit`"));
}

TEST(LuaLimits, StateThatKeepsGrowingIsCaught) {
  BoltTask task("map",
                script("seen[x] = ('x'):rep(1000) .. x", "init: 'seen = {}', memory_limit: 1MiB"),
                kInput);
  const auto feed = [&] {
    for (int i = 0; i < 2000; ++i) task.execute({i});
  };
  EXPECT_THAT(fatal_error(feed), HasSubstr("`memory_limit`"));
}

TEST(LuaLimits, GarbageDoesNotCount) {
  EXPECT_THAT(results("local kept = {} for i = 1, 1500 do kept[i] = ('x'):rep(1000) .. i end "
                      "for i = 1, 30000 do local _ = ('y'):rep(1000) .. i end emit(#kept)",
                      "memory_limit: 2MiB, time_limit: 1min"),
              ElementsAre("[1500]"));
}

std::string random_text(std::mt19937& random, std::span<const char* const> parts, size_t most) {
  std::string text;
  for (size_t left = random() % (most + 1); left > 0; --left)
    text += parts[random() % parts.size()];
  return text;
}

TEST(LuaProperty, PatternsMatchAsLuaJitsDo) {
  constexpr std::array kPattern{"a",  "b",  ".",  "%a", "%d", "%S",    "%.",     "[ab]",   "[^a]",
                                "*",  "+",  "-",  "?",  "(",  ")",     "()",     "(a*)",   "(.)",
                                "^",  "$",  "%1", "[",  "]",  "[a-c]", "%b()",   "%f[%a]", "%f[%z]",
                                "%z", "%W", "%",  " ",  "1",  "[]-]",  "[%d-a]", "\xe9"};
  constexpr std::array kSubject{"a", "a", "b", "1", " ", "(", ")", ".", "-", "]", "^", "\xe9"};
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const std::string pattern = random_text(random, kPattern, 5);
    const std::string subject = random_text(random, kSubject, 8);
    ASSERT_EQ(pattern_disagreement(pattern, subject), "") << pattern << " on " << subject;
  }
}

TEST(LuaProperty, TheLexerSeesTheLoopsThatLuaJitSees) {
  constexpr std::array kParts{"while x do end ",
                              "x = 1 ",
                              "x = ",
                              "'",
                              "\"",
                              "\\",
                              "--",
                              "[[",
                              "]]",
                              "[=[",
                              "]=]",
                              "\n",
                              "\r",
                              "1e-",
                              "0x",
                              "#",
                              "\xef\xbb\xbf",
                              ".",
                              "\\z",
                              " "};
  std::mt19937 random(2);
  for (int round = 0; round < 20'000; ++round) {
    const std::string code = random_text(random, kParts, 7);
    ASSERT_TRUE(lexer_matches_model(code)) << in_quotes(code);
  }
}

}  // namespace
}  // namespace millrace::components::test
