#include <gmock/gmock.h>

#include <array>
#include <numeric>

#include "tests/engine/runtime/distance.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;

constexpr uint64_t kTuples = 20'000;
constexpr size_t kTasks = 5;
constexpr size_t kKeys = 100;

class Groupings : public AtEachDistance {
 protected:
  struct Seen {
    std::array<uint64_t, kTasks> by_task;
    std::array<std::array<uint64_t, kKeys>, kTasks> by_task_and_key;
    std::array<std::array<int64_t, 3>, kTasks> next_from_source;
    std::atomic<uint64_t> out_of_order;
  };

  /// Two spout tasks send keyed numbers to five tasks on two executors.
  void send(const std::string& grouping, const std::function<uint64_t(uint64_t)>& key_of = {}) {
    const bool is_direct = grouping == "direct";
    rig.add("numbers", Numbers{.count = kTuples / 2,
                               .outputs = {{.fields = {"n", "key"}, .direct = is_direct}},
                               .emit = [=](TaskContext& context, SpoutCollector& out, uint64_t n) {
                                 const TaskId task =
                                     is_direct ? context.tasks_of("sink").first + 1 + n % 2 : 0;
                                 out.emit({n, key_of ? key_of(n) : n % kKeys},
                                          {.id = n, .route = {.task = task}});
                               }});
    rig.add("sink",
            Script{.execute = [this](TaskContext& context, const Tuple& input, Collector& out) {
              const uint32_t task = context.task_index();
              ++seen->by_task[task];
              ++seen->by_task_and_key[task][input["key"].as_int()];
              int64_t& next = seen->next_from_source[task].at(input.source_task());
              if (input[0].as_int() < next) ++seen->out_of_order;
              next = input[0].as_int() + 1;
              out.ack(input);
            }});
    run_to_end(fmt::format(R"(
spouts: {{source: {{type: numbers, tasks: 2, NEAR}}}}
bolts:
  sink: {{type: sink, from: {{component: source, grouping: {}}}, parallelism: 2, tasks: 5, FAR}}
)",
                           grouping));
    EXPECT_EQ(seen->out_of_order, 0U);
    EXPECT_EQ(rig.count("source", "acked"), kTuples);
  }

  size_t tasks_with_key(size_t key) const {
    return std::ranges::count_if(seen->by_task_and_key,
                                 [&](const auto& keys) { return keys[key] > 0; });
  }

  Shared<Seen> seen;
};

TEST_P(Groupings, ShuffleIsEven) {
  send("shuffle");
  EXPECT_THAT(seen->by_task, Each(kTuples / kTasks));
  EXPECT_EQ(rig.copies("fan_out"), 0U);
}

TEST_P(Groupings, LocalOrShuffleIsEven) {
  send("local-or-shuffle");
  EXPECT_THAT(seen->by_task, Each(kTuples / kTasks));
}

TEST_P(Groupings, NoneIsRoughlyEven) {
  send("none");
  EXPECT_THAT(seen->by_task, Each(AllOf(Ge(3700U), Le(4300U))));
  EXPECT_EQ(rig.count("sink", "executed"), kTuples);
}

TEST_P(Groupings, FieldsSendsAKeyToOneTask) {
  send("fields, fields: [key]");
  for (size_t key = 0; key < kKeys; ++key) EXPECT_EQ(tasks_with_key(key), 1U);
  EXPECT_THAT(seen->by_task, Each(Ge(kTuples / kTasks / 3)));
  EXPECT_EQ(rig.count("sink", "executed"), kTuples);
}

TEST_P(Groupings, AllCopiesToEachTaskAndCountsIt) {
  send("all");
  EXPECT_THAT(seen->by_task, Each(kTuples));
  EXPECT_EQ(rig.copies("fan_out"), kTuples * (kTasks - 1));
}

TEST_P(Groupings, GlobalPicksTheFirstTask) {
  send("global");
  EXPECT_THAT(seen->by_task, ElementsAre(kTuples, 0, 0, 0, 0));
}

TEST_P(Groupings, DirectGoesWhereItIsSent) {
  send("direct");
  EXPECT_THAT(seen->by_task, ElementsAre(0, kTuples / 2, kTuples / 2, 0, 0));
}

