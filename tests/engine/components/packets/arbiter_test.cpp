#include "engine/components/packets/arbiter.h"

#include <fmt/core.h>

#include "tests/engine/components/packets/support.h"

namespace millrace::components::test {
namespace {

using packets::Arbiter;

constexpr size_t kA = 0;
constexpr size_t kB = 1;

struct Shape {
  size_t feeds = 2;
  size_t sequence_bytes = 4;
  bool has_count = false;
  Duration reorder_wait{};
  size_t buffer_bytes = 16 * kMiB;
};

/// Its output has a datagram as "NUMBER", and a gap as "FIRST+COUNT".
struct Rig {
  explicit Rig(const Shape& shape = {})
      : settings{.sequence = {{shape.sequence_bytes}, 2},
                 .message_count =
                     shape.has_count ? std::optional(packets::PlacedNumber{{2}, 0}) : std::nullopt,
                 .feeds = shape.feeds,
                 .gap_wait = 50ms,
                 .reorder_wait = shape.reorder_wait,
                 .buffer_bytes = shape.buffer_bytes},
        arbiter(settings) {}

  void offer(size_t feed, uint64_t number, uint64_t count = 1) {
    const std::string bytes =
        big(count, 2) + big(number, settings.sequence.number.size) + "some messages";
    if (arbiter.offer(feed, {as_bytes(bytes)}, now)) note(as_bytes(bytes));
    wait({});
  }
  void offer(size_t feed, std::initializer_list<uint64_t> numbers) {
    for (const uint64_t number : numbers) offer(feed, number);
  }
  void offer_on_both(uint64_t first, uint64_t last) {
    for (uint64_t number = first; number <= last; ++number) {
      for (size_t feed = 0; feed < settings.feeds; ++feed) offer(feed, number);
    }
  }
  void wait(Duration time) {
    now += time;
    while (const auto event = arbiter.next(now)) {
      if (const auto* const gap = std::get_if<Arbiter::Gap>(&*event)) {
        output.push_back(fmt::format("{}+{}", gap->first, gap->count));
      } else {
        note(std::get<packets::Datagram>(*event).payload);
      }
    }
  }
  void note(Bytes payload) { output.push_back(std::to_string(settings.sequence.read(payload))); }
  Texts take() { return std::exchange(output, {}); }

