#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <random>

#include "tests/engine/components/record_support.h"

namespace millrace::components::test {
namespace {

constexpr int64_t kWide = 1'700'000'000'999'999'999;

/// The type and JSON of an expression over `x`, or else its error.
std::string evaluate(const std::string& expression, Value x = kWide) {
  BoltTask task("map", "set: {x: " + yaml("(" + expression + ")") + "}", {{"x"}});
  task.execute({x});
  if (!task.out.errors.empty()) return task.out.errors.front();
  const Value result = task.out.emitted.at(0).values().at(0);
  std::string text = fmt::format("{} ", name_of(result.type()));
  append_plain_text(result, text);
  return text;
}

using Cases = std::vector<std::pair<std::string, std::string>>;

void expect_results(const Cases& cases) {
  for (const auto& [code, result] : cases) EXPECT_EQ(evaluate(code), result) << code;
}

TEST(LuaValues, WholeNumbersBecomeIntegersUnlessFloatSaysOtherwise) {
  expect_results({{"6 / 2", "int64 3"},
                  {"7 / 2", "double 3.5"},
                  {"2^53 - 1", "int64 9007199254740991"},
                  {"2^53", "double 9007199254740992"},
                  {"float(3)", "double 3"},
                  {"float(3) * 2 + 1", "double 7"},
                  {"float(4) == 4 and float(4) < 5 and type(float(4))", "string number"},
                  {"math.sqrt(float(16))", "int64 4"},
                  {"math.max(1, float(2), -3)", "double 2"},
                  {"math.min(4, 2, 3)", "int64 2"},
                  {"int(-2.7)", "int64 -2"},
                  {"int('42')", "int64 42"},
                  {"int(nil) == nil and float(nil) == nil", "bool true"},
                  {"tostring(123456789012345)", "string 123456789012345"},
                  {"('%s %d%%'):format(123456789012345, float(5))", "string 123456789012345 5%"}});
}

TEST(LuaValues, WideIntegersAreExact) {
  expect_results(
      {{"x + 2", "int64 1700000001000000001"},
       {"-x", "int64 -1700000000999999999"},
       {"x % 1000", "int64 999"},
       {"-x % 1000", "int64 1"},
       {"math.floor(x / 1e9)", "int64 1700000000"},
       {"idiv(x, 10)", "int64 170000000099999999"},
       {"imul(1700000000123, 1000001)", "int64 1700001700123000123"},
       {"x == int('1700000000999999999') and x ~= x - 1 and x ~= nil", "bool true"},
       {"x > 0 and x < 1.700000001e18 and x > 0.5", "bool true"},
       {"({[x] = 'same'})[x + 1 - 1]", "string same"},
       {"'#' .. x", "string #1700000000999999999"},
       {"tonumber(tostring(x))", "int64 1700000000999999999"},
       {"math.max(math.abs(-x), math.floor(x) - 1)", "int64 1700000000999999999"},
       {"('%d|%021d'):format(x, -x)", "string 1700000000999999999|-01700000000999999999"},
       {"float(x) / 1e9", "double 1700000001"}});
}

TEST(LuaValues, WhatWouldRoundIsAnError) {
  for (const char* code :
       {"x * 10", "x * 0.5", "x / 10", "x ^ 2", "x % 0", "math.sqrt(x)", "int(2^60)", "int(0/0)",
        "tonumber('99999999999999999999')", "tonumber('ffffffffffffffff', 16)", "('%f'):format(x)",
        "x.wide", "x()", "x < 'a'", "bit.band(x, 1)"}) {
    EXPECT_THAT(evaluate(code), HasSubstr("bad record: set.x")) << code;
  }
}

TEST(LuaValues, CompiledCodeGivesTheSameResults) {
  const std::string code = yaml(
      "('%s %d %s'):format(math.max(n, 7, float(9)), idiv(x, n), tostring(x + n)) .. "
      "math.floor(float(n) / 2) .. math.log(float(8), 2) .. select(2, pcall(math.abs, -n)) .. "
      "tostring(x % n < 5 and x ~= n)");
  BoltTask task("map", "keep: [s], set: {s: " + code + "}", {{"x", "n"}});
  for (int64_t n = 10; n < 20'000; ++n) {
    task.execute({kWide, n});
    ASSERT_EQ(task.out.emitted.back().text(),
              fmt::format("{} {} {}{}3{}{}", n, kWide / n, kWide + n, n / 2, n, kWide % n < 5));
  }
}

TEST(LuaValues, ATablesKeysDecideItsType) {
  expect_results({{"{}", "list []"},
                  {"{1, 'a', {true}}", R"(list [1,"a",[true]])"},
                  {"{b = 1, a = 2, [3] = 4}", R"(map {"3":4,"a":2,"b":1})"},
                  {"{1, nil, 3}", R"(map {"1":1,"3":3})"},
                  {"as_list{1, nil, 3}", "list [1,null,3]"},
                  {"as_map{}", "map {}"},
                  {"as_set{b = true, a = true, c = false}", R"(set ["a","b"])"},
                  {"as_bytes('hi')", "bytes hi"}});
  EXPECT_EQ(evaluate("x.k[2]", Value::map({"k", Value::list({1, 2})})), "int64 2");
  EXPECT_EQ(evaluate("x.k", Value::set({"k"})), "bool true");
  EXPECT_THAT(evaluate("#x", Value::map({NAN, 1})), HasSubstr("null or NaN as a key"));
  EXPECT_EQ(evaluate("x ~= x", std::bit_cast<double>(~uint64_t{0})), "bool true");
}

/// Makes values that Lua can tell apart: no whole doubles, no bytes, no null that a table forgets.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  int64_t integer() { return static_cast<int64_t>(random_()) >> (random_() % 64); }