TEST_P(Groupings, PartialKeyHalvesAHotKey) {
  send("partial-key, fields: [key]", [](uint64_t n) { return n % 2 == 0 ? 0 : n % kKeys; });
  EXPECT_EQ(tasks_with_key(0), 2U);
  for (size_t key = 0; key < kKeys; ++key) EXPECT_LE(tasks_with_key(key), 2U);
  EXPECT_THAT(seen->by_task, Each(Le(kTuples * 2 / 5)));
}

MILLRACE_AT_EACH_DISTANCE(Groupings);

TEST(Streams, EachReachesOnlyItsSubscribers) {
  Rig rig;
  rig.add("numbers", Numbers{.count = 90,
                             .outputs = {{"a", {"n"}}, {"b", {"n", "twice"}}, {"unread", {"n"}}},
                             .emit = [](TaskContext& context, SpoutCollector& out, uint64_t n) {
                               if (n % 3 == 0)
                                 return void(out.emit({n, 2 * n}, {n, {}, {context.stream("b")}}));
                               out.emit({n},
                                        {n, {}, {context.stream(n % 3 == 1 ? "a" : "unread")}});
                             }});
  std::map<std::string, int64_t> sums;
  rig.add("sum", Script{.execute = [&](TaskContext&, const Tuple& input, Collector& out) {
            sums[input.stream().name] += input[input.size() - 1].as_int();
            out.ack(input);
          }});
  rig.run(R"(
spouts: {source: {type: numbers}}
bolts: {sum: {type: sum, from: [{component: source, stream: a}, {component: source, stream: b}]}}
)");
  EXPECT_EQ(sums, (std::map<std::string, int64_t>{{"a", 1335}, {"b", 2610}}));
  EXPECT_EQ(rig.count("source", "acked"), 90U);
}

TEST(Workers, LocalOrShuffleStaysOnItsNodeAndTheReportAddsUpTheNodes) {
  Rig rig;
  const Shared<std::atomic<uint64_t>> from_afar;
  rig.add("numbers",
          Numbers{.count = kTuples / 2, .emit = [](TaskContext&, SpoutCollector& out, uint64_t n) {
                    out.emit({getpid()}, {.id = n});
                  }});
  CountMetric* seen = nullptr;
  rig.add(
      "sink",
      Script{.execute =
                 [&](TaskContext&, const Tuple& input, Collector& out) {
                   if (input[0].as_int() != getpid()) ++*from_afar;
                   seen->add();
                   out.ack(input);
                 },
             .prepare = [&](TaskContext& at) { seen = &at.metrics().add<CountMetric>("seen"); }});
  const cli::Ending ending = rig.run(R"(
workers: 2
spouts: {source: {type: numbers, parallelism: 2}}
bolts: {sink: {type: sink, from: {component: source, grouping: local-or-shuffle}, parallelism: 2}})");
  ASSERT_EQ(ending.outcome, Outcome::finished) << ending.error;
  EXPECT_EQ(*from_afar, 0U);
  EXPECT_EQ(rig.count("source", "acked"), kTuples);
  EXPECT_EQ(rig.count("sink", "executed"), kTuples);
  EXPECT_EQ(rig.count("sink", "latency_us/samples"), kTuples);
  EXPECT_EQ(rig.count("sink", "metrics/seen"), kTuples);
}

TEST(Streams, AnEmitThatBreaksItsDeclarationEndsTheRun) {
  const std::string yaml =
      "spouts: {source: {type: numbers}}\nbolts: {sink: {type: discard, from: source}}";
  const auto error_of = [&](const std::function<void(SpoutCollector&)>& emit) {
    Rig rig;
    rig.add("numbers",
            Numbers{.count = 1, .emit = [=](auto&, SpoutCollector& out, uint64_t) { emit(out); }});
    return rig.run(yaml).error;
  };
  EXPECT_THAT(error_of([](auto& out) { out.emit({1, 2}); }),
              HasSubstr("test.yaml:2: 'source' failed: an emit of 2 values on stream 'default'"));
  EXPECT_THAT(error_of([](auto& out) { out.emit({1}, {.route = {.task = 2}}); }),
              HasSubstr("no direct subscription"));
  EXPECT_THAT(error_of([](auto& out) { out.emit({std::string(17 * kMiB, 'x')}); }),
              HasSubstr("over the limit of 16 MiB"));
}

}  // namespace
}  // namespace millrace::testing
