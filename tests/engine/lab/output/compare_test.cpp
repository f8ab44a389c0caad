#include "engine/cli/bench_compare.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/lab/output/comparison.h"
#include "engine/lab/output/json_tree.h"
#include "engine/lab/output/output.h"
#include "engine/lab/output/statistics.h"
#include "tests/engine/lab/output/samples.h"
#include "tests/topo/support.h"

namespace millrace::lab::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Slo kSlo{0.99, 20us};

Result three_rates(const Engine& engine, Random& random) {
  return sweep(engine, {1e4, 1e5, 3e5}, random);
}

/// A bisection, which crowds its steps where the verdict is most in doubt.
Result search(const Engine& engine, Random& random) {
  Result result = sweep(engine, {}, random);
  double low = 0;
  double high = 1.6e6;
  for (int i = 0; i < 7; ++i) {
    const double rate = (low + high) / 2;
    Step step = run(engine, rate, random);
    (headline_of(step).quantile(kSlo.quantile) <= kSlo.bound ? low : high) = rate;
    result.steps.insert(std::ranges::upper_bound(result.steps, rate, {}, &Step::rate_per_second),
                        std::move(step));
  }
  judge(result, kSlo);
  return result;
}

struct Shares {
  double worse = 0;
  double better = 0;
};

/// How often, over seeded pairs of runs, the figures or else a search's highest rates differ.
Shares findings(const Engine& before, const Engine& after, int rounds, bool searches = false) {
  Random random(7);
  const auto measure = searches ? search : three_rates;
  Shares shares;
  for (int round = 0; round < rounds; ++round) {
    const Result first = measure(before, random);
    const Comparison comparison = compare(first, measure(after, random), 0);
    const auto finding = searches ? comparison.highest_rate->finding : comparison.overall();
    shares.worse += finding == Finding::worse ? 1.0 / rounds : 0;
    shares.better += finding == Finding::better ? 1.0 / rounds : 0;
  }
  std::printf("worse in %.1f%%, better in %.1f%%\n", 100 * shares.worse, 100 * shares.better);
  return shares;
}

TEST(Statistics, AgreeWithTablesOfT) {
  EXPECT_NEAR(t_exceeded_with(0.025, 1), 12.706, 0.001);
  EXPECT_NEAR(t_exceeded_with(0.0005, 2), 31.599, 0.001);
  EXPECT_NEAR(t_exceeded_with(0.005, 4), 4.604, 0.001);
  EXPECT_NEAR(t_exceeded_with(0.05, 120), 1.658, 0.001);
  // One side has no variance, so Welch's degrees of freedom are the other's 2.
  const Estimate shift = difference_of(std::array{5.0, 5.0}, std::array{7.0, 8.0, 9.0}, 0.025);
  EXPECT_EQ(shift.value, 3);
  EXPECT_NEAR(shift.margin, 4.303 / std::sqrt(3.0), 0.001);
}

TEST(Compare, RaisesFewFalseAlarms) {
  for (const int repeats : {3, 5}) {
    const Engine engine{.drift = 0.1, .repeats = repeats};
    const Shares shares = findings(engine, engine, 400);
    EXPECT_LE(shares.worse + shares.better, kFalseAlarmsInFigures) << repeats;
  }
}

TEST(Compare, RaisesFewFalseAlarmsInTheHighestRate) {
  for (const double drift : {0.03, 0.15}) {
    const Shares shares = findings({.drift = drift}, {.drift = drift}, 400, true);
    EXPECT_LE(shares.worse + shares.better, kFalseAlarmsInHighestRate) << drift;
  }
}

TEST(Compare, FindsASlowdownAndFindsSmallerOnesWithMoreRepeats) {
  EXPECT_GE(findings({}, {.median_ns = 3000}, 100).worse, 0.9);
  EXPECT_GE(findings({.repeats = 5}, {.median_ns = 2400, .repeats = 5}, 100).worse, 0.9);
  EXPECT_GE(findings({.repeats = 10}, {.median_ns = 2200, .repeats = 10}, 100).worse, 0.9);
  EXPECT_GE(findings({.median_ns = 3000}, {}, 100).better, 0.9);
}

// The search's first steps are far apart, and each repeat is placed only between two steps.
TEST(Compare, FindsALowerHighestRate) {
  for (const int repeats : {3, 5}) {
    const auto power = [&](double capacity) {
      const Engine slower{.capacity_per_second = capacity, .repeats = repeats};
      return findings({.repeats = repeats}, slower, 100, true).worse;
    };
    EXPECT_GE(power(5e5), 0.5) << repeats;
    EXPECT_GE(power(7e5), 0.5) << repeats;
  }
}

Result steady(Duration latency, uint64_t samples = 1'000'000, size_t repeats = 3) {
  Trial trial{1000, 1000, samples};
  trial.ends.push_back({"sink"});
  trial.ends[0].latency.record(latency, samples);
  Result result;
  result.steps.push_back({1000, std::vector(repeats, trial)});
  return result;
}

