#include <gmock/gmock.h>

#include <array>
#include <random>
#include <thread>

#include "alloc/key.h"
#include "tests/engine/runtime/distance.h"

namespace millrace::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::HasSubstr;

constexpr size_t kRoots = 2000;

const std::vector<StreamSpec> kNumberStream = {{.fields = {"n"}}};

class Reliability : public AtEachDistance {
 protected:
  struct Ledger {
    std::array<int, kRoots> acks;
    std::array<int, kRoots> fails;
    std::array<std::atomic<int>, kRoots> leaves;
    std::atomic<int> early_acks;
  };

  /// Each root fans out into three leaves, which `on_leaf` acks, fails or drops.
  void run_trees(const std::string& settings,
                 const std::function<void(const Tuple&, Collector&, int leaf)>& on_leaf) {
    rig.add("numbers", Numbers{.count = kRoots,
                               .on_ack =
                                   [this](uint64_t n) {
                                     ++ledger->acks[n];
                                     if (ledger->leaves[n] < 3) ++ledger->early_acks;
                                   },
                               .on_fail = [this](uint64_t n) { ++ledger->fails[n]; }});
    rig.add("triple", Script{kNumberStream, [](TaskContext&, const Tuple& input, Collector& out) {
                               for (int copy = 0; copy < 3; ++copy) out.emit(input, {input[0]});
                               out.ack(input);
                             }});
    rig.add("leaf",
            Script{.execute = [this, on_leaf](TaskContext&, const Tuple& input, Collector& out) {
              on_leaf(input, out, ledger->leaves[input[0].as_int()]++);
            }});
    run_to_end(settings + R"(
spouts: {source: {type: numbers, NEAR}}
bolts:
  triple: {type: triple, from: source, parallelism: 2, FAR}
  leaf: {type: leaf, from: triple, tasks: 2, FAR}
)");
    EXPECT_EQ(ledger->early_acks, 0);
  }

  Shared<Ledger> ledger;
};

TEST_P(Reliability, EachRootIsAckedOnceAfterItsWholeTree) {
  run_trees("", [](const Tuple& input, Collector& out, int) {
    out.ack(input);
    out.ack(input);
    out.fail(input);
  });
  EXPECT_THAT(ledger->acks, Each(1));
  EXPECT_THAT(ledger->fails, Each(0));
}

TEST_P(Reliability, AFailedTreeIsReplayed) {
  run_trees("", [](const Tuple& input, Collector& out, int leaf) {
    if (leaf == 1 && input[0].as_int() % 100 == 0) return out.fail(input);
    if (leaf == 1 && input[0].as_int() == 1) throw std::runtime_error("an expected exception");
    out.ack(input);
  });
  EXPECT_THAT(ledger->acks, Each(1));
  EXPECT_EQ(rig.count("source", "failed"), 21U);
  EXPECT_EQ(rig.count("source", "timed_out"), 0U);
  EXPECT_EQ(rig.count("leaf", "executed"), 3 * (kRoots + 21));
}

TEST_P(Reliability, ADroppedTupleTimesOutAndIsReplayed) {
  run_trees("config: {message_timeout: 600ms}", [](const Tuple& input, Collector& out, int leaf) {
    if (leaf != 2 || input[0].as_int() >= 7) out.ack(input);
  });
  EXPECT_THAT(ledger->acks, Each(1));
  EXPECT_EQ(rig.count("source", "timed_out"), 7U);
  EXPECT_EQ(rig.count("source", "failed"), 0U);
}

TEST_P(Reliability, AtMostOnceNeverReplays) {
  run_trees("guarantee: at-most-once",
            [](const Tuple& input, Collector& out, int) { out.fail(input); });
  EXPECT_THAT(ledger->acks, Each(0));
  EXPECT_THAT(ledger->fails, Each(0));
  EXPECT_EQ(rig.count("leaf", "executed"), 3 * kRoots);
}

TEST_P(Reliability, WaitingInAQueueNeverTimesOutButADropDoes) {
  Shared<int> executed_at_timeout;
  Shared<std::atomic<int>> executed;
  rig.add("numbers",
          Numbers{.count = 400, .on_fail = [&](uint64_t) { *executed_at_timeout = *executed; }});
  rig.add("slow", Script{.execute = [&](TaskContext&, const Tuple& input, Collector& out) {
            std::this_thread::sleep_for(5ms);
            if (++*executed > 1) out.ack(input);
          }});
  run_to_end(R"(
config: {message_timeout: 600ms}
spouts: {source: {type: numbers, NEAR}}
bolts: {slow: {type: slow, from: source, FAR}}
)");
  EXPECT_EQ(rig.count("source", "timed_out"), 1U);
  EXPECT_LT(*executed_at_timeout, 400) << "the drop was noticed only once the queue was empty";
}

TEST_P(Reliability, MaxPendingBoundsOpenTrees) {
  struct Counts {
    int pending;
    int most;
  };
  Shared<Counts> counts;
  rig.add("numbers", Numbers{.count = 1000,
                             .emit =
                                 [&](TaskContext&, SpoutCollector& out, uint64_t n) {
                                   counts->most = std::max(counts->most, ++counts->pending);
                                   out.emit({n}, {.id = n});
                                 },
                             .on_ack = [&](uint64_t) { --counts->pending; }});
  run_to_end(R"(
config: {max_pending: 7}
spouts: {source: {type: numbers, NEAR}}
bolts: {sink: {type: discard, from: source, FAR}}
)");
  EXPECT_EQ(counts->most, 7);
  EXPECT_EQ(counts->pending, 0);
}

