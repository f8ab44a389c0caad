#include "engine/api/replay.h"
#include "tests/engine/embed/lambdas.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

using Api = Fed;

TEST_F(Api, ASpoutIsAskedOnlyWhileActive) {
  bolt("sink", acks).shuffle_grouping("source");
  LocalCluster cluster(builder.build("t"));
  cluster.run_until_idle();
  cluster.deactivate();
  feed.add_range(2);
  cluster.advance(1s);
  EXPECT_THAT(feed.acked, IsEmpty());
  cluster.activate();
  feed.is_closed = true;
  cluster.run_to_end();
  EXPECT_THAT(feed.acked, ElementsAre(0, 1));
  EXPECT_THAT(feed.calls,
              ElementsAre("open", "activate", "deactivate", "activate", "deactivate", "close"));
}

TEST_F(Api, GettersCheckTypesAndNameTheField) {
  bolt("sink", [](TaskContext& context, const Tuple& input, Collector& out) {
    EXPECT_EQ(input.get<int>("n"), 300);
    EXPECT_EQ(input.get<double>(0), 300.0);
    EXPECT_EQ(input.source_component(), "source");
    EXPECT_EQ(input.source_stream(), "default");
    EXPECT_EQ(context.component_of(input.source_task()), "source");
    EXPECT_THROW(input.get<int8_t>("n"), TypeError);
    EXPECT_THROW(input.get<int>("m"), std::out_of_range);
    EXPECT_THROW(input.get<int>(1), std::out_of_range);
    input.get<std::string>("n");
    out.ack(input);
  }).shuffle_grouping("source");
  feed.waiting = {300};
  LocalCluster cluster(builder.build("t"));
  cluster.run_until_idle();
  EXPECT_EQ(cluster.stats("sink").last_error,
            "field 'n' from 'source' is of type int64 (300), and was read as a string");
}

class Halver final : public BasicBolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"half", "text"}); }
  void execute(const Tuple& input, BasicCollector& out) override {
    const int n = input.get<int>(0);
    if (n == 1) throw FailTuple();
    if (n == 3) throw std::runtime_error("three\nis odd");
    if (n == 5) throw 5;  // NOLINT(misc-throw-by-value-catch-by-reference)
    out.emit({n / 2, "x"});
  }
};

TEST_F(Api, AnExceptionFailsItsTupleAndNoOther) {
  std::vector<size_t> widths;
  builder.set_bolt<Halver>("halver").shuffle_grouping("source");
  bolt("sink",
       [&](TaskContext&, const Tuple& input, Collector& out) {
         widths.push_back(input.size());
         input.size() == 2 && input.get<int>(0) == 2 ? out.fail(input) : out.ack(input);
       })
      .shuffle_grouping("halver")
      .shuffle_grouping("source");
  feed.waiting = {0, 1, 5, FedSpout::kThrows, 3, 4, 6};
  LocalCluster cluster(builder.build("t"));
  cluster.advance(1s);
  EXPECT_THAT(feed.acked, UnorderedElementsAre(0, 6));
  EXPECT_THAT(feed.failed, UnorderedElementsAre(1, 3, 4, 5)) << "4 fails downstream, by its anchor";
  EXPECT_EQ(std::ranges::count(widths, 2), 3);
  EXPECT_EQ(std::ranges::count(widths, 1), 6);
  EXPECT_EQ(cluster.stats("halver").errors, 2U);
  EXPECT_EQ(cluster.stats("halver").last_error, "three is odd");
  EXPECT_EQ(cluster.stats("source").last_error, "the source hiccuped");
}

TEST_F(Api, AnEmitAfterItsAnchorsAckIsAnError) {
  bolt("sink", [](TaskContext&, const Tuple& input, Collector& out) {
    out.ack(input);
    out.emit(input, {1});
  }).shuffle_grouping("source");
  feed.waiting = {0};
  LocalCluster cluster(builder.build("t"));
  cluster.run_until_idle();
  EXPECT_THAT(cluster.stats("sink").last_error, HasSubstr("emit first"));
}

