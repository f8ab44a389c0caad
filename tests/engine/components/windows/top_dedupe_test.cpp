#include <list>
#include <map>

#include "engine/api/replay.h"
#include "tests/engine/components/windows/rig.h"

namespace millrace::components::test {
namespace {

using Row = std::array<int64_t, 3>;  // The group, the key and the score.

Texts rankings(const std::vector<Row>& arrivals, size_t n, bool by_key, int64_t sign) {
  std::map<int64_t, std::vector<Row>> groups;
  for (const Row& row : arrivals) {
    if (by_key) std::erase_if(groups[row[0]], [&](const Row& old) { return old[1] == row[1]; });
    groups[row[0]].push_back(row);
  }
  Texts all;
  for (auto& [group, rows] : groups) {
    std::ranges::sort(rows, {}, [&](const Row& row) { return std::pair(sign * row[2], row[1]); });
    for (size_t i = 0; i < std::min(n, rows.size()); ++i) {
      all.push_back(json_of({i + 1, group, rows[i][1], rows[i][2]}));
    }
  }
  return all;
}

TEST(Top, MatchesASort) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const size_t n = between(random, 1, 8);
    const bool by_key = seed % 2 == 0;
    const bool is_smallest = seed / 2 % 2 == 0;
    Rig rig("top",
            fmt::format("of: v, per: [window_end], n: {}, order: {}{}", n,
                        is_smallest ? "smallest" : "largest", by_key ? ", by: [k]" : ""),
            {{"window_end", "k", "v"}});
    std::vector<Row> arrivals;
    for (int64_t i = 0; i < 300; ++i) {
      const Row& row = arrivals.emplace_back(
          Row{i / 30 + between(random, 0, 2), between(random, 0, 11), between(random, -5, 5)});
      rig.execute({row[0], row[1], row[2]});
      rig.watermark(Duration(i / 30));
      rig.disturb(random);
    }
    rig.end();
    ASSERT_EQ(rig.take(), rankings(arrivals, n, by_key, is_smallest ? 1 : -1)) << "seed " << seed;
  }
}

TEST(Top, ATickEmitsTheLatestOfEachKey) {
  Rig rig("top", "of: count, by: [word], n: 2, emit: tick", {{"word", "count"}});
  rig.execute({"b", 5});
  rig.execute({"aa", 5});
  rig.execute({"c", 1});
  rig.pass(1s);
  EXPECT_THAT(rig.take(), ElementsAre(R"([1,"aa",5])", R"([2,"b",5])"));
  rig.pass(1s);
  EXPECT_THAT(rig.take(), IsEmpty());
  rig.execute({"aa", 0.5});
  rig.pass(1s);
  EXPECT_THAT(rig.take(), ElementsAre(R"([1,"b",5])", R"([2,"c",1])"));
  rig.execute({"b", nullptr});
  rig.execute({"d", "many"});
  rig.end(Ending::stopped);
  EXPECT_THAT(rig.take(), ElementsAre(R"([1,"c",1])", R"([2,"aa",0.5])"));
  EXPECT_THAT(rig.take(kErrors), ElementsAre(HasSubstr("'count' is the text 'many'")));
}

TEST(Top, AWindowIsReleasedOnceALaterOneHasCome) {
  for (const char* emit : {"final", "tick"}) {
    Rig rig("top", fmt::format("of: v, per: [window_end], emit: {}", emit), {{"window_end", "v"}});
    rig.execute({10, "a"});
    rig.watermark(10ns);
    rig.execute({10, "b"});
    EXPECT_THAT(rig.take(), IsEmpty());
    rig.watermark(20ns);
    EXPECT_THAT(rig.take(), ElementsAre(R"([1,10,"b"])", R"([2,10,"a"])"));
    rig.execute({10, "c"});
    rig.pass(1s);
    rig.end();
    EXPECT_THAT(rig.take(), IsEmpty());
    EXPECT_THAT(rig.take(kLate), ElementsAre(R"([10,"c"])"));
  }
}

TEST(Top, FinalEmitsNothingAtAStop) {
  Rig rig("top", "of: v", {{"v"}});
  rig.execute({1}, 1);
  rig.end(Ending::stopped);
  EXPECT_THAT(rig.take(), IsEmpty());
  EXPECT_THAT(rig.out.acked, ElementsAre(1));
}

TEST(Top, RefusesWhatCannotWork) {
  EXPECT_THAT(problems("top", "of: rank", {{"rank"}}), ElementsAre(HasSubstr("has 'rank'")));
  EXPECT_THAT(problems("top", "of: v, every: 1s", {{"v"}}), ElementsAre(HasSubstr("emit: tick")));
  EXPECT_THAT(problems("top", "of: v, release: no", {{"v"}}), ElementsAre(HasSubstr("no effect")));
}

TEST(Dedupe, MatchesAListOfRecentKeys) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const size_t max_keys = between(random, 1, 12);
    const int64_t within = between(random, 1, 40);
    Rig rig("dedupe", fmt::format("by: [k], max_keys: {}, within: {}ms", max_keys, within),
            {{"k", "i"}});
    std::list<std::pair<int64_t, Instant>> recent;
    std::array<Texts, 2> expected;
    for (int i = 0; i < 500; ++i) {
      rig.pass(between(random, 0, 3) * 1ms);
      const int64_t key = between(random, 0, 15);
      const Instant now = rig.context.now();
      std::erase_if(recent, [&](const auto& one) { return now - one.second >= within * 1ms; });
      const size_t seen = std::erase_if(recent, [&](const auto& one) { return one.first == key; });
      expected.at(seen).push_back(json_of({key, i}));
      recent.emplace_back(key, now);
      if (recent.size() > max_keys) recent.pop_front();
      rig.execute({key, i}, i);
    }
    ASSERT_EQ(rig.take(), expected[0]) << "seed " << seed;
    ASSERT_EQ(rig.take(1), expected[1]) << "seed " << seed;
    ASSERT_EQ(rig.metric("duplicates"), expected[1].size());
    ASSERT_EQ(rig.out.acked.size(), 500);
  }
}

TEST(Dedupe, ComparesAllFieldsAndPassesAReplay) {
  Rig rig("dedupe", "max_keys: 10", {{"a", "b"}});
  rig.execute({1, "x"}, 1);
  rig.execute({1, "y"}, 2);
  rig.execute({1, "x"}, 3);
  EXPECT_THAT(rig.take(), ElementsAre(R"([1,"x"])", R"([1,"y"])"));
  rig.execute({1, "x"}, 4 | kReplayedRoot);
  EXPECT_THAT(rig.take(), ElementsAre(R"([1,"x"])"));
}

}  // namespace
}  // namespace millrace::components::test
