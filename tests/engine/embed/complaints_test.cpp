// What goes wrong for users of Storm, on a driven clock. The cases that need real cores are in
// pinned_test.cpp.
#include "tests/engine/embed/lambdas.h"

namespace millrace::testing {
namespace {

using Complaints = Fed;

TEST_F(Complaints, ACycleThatStallsUnderLoadGoesOnAfterwards) {
  constexpr int kHops = 20;
  const Execute hop = [](TaskContext&, const Tuple& input, Collector& out) {
    const int hops = input.source_component() == "source" ? 1 : input.get<int>(0) + 1;
    if (hops < kHops) out.emit(input, {hops});
    out.ack(input);
  };
  const Prepare stall = [](TaskContext& context) {
    context.pause_input();
    context.every(2s, [&context] { context.resume_input(); });
  };
  bolt("a", hop, stall).shuffle_grouping("source").shuffle_grouping("b");
  bolt("b", hop).shuffle_grouping("a");
  feed.add_range(50'000);
  feed.is_closed = true;
  LocalCluster cluster(builder.build("t"));
  cluster.advance(1s);
  EXPECT_EQ(cluster.stats("a").executed, 0U);
  cluster.run_to_end();
  EXPECT_EQ(feed.acked.size(), 50'000U);
  EXPECT_EQ(cluster.stats("b").executed, 50'000U * kHops / 2);
}

TEST_F(Complaints, AQueueCausesNoTimeoutAndYetADropIsSoonNoticed) {
  const Execute slow = [](TaskContext& context, const Tuple& input, Collector& out) {
    if (input.get<int>(0) != 3) out.ack(input);
    context.pause_input();
  };
  const Prepare every_10ms = [](TaskContext& context) {
    context.every(10ms, [&context] { context.resume_input(); });
  };
  bolt("slow", slow, every_10ms).shuffle_grouping("source");
  feed.add_range(1000);
  LocalCluster cluster(builder.build("t", Config().set_message_timeout(2s)));
  cluster.advance(3s);
  EXPECT_THAT(feed.failed, ::testing::ElementsAre(3));
  EXPECT_LT(feed.acked.size(), 400U);
  cluster.advance(8s);
  EXPECT_EQ(feed.failed.size(), 1U);
  EXPECT_EQ(feed.acked.size(), 999U);
}

TEST_F(Complaints, StatisticsSayWhyAndWhereTuplesFailed) {
  const auto relay_unless = [](int below, int from, bool fails) -> Execute {
    return [=](TaskContext&, const Tuple& input, Collector& out) {
      if (const int n = input.get<int>(0); n >= from && n < below)
        return fails ? out.fail(input) : void();
      out.emit(input, {input[0]});
      out.ack(input);
    };
  };
  bolt("failer", relay_unless(10, 0, true)).shuffle_grouping("source");
  bolt("dropper", relay_unless(27, 20, false)).shuffle_grouping("failer");
  bolt("blameless", acks).shuffle_grouping("dropper");
  feed.add_range(100);
  LocalCluster cluster(builder.build("t"));
  cluster.advance(1min);
  const auto blame = [&](std::string_view name) {
    const ComponentStats stats = cluster.stats(name);
    return std::pair<int, int>(stats.failed, stats.timed_out + stats.unsettled);
  };
  EXPECT_EQ(cluster.stats("source").timed_out, 7U);
  EXPECT_EQ(blame("source"), std::pair(10, 7));
  EXPECT_EQ(blame("failer"), std::pair(10, 0));
  EXPECT_EQ(blame("dropper"), std::pair(0, 7));
  EXPECT_EQ(blame("blameless"), std::pair(0, 0));
}

TEST_F(Complaints, ABlockedBoltStopsNoTicksOrTimeouts) {
  std::map<std::string, int> ticks;
  const Execute relay = [&](TaskContext& context, const Tuple& input, Collector& out) {
    if (input.is_tick()) return void(++ticks[context.component()]);
    if (context.component() == "blocked") out.emit({std::string(1000, 'x')});
    if (context.component() == "blocked") out.ack(input);
  };
  TaskContext* plug = nullptr;
  Feed other{.waiting = {1}};
  builder.set_spout<FedSpout>("other", &other);
  bolt("free", relay).shuffle_grouping("other").config(Config().set_tick(1s));
  bolt("blocked", relay).shuffle_grouping("source").config(Config().set_tick(1s));
  bolt("plug", acks, [&](TaskContext& context) {
    (plug = &context)->pause_input();
  }).shuffle_grouping("blocked");
  feed.add_range(20'000);
  LocalCluster cluster(builder.build("t", Config().set_message_timeout(2s)));
  cluster.advance(10s);
  EXPECT_EQ(ticks["free"], 10);
  EXPECT_EQ(ticks["blocked"], 0);
  EXPECT_EQ(other.failed.size(), 1U);
  EXPECT_EQ(cluster.stats("blocked").back_pressure_time, 10s);

  plug->resume_input();
  cluster.advance(3s);
  EXPECT_GE(ticks["blocked"], 3);
  EXPECT_EQ(feed.acked.size(), 20'000U);
}

}  // namespace
}  // namespace millrace::testing
