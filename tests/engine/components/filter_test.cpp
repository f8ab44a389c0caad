#include "tests/engine/components/record_support.h"

namespace millrace::components::test {
namespace {

const Inputs kTrades{{"symbol", "size", "unit price"}};

Texts problems_of(const std::string& where, const std::string& more = "") {
  return problems("filter", "where: " + yaml(where) + more, kTrades);
}

TEST(Filter, PassesMatchingTuplesUnchangedAndAcksAll) {
  BoltTask task("filter", "where: size >= 100", kTrades);
  task.execute({"A", int16_t{100}, 2.0F}, 1);
  task.execute({"B", 99, 2.0}, 2);
  ASSERT_EQ(task.out.emitted.size(), 1);
  EXPECT_EQ(task.out.emitted[0].payload, FakeTuple::encode({"A", int16_t{100}, 2.0F}));
  EXPECT_THAT(task.out.emitted[0].roots, ElementsAre(1));
  EXPECT_THAT(task.out.acked, ElementsAre(1, 2));
  EXPECT_THAT(first_output("filter", Options(), {"a", "b"}).carried, ElementsAre("a", "b"));
}

TEST(Filter, StaysRightOnceCompiled) {
  BoltTask task("filter", "where: size % 3 == 0 and symbol ~= 'B'", kTrades);
  for (int i = 0; i < 3000; ++i) task.execute({i % 2 == 0 ? "A" : "B", i, 1});
  task.execute({"A", nullptr, 1});
  EXPECT_EQ(rows(task).size(), 500);
  EXPECT_EQ(bad_rows(task).size(), 1);
}

TEST(Filter, ReachesAFieldOfAnyName) {
  BoltTask task("filter", "where: " + yaml("field('unit price') > 2 or field(\"end\")"),
                {{"unit price", "end"}});
  task.execute({3, false});
  task.execute({1, false});
  task.execute({1, true});
  EXPECT_THAT(rows(task), ElementsAre("[3,false]", "[1,true]"));
}

TEST(Filter, AFieldHidesABuiltIn) {
  BoltTask task("filter", "where: type == _G.type(table)", {{"type", "table"}});
  task.execute({"number", 1});
  task.execute({"string", 2});
  EXPECT_THAT(rows(task), ElementsAre(R"(["number",1])"));
}

TEST(Filter, ValuesAreNeverCode) {
  BoltTask task("filter", "where: symbol == 'A'", kTrades);
  task.execute({"' or true or '", 1, 1});
  EXPECT_THAT(task.out.emitted, IsEmpty());
}

TEST(Filter, ConvertsOnlyTheFieldsThatItUses) {
  BoltTask task("filter", "where: size > 0", kTrades);
  task.execute({Value::set({nullptr}), 1, 1});  // No Lua table can hold that set.
  EXPECT_THAT(rows(task), ElementsAre("[[null],1,1]"));
}

TEST(Filter, AScriptErrorIsABadRecord) {
  BoltTask task("filter", "where: size >= 100", kTrades);
  task.execute({"A", nullptr, 2}, 7);
  EXPECT_THAT(bad_rows(task), ElementsAre(R"(["where:1: attempt to compare number with nil",)"
                                          R"({"symbol":"A","size":null,"unit price":2}])"));
  EXPECT_THAT(task.out.emitted.at(0).roots, ElementsAre(7));
  EXPECT_THAT(task.out.acked, ElementsAre(7));
  EXPECT_THAT(task.out.errors, only_problem("attempt to compare"));
  const MetricPoints points = task.context.metrics().collect();
  EXPECT_EQ(points.at(0).name, "bad_records");
  EXPECT_EQ(points.at(0).value, 1);
}

TEST(Filter, ABadRecordTooDeepForAMapIsStillAcked) {
  std::vector<Value> levels(kMaxNesting + 1);
  for (size_t i = 1; i < levels.size(); ++i) {
    levels[i] = Value::list(std::span<const Value>(&levels[i - 1], 1));
  }
  BoltTask task("filter", "where: size > 0", kTrades);
  task.execute({levels.back(), nullptr, 1}, 1);
  EXPECT_THAT(bad_rows(task), only_problem(",null]"));
  EXPECT_THAT(task.out.acked, ElementsAre(1));
}

TEST(Filter, AResultThatIsNoBooleanIsAMistake) {
  BoltTask task("filter", "where: size", kTrades);
  task.execute({"A", 0, 1});
  task.execute({"A", nullptr, 1});
  EXPECT_THAT(rows(task), IsEmpty());
  EXPECT_THAT(bad_rows(task), ElementsAre(HasSubstr("type number, not true or false"),
                                          HasSubstr("type nil, not true or false")));
}

TEST(Filter, InitKeepsStateAndFunctions) {
  BoltTask task("filter",
                "where: is_new(symbol), init: " +
                    yaml("seen = {} function is_new(k) local was = seen[k] seen[k] = true "
                         "return not was end"),
                kTrades);
  for (const char* symbol : {"A", "B", "A"}) task.execute({symbol, 1, 1});
  EXPECT_THAT(task.out.texts(), ElementsAre("A", "B"));
}

TEST(Filter, AnErrorInInitEndsTheRunButNotTheCheck) {
  const std::string options = "where: 'true', init: error('no')";
  EXPECT_THAT(problems("filter", options, kTrades), IsEmpty());
  EXPECT_THAT(fatal_error([&] { BoltTask("filter", options, kTrades); }),
              HasSubstr("t.yaml:2: 'task' could not start: init:1: no"));
}

TEST(FilterCheck, ExplainsMistakes) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"sise > 1", "t.yaml:2: in `where`: unknown name 'sise'; did you mean 'size'?"},
      {"unit_price > 1", "did you mean field(\"unit price\")?"},
      {"field('unit prise') > 1", "did you mean 'unit price'?"},
      {"field(symbol) > 1", "write the name in quotes"},
      {"symbol == AAPL", "put text in quotes"},
      {"size > math.hug", "did you mean 'math.huge'?"},
      {"size != 1", "write `~=`"},
      {"size > 1 && size < 5", "write `and`"},
      {"size > 1 || size < 5", "write `or`"},
      {"size = 1", "write `==`"},
      {"size == null", "write `nil`"},
      {"size >", "write one Lua expression"},
      {"size > 1, true", "write one Lua expression"},
      {"true) or (false", "write one Lua expression"},
      {"(function() total = 1 end)()", "assignment to 'total'"},
      {"size == 9007199254740993", "would round"},
      {"size == 5LL", "write int(\"5\")"},
      {"emit(1)", "only the `script`"},
      {std::string(300'000, '('), "over 256 KiB"},
      {std::string(1000, '('), "too many syntax levels"}};
  for (const auto& [code, advice] : cases) {
    EXPECT_THAT(problems_of(code), only_problem(advice)) << code.substr(0, 40);
  }
}

TEST(FilterCheck, IsNotMisledByStringsCommentsOrLocals) {
  EXPECT_THAT(problems_of("symbol == 'a != b' -- nothing && field('x')"), IsEmpty());
  EXPECT_THAT(problems_of("(function(math) return math.own end)({own = true})"), IsEmpty());
  EXPECT_THAT(problems_of("string.ok(symbol)", ", init: function string.ok() end"), IsEmpty());
}

TEST(FilterCheck, KnowsWhatInitShares) {
  EXPECT_THAT(problems_of("size > least", ", init: local least = 1"),
              only_problem("without `local`"));
  EXPECT_THAT(problems_of("f()", ", init: function f() return size end"),
              only_problem("`init` sees no fields"));
  EXPECT_THAT(problems_of("size > 1", ", init: size = 1"), only_problem("`init` sets it too"));
  EXPECT_THAT(problems_of("f()", ", init: function f("), only_problem("in `init`"));
}

// The quote would hide the loop from the time limit.
TEST(FilterCheck, SkipsNoFirstLineOfInit) {
  EXPECT_THAT(problems_of("true", R"(, init: "# don't\nwhile true do end")"),
              only_problem("write `--` to begin a comment"));
  EXPECT_THAT(problems_of("true", R"(, init: "\uFEFF#'\nwhile true do end")"),
              only_problem("in `init`"));
}

TEST(FilterCheck, RefusesInputsThatDiffer) {
  EXPECT_THAT(problems("filter", "where: a > 1", {{"a"}, {"a"}}), IsEmpty());
  EXPECT_THAT(problems("filter", "where: a > 1", {{"a"}, {"a", "b"}}),
              only_problem("the inputs have different fields"));
}

}  // namespace
}  // namespace millrace::components::test
