#include <cstdlib>
#include <fstream>

#include "engine/components/built_in.h"
#include "tests/engine/components/state/scenarios.h"
#include "tests/engine/components/windows/rig.h"

namespace millrace::components::test {
namespace {

using Rows = std::vector<Emitted>;

void append(Rows& to, std::span<const Emitted> rows) {
  to.insert(to.end(), rows.begin(), rows.end());
}

Texts as_texts(const Scenario& scenario, const Rows& rows) {
  Texts texts;
  int64_t last_end = INT64_MIN;
  for (const Emitted& row : rows) {
    const auto stream = static_cast<size_t>(row.message.route.stream);
    texts.push_back(std::to_string(stream) + json_of(row.values()));
    if ((scenario.traits & Scenario::rising_ends) == 0 || stream != kResults) continue;
    const auto end = static_cast<int64_t>(row.values()[1].as_number());
    EXPECT_LE(std::exchange(last_end, end), end);
  }
  return (scenario.traits & Scenario::exact_order) != 0 ? texts : sorted(texts);
}

Rows uninterrupted(const Scenario& scenario, std::span<const Event> events) {
  Life life(scenario);
  life.play(events);
  life.finish();
  return life.out.emitted;
}

/// Crashes at random, and keeps only the output that a checkpoint covers, as a sink would.
class Crashing {
 public:
  Crashing(const Scenario& scenario, unsigned seed) : scenario_(scenario), random_(seed) {
    life_.emplace(scenario_);
  }

  Rows run(std::span<const Event> events) {
    do {
      while (next_ < events.size()) {
        const Event& event = events[next_++];
        life_->out.capacity =
            random_() % 2 == 0 ? SIZE_MAX : life_->out.emitted.size() + random_() % 3;
        life_->apply(event);
        // Only after a tick does the engine hold input back until the flush is done.
        if (random_() % 2 == 0) life_->bolt->flush(life_->out);
        if (random_() % 60 == 0 && crash()) continue;
        if (event.kind == Event::Kind::second) life_->flush();
        if (random_() % 8 == 0) checkpoint_some();
      }
      life_->finish();
    } while (random_() % 2 == 0 && crash());
    append(committed_, life_->out.emitted);
    return committed_;
  }

 private:
  struct Point {
    size_t next = 0;
    Duration elapsed{};
    size_t emitted = 0;
  };

  void checkpoint_some() {
    if (!life_->checkpoints.is_saving()) {
      life_->flush();
      life_->checkpoints.freeze(*life_->bolt, life_->out, /*rewrites=*/random_() % 4 == 0);
      frozen_ = {next_, life_->elapsed, life_->out.emitted.size()};
    } else if (!life_->checkpoints.save_some()) {
      saved_ = frozen_;
    }
  }

  bool crash() {
    append(committed_, std::span(life_->out.emitted).first(std::exchange(saved_.emitted, 0)));
    const Snapshot snapshot = life_->checkpoints.last();
    life_.emplace(scenario_, snapshot, saved_.elapsed);
    next_ = saved_.next;
    return true;
  }

  const Scenario& scenario_;
  std::mt19937 random_;
  std::optional<Life> life_;
  size_t next_ = 0;
  Point frozen_;
  Point saved_;
  Rows committed_;
};

size_t bytes_in(const Scenario& scenario, const Snapshot& snapshot) {
  return to_fixture(scenario, snapshot).size();
}

Event tuple(Values fields) { return {.payload = FakeTuple::encode(fields)}; }

class Restore : public ::testing::TestWithParam<size_t> {
 protected:
  const Scenario& scenario = scenarios()[GetParam()];
};

TEST_P(Restore, CrashesChangeNoOutput) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const std::vector<Event> events = make_events(seed, 1000);
    const Texts expected = as_texts(scenario, uninterrupted(scenario, events));
    ASSERT_GT(expected.size(), 5);
    ASSERT_EQ(as_texts(scenario, Crashing(scenario, seed).run(events)), expected)
        << "seed " << seed;
  }
}

TEST_P(Restore, AnIdleTaskStoresNothingNew) {
  Life life(scenario);
  life.play(make_events(1, 200));
  const std::vector<Event> seconds(10, {.kind = Event::Kind::second});
  life.play(seconds);
  const std::string before = to_fixture(scenario, life.take_checkpoint());
  life.play(seconds);
  EXPECT_EQ(to_fixture(scenario, life.take_checkpoint()), before);
}

TEST_P(Restore, FinalResultsAreNotRepeated) {
  Life first(scenario);
  first.play(make_events(1, 200));
  first.finish();
  Life second(scenario, first.take_checkpoint(), first.elapsed + 1h);
  second.play({{{.kind = Event::Kind::second}}});
  second.finish(Ending::stopped);
  EXPECT_EQ(second.out.emitted.size(), 0);
}

