#include "tests/engine/components/record_support.h"

namespace millrace::components::test {
namespace {

const Inputs kTrades{{"symbol", "price", "size"}};

std::string script(std::string_view code, const std::string& fields = "out") {
  return "script: " + yaml(code) + ", fields: [" + fields + "]";
}

TEST(Map, SetReplacesInPlaceAndAddsAtTheEnd) {
  BoltTask task("map", "set: {total: price * size, price: price + 1}", kTrades);
  task.execute({"A", 2.5, 3}, 9);
  EXPECT_THAT(rows(task), ElementsAre(R"(["A",3.5,3,7.5])"));
  EXPECT_THAT(task.out.emitted.at(0).roots, ElementsAre(9));
  EXPECT_THAT(task.out.acked, ElementsAre(9));
}

TEST(Map, UntouchedAndRenamedFieldsKeepTheirExactType) {
  BoltTask task("map", "set: {cost: price, n: 'field(\"size\")'}, drop: [price]", kTrades);
  task.execute({as_bytes("A"), 2.0F, int8_t{3}});
  EXPECT_EQ(task.out.emitted.at(0).payload,
            FakeTuple::encode({as_bytes("A"), int8_t{3}, 2.0F, int8_t{3}}));
}

TEST(Map, KeepChoosesAndOrders) {
  BoltTask task("map", "keep: [size, twice, symbol], set: {twice: 2 * size, one: '1'}", kTrades);
  task.execute({"A", 2.5, 3});
  EXPECT_THAT(rows(task), ElementsAre(R"([3,6,"A",1])"));
}

TEST(Map, CarriesOnlyWhatItLeavesAlone) {
  Options options;
  options.set("set", Options::Pairs{{"b", "b + 1"}, {"d", "a"}});
  options.set("drop", Texts{"c"});
  const StreamSpec stream = first_output("map", options, {"a", "b", "c"});
  EXPECT_THAT(stream.fields, ElementsAre("a", "b", "d"));
  EXPECT_THAT(stream.carried, ElementsAre("a"));

  Options scripted;
  scripted.set("script", std::string("emit(a)"));
  scripted.set("fields", Texts{"a"});
  EXPECT_THAT(first_output("map", scripted, {"a"}).carried, IsEmpty());
}

TEST(Map, AScriptEmitsAnyNumberOfTimes) {
  BoltTask task("map", script("for i = 1, size do emit(symbol .. i, nil) end", "name, nothing"),
                kTrades);
  task.execute({"A", 1, 2}, 1);
  task.execute({"B", 1, 0}, 2);
  EXPECT_THAT(rows(task), ElementsAre(R"(["A1",null])", R"(["A2",null])"));
  for (const Emitted& tuple : task.out.emitted) EXPECT_THAT(tuple.roots, ElementsAre(1));
  EXPECT_THAT(task.out.acked, ElementsAre(1, 2));
}

TEST(Map, StateBelongsToOneTask) {
  const std::string options = script("total = total + size report()") +
                              ", init: " + yaml("total = 0 function report() emit(total) end");
  BoltTask first("map", options, kTrades);
  BoltTask second("map", options, kTrades);
  first.execute({"A", 1, 2});
  first.execute({"A", 1, 3});
  second.execute({"A", 1, 4});
  EXPECT_THAT(rows(first), ElementsAre("[2]", "[5]"));
  EXPECT_THAT(rows(second), ElementsAre("[4]"));
}

TEST(Map, AScriptThatFailsEmitsNothingButTheBadRecord) {
  BoltTask task("map", script("emit(1)\nif size == 0 then error('empty') end"), kTrades);
  task.execute({"A", 1, 0}, 1);
  task.execute({"A", 1, 1}, 2);
  EXPECT_THAT(rows(task), ElementsAre("[1]"));
  EXPECT_THAT(bad_rows(task), only_problem("script:2: empty"));
  EXPECT_THAT(task.out.acked, ElementsAre(1, 2));
}

TEST(Map, ExplainsBadEmits) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"emit(1, 2)", "one value for each of [out], and was given 2"},
      {"emit(print)", "cannot hold a function"},
      {"local t = {} t[1] = {t} emit(t)", "contains itself"},
      {"local t = {} for i = 1, 32 do t = {t} end emit(t)", "nested more than 32"},
      {"local t = {} for i = 1, 30 do t = {t, t} end emit(t)", "over 2000000 items"},
      {"emit(as_list{[1e15] = 1})", "over 2000000 items"},
      {"emit(as_list{a = 1})", "not a position"},
      {"emit(as_set{'a'})", "whose keys are its items"},
      {"emit({[{}] = 1})", "a key must be"},
      {"emit(('x'):rep(17 * 2^20))", "MiB"},
      {"error({})", "error() was given a table"},
      {"local function f() return 1 + f() end f()", "stack overflow"}};
  for (const auto& [code, cause] : cases) {
    BoltTask task("map", script(code) + ", time_limit: 1min", kTrades);
    task.execute({"A", 1, 1}, 1);
    EXPECT_THAT(task.out.errors, only_problem(cause)) << code;
    EXPECT_THAT(task.out.acked, ElementsAre(1));
  }
}

TEST(Map, NamesTheExpressionThatFailed) {
  BoltTask task("map", "set: {a: '1', b: size and print or size + 1}", kTrades);
  task.execute({"A", 1, nullptr});
  task.execute({"A", 1, 1});
  EXPECT_THAT(task.out.errors, ElementsAre(HasSubstr("set.b:1: attempt to perform arithmetic"),
                                           HasSubstr("set.b: a field cannot hold a function")));
}

TEST(MapCheck, RefusesOptionsThatDoNotGoTogether) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "does nothing"},
      {"script: emit(1)", "needs `fields`"},
      {"script: emit(1), fields: [a], keep: [size]", "`keep` cannot go with `script`"},
      {"set: {a: '1'}, fields: [a]", "no effect without `script`"},
      {"keep: [size], drop: [price]", "cannot go with `keep`"},
      {"keep: [sise]", "did you mean 'size'?"},
      {"drop: [symbol, price, size]", "no field is left"},
      {"set: {size: '1'}, drop: [size]", "both set and dropped"},
      {"keep: [size], init: x = 1", "`init` has no effect"},
      {"set: {a: '1', b: a + 1}", "in `set.b`: unknown name 'a'"},
      {"set: {a: '1'}, allow: [file]", "did you mean 'files'?"}};
  for (const auto& [options, advice] : cases) {
    EXPECT_THAT(problems("map", options, kTrades), ::testing::Contains(HasSubstr(advice)))
        << options;
  }
}

TEST(MapCheck, GivesTheLineWithinABlock) {
  topo::Catalog catalog = topo::test::catalog();
  for (const ComponentType& type : built_in_components()) {
    if (type.spec.type == "map") catalog.push_back(std::make_shared<ComponentSpec>(type.spec));
  }
  const std::string text = topo::test::with_bolts(R"(  it:
    type: map
    from: in
    fields: [a]
    init: |
      x = 1
      if x != 2 then x = 3 end
    script: |
      -- Line 12.
      emit(line)
      emit(5LL)
)");
  Diagnostics found;
  EXPECT_FALSE(topo::read_yaml(text, "t", {}, catalog, found));
  EXPECT_THAT(topo::test::messages(found),
              ElementsAre(HasSubstr("t:10: in `init`"), HasSubstr("t:14: in `script`")));
}

}  // namespace
}  // namespace millrace::components::test