  Value value(int depth = 0) {
    switch (random_() % (depth < 4 ? 7 : 4)) {
      case 0:
        return random_() % 2 == 0;
      case 1:
        return integer();
      case 2:
        return static_cast<int32_t>(random_()) + 0.25;
      case 3:
        return text();
      case 4:
        return Value::list(items([&](size_t i, size_t size) {
          return i + 1 < size && random_() % 4 == 0 ? Value() : value(depth + 1);
        }));
      case 5:
        return Value::set(items([&](size_t i, size_t /*size*/) { return key(i); }));
      default:
        return Value::map(items(
            [&](size_t i, size_t /*size*/) { return i % 2 == 0 ? key(i) : value(depth + 1); }));
    }
  }

 private:
  std::string& text() {
    std::string& made = texts_.emplace_back(random_() % 20, '\0');
    for (char& letter : made) letter = static_cast<char>(random_());
    return made;
  }

  Value key(size_t distinct) {
    if (random_() % 2 == 0) return (integer() & ~int64_t{7}) | static_cast<int64_t>(distinct);
    return text() += static_cast<char>(distinct);
  }

  Values items(const std::function<Value(size_t, size_t)>& make) {
    std::vector<Value>& made = lists_.emplace_back(2 * (random_() % 4));
    for (size_t i = 0; i < made.size(); ++i) made[i] = make(i, made.size());
    return made;
  }

  std::mt19937_64 random_;
  std::deque<std::string> texts_;
  std::deque<std::vector<Value>> lists_;
};

TEST(LuaValuesProperty, ValuesComeBackEqual) {
  BoltTask task("map", "script: emit(x), fields: [x], memory_limit: 1MiB", {{"x"}});
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    Generator generator(seed);
    const Value sent = generator.value();
    task.execute({sent});
    ASSERT_THAT(task.out.errors, IsEmpty()) << "seed " << seed;
    const Value received = task.out.emitted.back().values().at(0);
    ASSERT_TRUE(received == sent && received.type() == sent.type()) << "seed " << seed;
  }
}

TEST(LuaValuesProperty, WideArithmeticIsExactOrRefused) {
  BoltTask task("map", "set: {a: a + b, b: a - b, q: 'idiv(a, b)', r: a % b, less: a < b}",
                {{"a", "b"}});
  Generator generator(1);
  for (int round = 0; round < 5000; ++round) {
    const int64_t a = generator.integer() ^ (int64_t{1} << 60);
    const int64_t b = generator.integer();
    if (a > -(int64_t{1} << 53) && a < int64_t{1} << 53) continue;
    task.execute({a, b});
    const Emitted& tuple = task.out.emitted.back();
    int64_t sum = 0;
    int64_t difference = 0;
    const bool fits =
        b != 0 && !__builtin_add_overflow(a, b, &sum) && !__builtin_sub_overflow(a, b, &difference);
    ASSERT_EQ(tuple.message.route.stream == StreamId{}, fits) << a << " and " << b;
    if (!fits) continue;
    const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
    ASSERT_EQ(tuple.payload, FakeTuple::encode({sum, difference, a / b - (rounds_up ? 1 : 0),
                                                a % b + (rounds_up ? b : 0), a < b}))
        << a << " and " << b;
  }
}

}  // namespace
}  // namespace millrace::components::test