// With MILLRACE_WRITE_FIXTURES set, it writes those that are missing. Never change one.
TEST_P(Restore, ReadsVersionOneAndRefusesDamage) {
  const std::vector<Event> events = make_events(1, 300);
  const auto before = std::span(events).first(240);
  Life first(scenario);
  first.play(before.first(220));
  first.take_checkpoint();
  first.play(before.subspan(220));
  const std::string now = to_fixture(scenario, first.take_checkpoint());
  const std::string path =
      MILLRACE_SOURCE_DIR "/tests/compat/formats/bolt_state_v1/" + scenario.name;
  if (std::getenv("MILLRACE_WRITE_FIXTURES") != nullptr && read_file(path).empty())
    std::ofstream(path) << now;
  const std::string fixture = read_file(path);

  Snapshot snapshot = from_fixture(fixture).second;
  Life second(scenario, snapshot, first.elapsed);
  second.play(std::span(events).subspan(before.size()));
  second.finish();
  append(first.out.emitted, second.out.emitted);
  EXPECT_EQ(as_texts(scenario, first.out.emitted),
            as_texts(scenario, uninterrupted(scenario, events)));

  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string damaged = fixture;
    char& byte = damaged[random() % damaged.size()];
    byte = static_cast<char>(trial % 2 == 0 ? random() : byte ^ (1U << random() % 8));
    refused += restore_and_use(damaged) ? 0 : 1;
  }
  EXPECT_GT(refused, 20);

  snapshot.note.value()[0] = 2;
  EXPECT_THAT([&] { Life(scenario, snapshot).finish(); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("has version 2")));
}

INSTANTIATE_TEST_SUITE_P(Each, Restore, ::testing::Range<size_t>(0, scenarios().size()),
                         [](const auto& each) { return scenarios()[each.param].name; });