TEST(Compare, AllowsForTheHistogramsResolutionAndTheTolerance) {
  EXPECT_EQ(compare(steady(1024ns), steady(1031ns), 0).overall(), Finding::within_noise);
  EXPECT_EQ(compare(steady(1024ns), steady(1060ns), 0).overall(), Finding::worse);
  EXPECT_EQ(compare(steady(1024ns), steady(1060ns), 0.05).overall(), Finding::within_noise);
}

TEST(Compare, JudgesOnlyWhatRepeatsAndSamplesSupport) {
  const Comparison brief = compare(steady(1us, 1000), steady(9us, 1000), 0);
  EXPECT_EQ(brief.count(Finding::worse), 3);
  EXPECT_EQ(brief.count(Finding::too_few_samples), 2);
  EXPECT_EQ(compare(steady(1us), steady(9us, 1'000'000, 2), 0).overall(), std::nullopt);
  EXPECT_EQ(compare(steady(1us), steady(1us, 0), 0).overall(), std::nullopt);
}

TEST(Compare, PlacesTheHighestRateNoMoreFinelyThanTheSteps) {
  Random random(1);
  const auto finding = [&](double before_capacity, double after_capacity) {
    const auto measure = [&](double capacity) {
      Result result = sweep({.capacity_per_second = capacity}, {1e5, 2e5, 4e5, 8e5}, random);
      judge(result, kSlo);
      return result;
    };
    const Result before = measure(before_capacity);
    return compare(before, measure(after_capacity), 0).highest_rate->finding;
  };
  EXPECT_EQ(finding(7e5, 3.5e5), Finding::within_noise);
  EXPECT_EQ(finding(7e5, 1.8e5), Finding::worse);
  EXPECT_EQ(finding(1.8e5, 5e6), Finding::better);
  EXPECT_EQ(finding(5e6, 9e6), Finding::beyond_rates_tried);
}

TEST(Compare, CallsALowerAchievedRateWorse) {
  Result after = steady(1us);
  for (Trial& trial : after.steps[0].trials) trial.achieved_per_second = 900;
  EXPECT_EQ(compare(steady(1us), after, 0).overall(), Finding::worse);
}

TEST(Compare, WarnsOfWhatElseChanged) {
  Random random(1);
  const Result before = three_rates({}, random);
  Result after = before;
  after.seed = 9;
  EXPECT_THAT(compare(before, after, 0).warnings, ElementsAre());
  after.duration = 2s;
  after.host[0].value = "powersave";
  after.plan[0].cpu = 4;
  after.steps[0].trials[0].lost = 5;
  after.steps.pop_back();
  EXPECT_THAT(compare(before, after, 0).warnings,
              ElementsAre("the duration differs: 1 s before, 2 s after",
                          "the host's 'Governor' differs: performance before, powersave after",
                          "the plan for 'sink' differs: CPU 3 of main before, CPU 4 of main after",
                          "tuples were lost or unsent: 0 before, 5 after",
                          "the rates differ: 3 before and 2 after, with 2 in common"));
}

class CompareVerb : public testing::Test {
 protected:
  int status_of(const cli::CompareOptions& options) {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int status = cli::bench_compare(options);
    out_ = testing::internal::GetCapturedStdout();
    err_ = testing::internal::GetCapturedStderr();
    return status;
  }

  topo::test::Scratch scratch_;
  std::string quick_ = scratch_.write("quick.json", as_json(steady(1us)));
  std::string slow_ = scratch_.write("slow.json", as_json(steady(2us)));
  std::string out_;
  std::string err_;
};

TEST_F(CompareVerb, FailsOnlyWhenAskedTo) {
  EXPECT_EQ(status_of({quick_, slow_}), 0);
  EXPECT_THAT(out_, testing::ContainsRegex("p99 +1.00 µs +2.00 µs +\\+100.0% .* WORSE"));
  EXPECT_EQ(status_of({quick_, slow_, false, true}), 1);
  EXPECT_EQ(status_of({quick_, slow_, false, true, 150}), 0);
  EXPECT_EQ(status_of({slow_, quick_, false, true}), 0);
  const std::string once = scratch_.write("once.json", as_json(steady(1us, 1000, 1)));
  EXPECT_EQ(status_of({once, once, false, true}), 1);
  EXPECT_THAT(out_, HasSubstr("Cannot tell"));
}

TEST_F(CompareVerb, WritesJson) {
  EXPECT_EQ(status_of({slow_, quick_, true}), 0);
  const JsonTape tape = parse_json(out_);
  EXPECT_EQ(JsonValue(tape)["finding"].text(), "better");
  const JsonValue median = JsonValue(tape)["figures"].items(6, 6)[0];
  EXPECT_EQ(median["figure"].text(), "p50");
  EXPECT_NEAR(median["ratio_high"].real(1), 0.504, 0.001);
}

TEST_F(CompareVerb, RefusesBadInput) {
  EXPECT_EQ(status_of({scratch_.path("quik.json"), scratch_.write("b.yaml", "name: b")}), 2);
  EXPECT_THAT(err_, HasSubstr("did you mean"));
  EXPECT_THAT(err_, HasSubstr("b.yaml:1: this is not valid JSON"));
  EXPECT_EQ(status_of({quick_, slow_, false, false, -1}), 2);
  EXPECT_EQ(out_, "");
}

}  // namespace
}  // namespace millrace::lab::test