  Arbiter::Settings settings;
  Arbiter arbiter;
  Duration now = 1h;
  Texts output;
};

TEST(Arbiter, GivesUpAGapOnceBothFeedsHavePassedIt) {
  Rig rig;
  rig.offer_on_both(1, 2);
  rig.offer(kA, {4, 6});
  EXPECT_THAT(rig.take(), ElementsAre("1", "2"));
  rig.offer(kB, {3, 4});
  EXPECT_THAT(rig.take(), ElementsAre("3", "4"));
  rig.offer(kB, 6);
  EXPECT_THAT(rig.take(), ElementsAre("5+1", "6"));
  rig.offer(kB, {5, 7});
  EXPECT_THAT(rig.take(), ElementsAre("7"));
  EXPECT_EQ(rig.arbiter.counters().missed, 1);
  EXPECT_EQ(rig.arbiter.counters().duplicates, 5);
}

TEST(Arbiter, ADeadFeedDelaysOnlyWhatFollowsAGap) {
  Rig rig;
  rig.offer_on_both(1, 2);
  rig.offer(kA, {3, 5, 7});
  rig.wait(49ms);
  EXPECT_THAT(rig.take(), ElementsAre("1", "2", "3"));
  rig.wait(1ms);
  EXPECT_THAT(rig.take(), ElementsAre("4+1", "5", "6+1", "7"));
  rig.offer(kA, 8);
  rig.offer(kB, 9);
  EXPECT_THAT(rig.take(), ElementsAre("8", "9"));
}

TEST(Arbiter, AFullBufferEndsTheWait) {
  Rig rig({.buffer_bytes = 4 * kKiB});
  rig.offer_on_both(1, 2);
  for (uint64_t number = 4; number < 100; ++number) {
    rig.offer(kA, number);
    EXPECT_LE(rig.arbiter.held_bytes(), 4 * kKiB);
  }
  EXPECT_EQ(rig.output.at(2), "3+1");
  EXPECT_EQ(rig.output.size(), 99);
}

TEST(Arbiter, HeartbeatsRevealLossAndTheEndOfASession) {
  Rig rig({.feeds = 1, .has_count = true});
  rig.offer(kA, 1, 3);
  rig.offer(kA, 4, 2);
  rig.offer(kA, 6, 0);
  rig.offer(kA, 9, 0);
  EXPECT_FALSE(rig.arbiter.has_reached_end());
  rig.offer(kA, 10, 0xFFFF);
  EXPECT_THAT(rig.take(), ElementsAre("1", "4", "6+3", "9+1"));
  EXPECT_TRUE(rig.arbiter.has_reached_end());
}

TEST(Arbiter, OneWildNumberMovesNothing) {
  Rig rig;
  rig.offer_on_both(1000, 1001);
  rig.offer(kA, {900'000'000, 1002, 1, 1003});
  rig.wait(10s);
  rig.offer(kA, 1004);
  EXPECT_THAT(rig.take(), ElementsAre("1000", "1001", "1002", "1003", "1004"));
  EXPECT_EQ(rig.arbiter.counters().strays, 1);
  EXPECT_FALSE(rig.arbiter.offer(kA, {as_bytes("short")}, rig.now));
  EXPECT_EQ(rig.arbiter.counters().malformed, 1);
}

TEST(Arbiter, BelievesALongOutage) {
  Rig rig;
  rig.offer_on_both(1, 2);
  rig.offer_on_both(5'000'000, 5'000'001);
  EXPECT_THAT(rig.take(), ElementsAre("1", "2", "3+4999997", "5000000", "5000001"));
}

TEST(Arbiter, FollowsASenderThatStartsAgain) {
  for (const size_t feeds : {1, 2}) {
    for (const auto& [last, pause] :
         {std::pair<uint64_t, Duration>{5000, 0s}, {4'000'000'000, 0s}, {20, 2s}}) {
      Rig rig({.feeds = feeds});
      rig.offer_on_both(last - 5, last);
      rig.wait(pause);
      rig.take();
      rig.offer_on_both(1, 4);
      EXPECT_THAT(rig.take(), ElementsAre("1", "2", "3", "4")) << feeds << " " << last;
      EXPECT_EQ(rig.arbiter.counters().restarts, 1);
    }
  }
}

TEST(Arbiter, HeartbeatsAloneAreNoRestart) {
  for (const auto& [last, told] :
       {std::pair<uint64_t, uint64_t>{5000, 0}, {5000, 5000}, {4'000'000'000, 0}}) {
    Rig rig({.feeds = 1, .has_count = true});
    rig.offer_on_both(last - 1, last);
    rig.take();
    const auto beat = [&rig](uint64_t number) {
      for (int count = 0; count < 5; ++count) {
        rig.wait(1s);
        rig.offer(kA, number, 0);
      }
    };
    beat(told);
    rig.offer(kA, last + 1);
    EXPECT_THAT(rig.take(), ElementsAre(std::to_string(last + 1))) << last << " " << told;
    beat(1);
    rig.offer(kA, 3);
    EXPECT_THAT(rig.take(), ElementsAre("1+2", "3")) << last << " " << told;
    EXPECT_EQ(rig.arbiter.counters().restarts, 1);
  }
}

TEST(Arbiter, ALaggingFeedFillsHolesOnBothSidesOfARestart) {
  Rig rig;
  rig.offer_on_both(5000, 5001);
  rig.offer(kA, {2, 3, 4, 5});
  rig.offer(kB, {5002, 1, 2, 3});
  EXPECT_THAT(rig.take(), ElementsAre("5000", "5001", "5002", "1", "2", "3", "4", "5"));
}

struct Copy {
  Duration time;
  size_t feed;
  uint64_t number;
  uint64_t count;
};

/// Two lossy paths from one sender, and what an ideal receiver would make of them.
struct Weather {
  Weather(uint64_t seed, const Shape& shape) : random(seed) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * shape.sequence_bytes);
    const std::array<Duration, 2> lags{1ms * (random() % 20), 1ms * (random() % 20)};
    const uint64_t loss_percent = random() % 31;
    const uint64_t b_dies_at = random() % 1000;
    uint64_t number = random() % 2 == 0 ? 1 : mask - random() % 300;
    uint64_t missing = 0;
    for (uint64_t sent = 0; sent < 400; ++sent) {
      const uint64_t count = shape.has_count ? 1 + random() % 8 : 1;
      const size_t before = copies.size();
      for (size_t feed = 0; feed < (sent < b_dies_at ? shape.feeds : 1); ++feed) {
        if (random() % 100 < loss_percent) continue;
        for (int copy = random() % 20 == 0 ? 2 : 1; copy > 0; --copy) {
          const Duration jitter = shape.reorder_wait * (random() % 100) / 101;
          copies.push_back({1h + 200us * sent + lags[feed] + jitter, feed, number, count});
        }
      }
      if (copies.size() > before && missing > 0 && !expected.empty()) {
        expected.push_back(fmt::format("{}+{}", (number - missing) & mask, missing));
      }
      if (copies.size() > before) expected.push_back(std::to_string(number));
      missing = copies.size() > before ? 0 : missing + count;
      number = (number + count) & mask;
    }
    std::sort(copies.begin(), copies.end(),
              [](const Copy& a, const Copy& b) { return a.time < b.time; });
  }

  std::mt19937_64 random;
  std::vector<Copy> copies;
  Texts expected;
};

TEST(Arbiter, EmitsAllThatEitherFeedBroughtOnceAndInOrder) {
  for (uint64_t seed = 0; seed < 1200; ++seed) {
    const Shape shape{.feeds = seed % 4 == 0 ? 1U : 2U,
                      .sequence_bytes = size_t{2} << (seed % 3),
                      .has_count = seed % 5 < 2,
                      .reorder_wait = seed % 7 < 3 ? 2ms : 0ms};
    const Weather weather(seed, shape);
    Rig rig(shape);
    for (const Copy& copy : weather.copies) {
      rig.wait(copy.time - rig.now);
      rig.offer(copy.feed, copy.number, copy.count);
    }
    rig.wait(1s);
    const auto [got, wanted] = std::ranges::mismatch(rig.output, weather.expected);
    ASSERT_EQ(Texts(got, rig.output.end()), Texts(wanted, weather.expected.end()))
        << "seed " << seed << ", from event " << got - rig.output.begin();
  }
}

TEST(Arbiter, KeepsItsPromisesWhateverArrives) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string input = little(random(), 1);
    for (uint64_t number = random(); input.size() < 400; number += random() % 4) {
      if (random() % 12 == 0) number = random() >> (random() % 64);
      input += little(random() >> (56 + random() % 8), 1) + little(number, 2) +
               little(random() % 5 - 1, 1);
    }
    ASSERT_TRUE(arbiter_keeps_its_promises(input)) << "round " << round;
  }
}

}  // namespace
}  // namespace millrace::components::test