TEST(StoredState, CountKeepsKeysThroughItsGrowth) {
  const Scenario& scenario = scenario_named("count_final");
  Snapshot last;
  for (int run = 1; run <= 3; ++run) {
    Life life(scenario, last);
    for (int key = 0; key < 40'000; ++key) life.apply(tuple({std::to_string(key), 0, 0, 0}));
    last = life.take_checkpoint();
    life.finish();
    ASSERT_EQ(life.out.emitted.size(), 40'000);
    for (const Emitted& total : life.out.emitted) ASSERT_EQ(total.values()[1], Value(run));
  }
}

TEST(StoredState, ACheckpointCostsWhatChangedHoweverLongTheWindow) {
  for (const Scenario& scenario :
       {Scenario{"", "window", "length: 100s, slide: 1ms, time: window_end", Scenario::event_time},
        Scenario{"", "window", "length: 100000, slide: 1"},
        Scenario{"", "join", "on: [k], length: 100s, time: window_end"},
        Scenario{"", "top", "of: v, n: 100000"}, Scenario{"", "dedupe", "by: [v]"}}) {
    Life life(scenario);
    const auto bytes_after = [&](int from, int to) {
      for (int time = from; time < to; ++time) {
        life.play({{tuple({"a", 0, time, time}),
                    {.kind = Event::Kind::watermark, .watermark = EventTime(time * 1ms)}}});
      }
      return bytes_in(scenario, life.take_checkpoint());
    };
    const size_t whole = bytes_after(0, 5000);
    EXPECT_GT(whole, 100'000) << scenario.options;
    EXPECT_LT(bytes_after(5000, 5001) - whole, 200) << scenario.options;
  }
}

TEST(StoredState, ASketchThatHasBeenRoundedStaysSo) {
  const Scenario scenario{"", "window", "length: 1000, compute: {q: median(v)}"};
  std::vector<Event> events;
  events.reserve(500);
  for (int i = 0; i < 500; ++i) events.push_back(tuple({"a", 0, i < 200 ? 1000 + i : 1101, 0}));
  Life first(scenario);
  first.play(std::span(events).first(200));
  Life second(scenario, first.take_checkpoint());
  second.play(std::span(events).subspan(200));
  second.finish();
  EXPECT_EQ(as_texts(scenario, second.out.emitted),
            as_texts(scenario, uninterrupted(scenario, events)));
}

TEST(StoredState, ALaterRunGoesOnFromTheLastWatermarkAndNotFromTheEnd) {
  const Scenario& scenario = scenario_named("tumbling");
  Life first(scenario);
  first.play(
      {{tuple({"a", 0, 1, 50}), {.kind = Event::Kind::watermark, .watermark = EventTime(50ms)}}});
  first.finish();
  Life second(scenario, first.take_checkpoint());
  second.play({{tuple({"late", 0, 1, 30}), tuple({"b", 0, 1, 70})}});
  second.finish();
  EXPECT_THAT(as_texts(scenario, second.out.emitted),
              ElementsAre(::testing::StartsWith(R"(0[60,80,"b",1,)"), R"(2["late",0,1,30])"));
}

TEST(StoredState, WhatFellDueWhileItWasDownFiresOnce) {
  const Scenario scenario{"", "window", "length: 2s"};
  Life first(scenario, {}, 1h);
  first.apply(tuple({"a", 0, 0, 0}));
  Life second(scenario, first.take_checkpoint(), 2h);
  second.play({{{.kind = Event::Kind::second}}});
  ASSERT_EQ(second.out.emitted.size(), 1);

  // The wall clock has been set back, and the window that fired must not open again.
  Life third(scenario, second.take_checkpoint(), 1h);
  third.play({{{.kind = Event::Kind::second}, tuple({"a", 0, 0, 0})}});
  third.finish();
  ASSERT_EQ(third.out.emitted.size(), 1);
  EXPECT_GT(third.out.emitted[0].values()[0].as_int(), second.out.emitted[0].values()[0].as_int());
}

TEST(StoredState, WindowsByCountStartOverAfterTheEnd) {
  const Scenario scenario{"", "window", "length: 3"};
  Life first(scenario);
  first.apply(tuple({"a", 0, 0, 0}));
  first.finish();
  Life second(scenario, first.take_checkpoint());
  second.play(std::vector(3, tuple({"a", 0, 0, 0})));
  EXPECT_THAT(as_texts(scenario, second.out.emitted), ElementsAre("0[0,3,3]"));
}

/// Which of a, b and c pass in a run that goes on from `snapshot`.
Texts passed_by(const Scenario& dedupe, const Snapshot& snapshot) {
  Life life(dedupe, snapshot);
  for (const char* key : {"c", "b", "a"}) life.apply(tuple({key, 0, 0, 0}));
  std::erase_if(life.out.emitted,
                [](const Emitted& row) { return row.message.route.stream != StreamId{}; });
  return life.out.texts();
}

TEST(StoredState, AtLeastOnceDedupeRemembersOnlyKeysThatCannotBeRepeated) {
  const Scenario scenario{"", "dedupe", "by: [k]"};
  Life first(scenario);
  first.context.promise = Guarantee::at_least_once;
  first.apply(tuple({"a", 0, 0, 0}));
  first.finish();
  Life second(scenario, first.take_checkpoint());
  second.context.promise = Guarantee::at_least_once;
  second.apply(tuple({"b", 0, 0, 0}));
  second.finish(Ending::stopped);
  EXPECT_THAT(passed_by(scenario, second.take_checkpoint()), ElementsAre("c", "b"));
}

TEST(StoredState, DedupeForgetsTheOldestKeysIfMaxKeysIsLowered) {
  const Scenario scenario{"", "dedupe", "by: [k]"};
  Life life(scenario);
  for (const char* key : {"a", "b", "c"}) life.apply(tuple({key, 0, 0, 0}));
  EXPECT_THAT(passed_by({"", "dedupe", "by: [k], max_keys: 2"}, life.take_checkpoint()),
              ElementsAre("a"));
}

TEST(StoredState, LuaThatMayKeepStateIsNotExactlyOnce) {
  const auto is_refused = [](const std::string& init, const std::string& script) {
    Options options;
    if (!init.empty()) options.set("init", init);
    options.set("script", script);
    const std::vector<ComponentType> types = built_in_components();
    const auto map =
        std::ranges::find(types, "map", [](const auto& type) { return type.spec.type; });
    return map->spec.exactly_once_obstacle(options).has_value();
  };
  EXPECT_FALSE(is_refused("", "local t = {} t[k] = 1 table.insert(t, 2) k = 3 emit(t)"));
  EXPECT_FALSE(is_refused("rates = {eur = 2} rates.gbp = 3", "emit(v * rates[k])"));
  EXPECT_FALSE(
      is_refused("local n = 2 function twice(x) return n * x end", "emit({v = twice(v)})"));
  EXPECT_FALSE(is_refused("", "local t = {} t.v = math.floor(v) + math.pi emit(t)"));
  EXPECT_FALSE(is_refused("not Lua", "nor this"));

  EXPECT_TRUE(is_refused("n = 0", "n = n + 1"));
  EXPECT_TRUE(is_refused("n = 0 function bump() n = n + 1 end", "bump()"));
  EXPECT_TRUE(is_refused("local n function bump() n = true end", "bump()"));
  EXPECT_TRUE(is_refused("seen = {}", "local t = seen t[k] = true"));
  EXPECT_TRUE(is_refused("local seen = {} function see(k) seen.last = k end", "see(k)"));
  EXPECT_TRUE(is_refused("function make() return {} end seen = make()", "seen[1] = k"));
  EXPECT_TRUE(is_refused("all = {} push = table.insert", "push(all, k)"));
  EXPECT_TRUE(is_refused("", "_G.n = (_G.n or 0) + 1"));
  EXPECT_TRUE(is_refused("", "math.n = (math.n or 0) + 1"));
  EXPECT_TRUE(is_refused("", "table.insert(string, k)"));
  EXPECT_TRUE(is_refused("held = math", "held.last = k"));
  EXPECT_TRUE(is_refused("", "local held = math local pi = held.pi held.last = k"));
}

}  // namespace
}  // namespace millrace::components::test