TEST_F(Api, ATupleWithTwoAnchorsSettlesBothTrees) {
  std::optional<HeldTuple> first;
  bolt("pair", [&](TaskContext&, const Tuple& input, Collector& out) {
    if (!first) return void(first = input.hold());
    out.emit({*first, input}, {first->get<int>("n") + input.get<int>("n")});
    out.ack(*first);
    out.ack(input);
    first.reset();
  }).shuffle_grouping("source");
  bolt("sink", [](TaskContext&, const Tuple& input, Collector& out) {
    input.get<int>(0) == 5 ? out.fail(input) : out.ack(input);
  }).shuffle_grouping("pair");
  feed.add_range(5);
  LocalCluster cluster(builder.build("t"));
  cluster.run_until_idle();
  EXPECT_THAT(feed.acked, UnorderedElementsAre(0, 1));
  EXPECT_THAT(feed.failed, UnorderedElementsAre(2, 3));
}

TEST_F(Api, DedupeLetsAReplayThroughAndNoOtherRepeat) {
  std::vector<bool> replays;
  builder.set_bolt("once", "dedupe").shuffle_grouping("source");
  bolt("sink", [&](TaskContext&, const Tuple& input, Collector& out) {
    replays.push_back(is_replay(input));
    replays.size() == 1 ? out.fail(input) : out.ack(input);
  }).shuffle_grouping("once");
  LocalCluster cluster(builder.build("t"));
  for (int attempt = 0; attempt < 3; ++attempt) {
    feed.waiting = {7};
    cluster.run_until_idle();
  }
  EXPECT_THAT(replays, ElementsAre(false, true));
}

TEST_F(Api, ResetTimeoutKeepsAHeldTupleAlive) {
  std::vector<HeldTuple> held;
  bolt("slow",
       [&](TaskContext&, const Tuple& input, Collector& out) {
         if (!input.is_tick()) return held.push_back(input.hold());
         out.reset_timeout(held.at(0));
       })
      .shuffle_grouping("source")
      .config(Config().set_tick(10s));
  feed.add_range(2);
  LocalCluster cluster(builder.build("t", Config().set_message_timeout(30s)));
  cluster.advance(29s);
  EXPECT_THAT(feed.failed, IsEmpty());
  cluster.advance(9s);
  EXPECT_THAT(feed.failed, ElementsAre(1));
  cluster.advance(10min);
  EXPECT_THAT(feed.failed, ElementsAre(1));
}

TEST_F(Api, EachTaskGetsTicksDownTo100Microseconds) {
  std::map<TaskId, int> ticks;
  bolt("clock",
       [&](TaskContext& context, const Tuple& input, Collector& out) {
         EXPECT_TRUE(input.is_tick());
         EXPECT_EQ(input.source_component() + input.source_stream(), "__system__tick");
         EXPECT_EQ(input.get<double>("rate_secs"), 0.0001);
         ++ticks[context.task_id()];
         out.ack(input);
       })
      .shuffle_grouping("source")
      .tasks(2);
  builder.set_bolt("built_in", "discard").shuffle_grouping("source");
  LocalCluster cluster(builder.build("t", Config().set_tick(100us)));
  cluster.advance(10ms);
  ASSERT_EQ(ticks.size(), 2U);
  for (const auto& [task, count] : ticks) EXPECT_EQ(count, 100);
  EXPECT_EQ(cluster.stats("clock").errors, 0U);
}

/// Sends n to the first n of the tasks.
struct FirstN final : CustomGrouping {
  void prepare(const std::vector<std::string>& /*fields*/, TaskRange targets) override {
    tasks = targets;
  }
  void choose(TaskId /*sender*/, Values values, std::vector<TaskId>& chosen) override {
    for (int64_t at = 0; at < values[0].as_int(); ++at) chosen.push_back(tasks.first + at);
  }
  TaskRange tasks;
};