TEST_P(Reliability, AFatalErrorEndsEveryNodeAndAcksNothingMore) {
  rig.add("numbers", Numbers{.count = 1'000'000'000});
  rig.add("doomed", Script{.execute = [](TaskContext&, const Tuple& input, Collector& out) {
            if (input[0].as_int() == 5000)
              throw FatalError({"test.yaml", 9}, "it broke", "mend it");
            out.ack(input);
          }});
  const cli::Ending ending = run(R"(
spouts: {source: {type: numbers, NEAR}}
bolts: {sink: {type: doomed, from: source, FAR}}
)");
  EXPECT_EQ(ending.outcome, Outcome::failed);
  EXPECT_EQ(ending.error, "test.yaml:9: it broke; mend it");
  EXPECT_EQ(rig.count("sink", "acked"), 5000U);
}

MILLRACE_AT_EACH_DISTANCE(Reliability);

std::string random_bolts(std::mt19937& random) {
  static constexpr std::array kGroupings = {
      "shuffle", "all", "global", "none", "fields, fields: [n]", "partial-key, fields: [n]"};
  std::string yaml = "bolts:\n";
  for (unsigned bolt = 1, count = 2 + random() % 4; bolt <= count; ++bolt) {
    std::string from;
    for (unsigned source = 0; source < bolt; ++source) {
      if (source + 1 < bolt && random() % 3 != 0) continue;
      from += fmt::format("{{component: c{}, grouping: {}}}, ", source, kGroupings[random() % 6]);
    }
    const unsigned executors = 1 + random() % 2;
    yaml += fmt::format("  c{}: {{type: flaky, from: [{}], parallelism: {}, tasks: {}}}\n", bolt,
                        from, executors, executors + random() % 2);
  }
  return yaml;
}

// A tree is one attempt at one root. Whichever of its tuples fails, none of it may be acked.
TEST(RandomGraphs, ARootIsAckedOnlyOnceATreeOfItHasNoFailure) {
  constexpr uint64_t kCount = 200;
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::array<uint64_t, kCount> attempts{};
    std::array<std::array<std::atomic<bool>, 3>, kCount> has_failed{};
    std::array<int, kCount> acks{};
    Rig rig;
    rig.add(
        "numbers",
        Numbers{.count = kCount,
                .outputs = {{.fields = {"n", "attempt"}}},
                .emit = [&](TaskContext&, SpoutCollector& out,
                            uint64_t n) { out.emit({n, attempts[n]}, {.id = n}); },
                .on_ack = [&](uint64_t n) { acks[n] += has_failed[n][attempts[n]] ? 100 : 1; },
                .on_fail = [&](uint64_t n) { acks[n] += has_failed[n][attempts[n]++] ? 0 : 100; }});
    rig.add("flaky", Script{{{.fields = {"n", "attempt"}}},
                            [&](TaskContext& context, const Tuple& input, Collector& out) {
                              const int64_t n = input[0].as_int();
                              const int64_t attempt = input[1].as_int();
                              const uint64_t dice =
                                  scramble(seed + 997 * (n * 3 + attempt) + 31 * context.task_id());
                              for (uint64_t child = dice % 3; child > 0; --child)
                                out.emit(input, {n, attempt});
                              if (attempt == 2 || dice / 3 % 20 != 0) return out.ack(input);
                              has_failed[n][attempt] = true;
                              out.fail(input);
                            }});
    ASSERT_EQ(rig.run("spouts: {c0: {type: numbers}}\n" + random_bolts(random)).outcome,
              Outcome::finished);
    ASSERT_THAT(acks, Each(1));
  }
}

TEST(Stopping, SettlesWhatWasEmittedAndSendsNoEnd) {
  Rig rig;
  std::atomic<bool> has_begun = false;
  std::optional<Ending> ending;
  rig.add("numbers", Numbers{.count = ~uint64_t{0} / 2});
  rig.add("sink", Script{.execute =
                             [&](TaskContext&, const Tuple& input, Collector& out) {
                               has_begun = true;
                               out.ack(input);
                             },
                         .finish =
                             [&](Ending how, Collector&) {
                               ending = how;
                               return Progress::done;
                             }});
  rig.should_stop = [&] { return has_begun.load(); };
  EXPECT_EQ(rig.run(R"(
spouts: {source: {type: numbers}}
channels: {buffer: {type: memory, from: source}}
bolts: {sink: {type: sink, from: buffer}}
)")
                .outcome,
            Outcome::stopped);
  EXPECT_EQ(ending, Ending::stopped);
  EXPECT_EQ(rig.count("source", "acked"), rig.count("source", "emitted"));
  EXPECT_EQ(rig.count("sink", "executed"), rig.count("source", "emitted"));
}

TEST(Stopping, GivesUpOnAStalledSink) {
  Rig rig;
  std::atomic<bool> has_stalled = false;
  rig.add("numbers", Numbers{.count = 100});
  rig.add("stalled", Script{.execute = [&](TaskContext& context, const Tuple&, Collector&) {
            context.pause_input();
            has_stalled = true;
          }});
  rig.should_stop = [&] { return has_stalled.load(); };
  const cli::Ending ending = rig.run(R"(
config: {stop_timeout: 100ms}
spouts: {source: {type: numbers}}
bolts: {sink: {type: stalled, from: source}}
)");
  EXPECT_EQ(ending.outcome, Outcome::failed);
  EXPECT_THAT(ending.error, HasSubstr("stop_timeout"));
}

}  // namespace
}  // namespace millrace::testing
