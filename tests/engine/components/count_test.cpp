#include <map>
#include <random>

#include "alloc/arena.h"
#include "engine/components/files/json_text.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

/// What it has emitted since the last call, as JSON.
Texts take_rows(BoltTask& task) {
  Texts rows;
  for (const Emitted& tuple : std::exchange(task.out.emitted, {})) {
    append_json(Value::list(tuple.values()), rows.emplace_back());
  }
  return rows;
}

TEST(Count, FinalEmitsOnlyAtTheEndOfInput) {
  for (const Ending ending : {Ending::end_of_input, Ending::stopped}) {
    BoltTask task("count", "by: [word]", {{"word"}});
    for (const char* word : {"b", "a", "b"}) task.execute({word}, 1);
    EXPECT_EQ(task.bolt->flush(task.out), Progress::done);
    EXPECT_THAT(task.out.emitted, IsEmpty());
    EXPECT_EQ(task.out.acked.size(), 3);
    task.finish(ending);
    const Texts totals{R"(["b",2])", R"(["a",1])"};
    EXPECT_EQ(take_rows(task), ending == Ending::stopped ? Texts{} : totals);
  }
}

TEST(Count, EachAnchorsItsRunningTotal) {
  BoltTask task("count", "by: [word], emit: each", {{"word"}});
  task.execute({"a"}, 1);
  task.execute({"a"}, 2);
  task.finish();
  EXPECT_THAT(task.out.emitted.back().roots, ElementsAre(2));
  EXPECT_THAT(take_rows(task), ElementsAre(R"(["a",1])", R"(["a",2])"));
}

TEST(Count, TickEmitsWhatChangedAndTheRestAtAStop) {
  BoltTask task("count", "by: [word], emit: tick, every: 2s", {{"word"}});
  const auto rows_after = [&](Duration time) {
    task.context.advance(time);
    EXPECT_EQ(task.bolt->flush(task.out), Progress::done);
    return take_rows(task);
  };
  for (const char* word : {"a", "b", "a"}) task.execute({word});
  EXPECT_THAT(rows_after(1s), IsEmpty());
  EXPECT_THAT(rows_after(1s), ElementsAre(R"(["a",2])", R"(["b",1])"));
  EXPECT_THAT(rows_after(2s), IsEmpty());
  task.execute({"b"});
  EXPECT_THAT(rows_after(2s), ElementsAre(R"(["b",2])"));
  task.execute({"a"});
  task.finish(Ending::stopped);
  EXPECT_THAT(take_rows(task), ElementsAre(R"(["a",3])"));
}

TEST(Count, ALargeFlushStopsAtCongestionAndResumes) {
  BoltTask task("count", "by: [n], emit: tick", {{"n"}});
  for (int n = 0; n < 10'000; ++n) task.execute({n});
  task.context.advance(1s);
  task.out.capacity = 3;
  EXPECT_EQ(task.bolt->flush(task.out), Progress::more);
  EXPECT_EQ(task.out.emitted.size(), 3);
  task.out.capacity = SIZE_MAX;
  task.finish();
  ASSERT_EQ(task.out.emitted.size(), 10'000);
  for (int n = 0; n < 10'000; ++n) ASSERT_EQ(task.out.emitted[n].values().front(), Value(n));
}

TEST(Count, EqualValuesOfAnyTypeAreOneKey) {
  BoltTask task("count", "by: [key]", {{"key"}});
  task.execute({int8_t{1}});
  task.execute({int64_t{1}});
  task.execute({Value::set({1, 2})});
  task.execute({Value::set({2, 1})});
  task.execute({nullptr});
  task.execute({std::string_view("\0", 1)});  // The bytes of an encoded null.
  task.finish();
  EXPECT_THAT(take_rows(task), ElementsAre("[1,2]", "[[1,2],2]", "[null,1]", R"(["\u0000",1])"));
}

TEST(Count, SeveralFieldsFromInputsOfDifferentShapes) {
  BoltTask task("count", "by: [a, b]", {{"a", "b"}, {"b", "other", "a"}});
  task.execute({"x", "yz"});
  task.execute({"yz", 0, "x"}, {}, 1);
  task.execute({"xy", "z"});
  task.finish();
  EXPECT_THAT(take_rows(task), ElementsAre(R"(["x","yz",2])", R"(["xy","z",1])"));
}

TEST(Count, MatchesAMapForSimilarKeysOfEveryLength) {
  std::mt19937 random(1);
  BoltTask task("count", "by: [word]", {{"word"}});
  std::map<std::string, int64_t> expected;
  for (int i = 0; i < 100'000; ++i) {
    std::string word(random() % 40, '\0');
    for (int changes = 0; changes < 2 && !word.empty(); ++changes) {
      word[random() % word.size()] = "\0a\xFF"[random() % 3];
    }
    ++expected[word];
    task.execute({word});
  }
  task.finish();
  ASSERT_EQ(task.out.emitted.size(), expected.size());
  for (const Emitted& total : task.out.emitted) {
    ASSERT_EQ(total.values().back().as_int(), expected.at(total.text()));
  }
}

TEST(Count, AKnownKeyAllocatesNothing) {
  BoltTask task("count", "by: [word]", {{"word"}});
  const FakeTuple word(task.context.streams[0], {"a word that is longer than most"});
  const FakeTuple number(task.context.streams[0], {7});
  const auto bytes_for_both = [&] {
    const uint64_t before = bytes_allocated_by_this_thread();
    task.bolt->execute(word, task.out);
    task.bolt->execute(number, task.out);
    return bytes_allocated_by_this_thread() - before;
  };
  bytes_for_both();
  EXPECT_EQ(bytes_for_both(), 0);
}

TEST(Count, RefusesOptionsThatCannotWork) {
  EXPECT_THAT(problems("count", "by: [count]", {{"count"}}),
              ::testing::Contains(HasSubstr("t.yaml:2: `by` has 'count'")));
  EXPECT_THAT(problems("count", "by: [a], every: 1s", {{"a"}}),
              ElementsAre(HasSubstr("write `emit: tick`")));
}

}  // namespace
}  // namespace millrace::components::test