TEST_F(Api, AnEmitReturnsTheTasksThatACustomGroupingChose) {
  std::vector<std::vector<TaskId>> chosen;
  bolt("relay", [&](TaskContext&, const Tuple& input, Collector& out) {
    const TaskIds tasks = out.emit(input, {input[0]});
    chosen.emplace_back(tasks.begin(), tasks.end());
    out.ack(input);
  }).shuffle_grouping("source");
  bolt("sink", acks).custom_grouping("relay", FirstN{}).parallelism(2).tasks(3);
  feed.add_range(5);
  LocalCluster cluster(builder.build("t"));
  cluster.run_until_idle();
  EXPECT_THAT(chosen,
              ElementsAre(IsEmpty(), ElementsAre(3), ElementsAre(3, 4), ElementsAre(3, 4, 5)));
  EXPECT_THAT(feed.failed, ElementsAre(4));
  EXPECT_THAT(cluster.stats("relay").last_error, HasSubstr("chose task 6"));
  EXPECT_EQ(cluster.stats("relay").emitted, 4U);
  EXPECT_EQ(cluster.stats("relay").transferred, 6U);
  EXPECT_EQ(cluster.stats("sink").executed, 6U);
}

class Configured final : public Bolt {
 public:
  explicit Configured(std::string* seen) : seen_(seen) {}
  Config default_config() const override { return Config().set("b", "class").set("c", "class"); }
  void prepare(TaskContext& context, Collector& /*out*/) override {
    for (const char* key : {"a", "b", "c"}) *seen_ += context.config().get<std::string>(key) + " ";
    EXPECT_EQ(context.config().get<Duration>("wait"), 5ms);
    EXPECT_EQ(context.config().get<int64_t>("absent", -4), -4);
    EXPECT_THROW(context.config().get<int64_t>("a"), std::invalid_argument);
  }
  void execute(const Tuple& input, Collector& out) override { out.ack(input); }

 private:
  std::string* seen_;
};

TEST_F(Api, ConfigComesInLayers) {
  std::string seen;
  builder.set_bolt<Configured>("sink", &seen)
      .shuffle_grouping("source")
      .config(Config().set("c", "component"));
  Config config;
  config.set("a", "topology").set("b", "topology").set("c", "topology").set("wait", 5ms);
  const LocalCluster cluster(builder.build("t", config));
  EXPECT_EQ(seen, "topology class component ");
}

TEST_F(Api, DebugLogsEachStep) {
  bolt("sink", acks).shuffle_grouping("source");
  feed.waiting = {7};
  LocalCluster cluster(builder.build("t", Config().set_debug(true)));
  ::testing::internal::CaptureStderr();
  cluster.run_until_idle();
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "info: source[1] emits {n: 7} on default to tasks [2]\n"
            "info: sink[2] executes {n: 7} from source[1]\n"
            "info: sink[2] acks {n: 7} from source[1]\n"
            "info: source[1] message 7 is acked\n");
}

TEST_F(Api, ALocalClusterThrowsWhatEndsTheRun) {
  bolt("sink", [](auto&...) {
    throw FatalError({"here.cpp", 3}, "it broke", "mend it");
  }).shuffle_grouping("source");
  LocalCluster cluster(builder.build("t"));
  feed.waiting = {1};
  EXPECT_THAT([&] { cluster.run_until_idle(); },
              ::testing::ThrowsMessage<std::runtime_error>("here.cpp:3: it broke; mend it"));
  bolt("lost", acks).shuffle_grouping("sourc");
  EXPECT_THAT([&] { LocalCluster(builder.build("t")).stop(); },
              ::testing::ThrowsMessage<std::invalid_argument>(
                  AllOf(HasSubstr("api_test.cpp:"), HasSubstr("'source'?"))));
}

using Points = std::map<std::string, double>;

struct Keeper final : MetricsConsumer {
  explicit Keeper(std::vector<Points>* batches) : batches(batches) {}
  void consume(const MetricsBatch& batch) override {
    if (batch.component != "sink") return;
    Points& points = batches->emplace_back();
    for (const MetricPoint& point : batch.points) points[point.name] = point.value;
  }
  std::vector<Points>* batches;
};

struct Largest final : Metric {
  void collect(const std::string& name, MetricPoints& points) override {
    points.push_back({name, std::exchange(value, 0)});
  }
  double value = 0;
};

class Measured final : public Bolt {
 public:
  void prepare(TaskContext& context, Collector& /*out*/) override {
    Metrics& metrics = context.metrics();
    measure_ = [&count = metrics.add<CountMetric>("seen"),
                &parity = metrics.add<MultiCountMetric>("parity"),
                &gauge = metrics.add<GaugeMetric>("last"),
                &mean = metrics.add<ReducedMetric<Mean>>("mean"),
                &spread = metrics.add<HistogramMetric>("n"),
                &largest = metrics.add<Largest>("largest")](int n) {
      count.add();
      parity.add(n % 2 == 0 ? "even" : "odd");
      gauge.set(n);
      mean.add(n);
      spread.add(n);
      largest.value = std::max<double>(largest.value, n);
    };
    EXPECT_THROW(metrics.add<CountMetric>("seen"), std::invalid_argument);
  }
  void execute(const Tuple& input, Collector& out) override {
    if (!input.is_tick()) return measure_(held_.emplace_back(input.hold()).get<int>(0));
    for (const HeldTuple& held : std::exchange(held_, {})) out.ack(held);
  }

 private:
  std::function<void(int)> measure_;
  std::vector<HeldTuple> held_;
};

TEST_F(Api, MetricsReachConsumersEachIntervalAndStartAgain) {
  using ::testing::IsSupersetOf;
  std::vector<Points> batches;
  builder.add_metrics_consumer<Keeper>(&batches);
  builder.set_bolt<Measured>("sink").shuffle_grouping("source").config(Config().set_tick(3s));
  feed.add_range(5);
  LocalCluster cluster(builder.build("t", Config().set("metrics_interval", 10s)));
  cluster.advance(20s);
  ASSERT_EQ(batches.size(), 4U);
  EXPECT_EQ(batches[0], (Points{{"seen", 5},
                                {"parity.even", 3},
                                {"parity.odd", 2},
                                {"last", 4},
                                {"mean", 2},
                                {"largest", 4},
                                {"n.count", 5},
                                {"n.p50", 2},
                                {"n.p99", 4},
                                {"n.p999", 4},
                                {"n.max", 4}}));
  EXPECT_THAT(batches[1],
              IsSupersetOf(Points{
                  {"executed", 5}, {"acked", 5}, {"failed", 0}, {"process_latency_us", 3e6}}));
  EXPECT_EQ(batches[2], (Points{{"seen", 0}, {"last", 4}, {"largest", 0}, {"n.count", 0}}));
  EXPECT_THAT(batches[3], IsSupersetOf(Points{{"executed", 0}}));
  EXPECT_EQ(cluster.stats("sink").metrics.at("seen"), 5);
  EXPECT_EQ(cluster.stats("source").complete_time, 5 * 3s);
}

TEST(LoggingConsumer, WritesALineThatDataCannotBreak) {
  ::testing::internal::CaptureStderr();
  LoggingMetricsConsumer().consume(
      {"sink", {3, 2}, 10s, {{"seen", 12345678, true}, {"by.a\nb", 0.5}}, "oops"});
  EXPECT_EQ(
      ::testing::internal::GetCapturedStderr(),
      "info: metrics sink[3-4] over 10.000s: seen=12345678 'by.a\\nb'=0.5 last_error='oops'\n");
}

}  // namespace
}  // namespace millrace::testing
