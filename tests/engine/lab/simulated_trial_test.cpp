// Whole trials on a simulated clock, where each figure is known beforehand.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/lab/assessment.h"
#include "engine/lab/instruments.h"
#include "tests/engine/runtime/rig.h"
#include "tests/engine/runtime/simulated_node.h"

namespace millrace::testing {
namespace {

using namespace std::chrono_literals;
using lab::HopKind;

// Tuple N is due at N times 100 us, and the first 1,000 are the warm-up.
constexpr lab::Load kLoad{.per_second = 10'000, .warm_up = 100ms, .duration = 1s};
constexpr std::string_view kSpout = "spouts: {in: {type: numbers}}\n";
constexpr std::string_view kSink = "bolts: {out: {type: sink, from: in}}";

class SimulatedTrial : public ::testing::Test {
 protected:
  SimulatedTrial() {
    rig_.add("sink", Script{.execute = [this](TaskContext&, const Tuple& input, Collector& out) {
               on_tuple(input, out);
               out.ack(input);
             }});
    rig_.add("unanchored", Script{.outputs = {{.fields = {"n"}}},
                                  .execute = [](TaskContext&, const Tuple& input, Collector& out) {
                                    out.emit({input[0]});
                                  }});
  }

  lab::Trial run(std::string_view top, std::string_view bolts = kSink) {
    rig_.add("numbers", numbers);
    const topo::Graph graph = rig_.read(std::string(top).append(kSpout).append(bolts));
    const auto machine = topo::Machine::synthetic("pack:1 core:4 pu:1");
    const topo::Plan plan = plan_for(graph, machine);
    const lab::Experiment experiment{.spouts = {{0, {}}}};
    lab::Timeline timeline(kLoad);
    std::deque<lab::Instruments> instruments;
    std::deque<SimulatedNode> nodes;
    for (uint32_t node = 0; node < graph.nodes.size(); ++node) {
      const auto probes =
          instruments.emplace_back(graph, node, experiment, kLoad, timeline).probes();
      nodes.emplace_back(runtime::NodeRequest{.graph = graph,
                                              .plan = plan,
                                              .machine = machine,
                                              .registry = rig_.registry(),
                                              .node = node,
                                              .probes = probes},
                         network, "");
    }
    const auto runs = [](const SimulatedNode& node) { return !node.outcome(); };
    for (const Instant end = network.now + 10s;
         std::ranges::any_of(nodes, runs) && network.now < end; network.now += 2us) {
      for (SimulatedNode& node : nodes) node.step();
    }
    lab::Tally tally;
    for (size_t node = 0; node < nodes.size(); ++node) {
      EXPECT_TRUE(nodes[node].outcome());
      error += nodes[node].error();
      nodes[node].close();
      tally.merge(instruments[node].tally());
    }
    return assess(graph, kLoad, tally, {}, default_headline(graph, tally), true);
  }

  void stall_at(int64_t number) {
    on_tuple = [this, number](const Tuple& input, Collector&) {
      if (input[0].as_int() == number) network.now += 50ms;
    };
  }

  net::SimulatedNetwork network{1};
  Numbers numbers{.count = 1'000'000};
  std::function<void(const Tuple&, Collector&)> on_tuple = [](const Tuple&, Collector&) {};
  std::string error;

 private:
  Rig rig_;
};

const Histogram& hop(const lab::Trial& trial, HopKind kind, std::string_view place) {
  for (const lab::Hop& each : trial.hops) {
    if (each.kind == kind && each.place == place) return each.latency;
  }
  throw std::out_of_range("no hop at " + std::string(place));
}

double milliseconds(Duration time) { return seconds_of(time) * 1e3; }

// The 500 tuples that fall due during the stall wait 50 ms, 49.9 ms and so on. A closed loop would
// show one slow tuple in 10,000.
void expect_stall(const Histogram& latency) {
  EXPECT_EQ(latency.samples(), 10'000);
  EXPECT_LT(latency.quantile(0.94), 100us);
  EXPECT_NEAR(milliseconds(latency.quantile(0.97)), 20, 0.5);
  EXPECT_NEAR(milliseconds(latency.quantile(0.99)), 40, 0.5);
  EXPECT_NEAR(milliseconds(latency.quantile(0.999)), 49, 0.5);
  EXPECT_NEAR(milliseconds(latency.max()), 50, 0.1);
}

TEST_F(SimulatedTrial, AStallOf50MillisecondsShowsInTheRightPercentiles) {
  stall_at(5000);
  const lab::Trial trial = run("guarantee: at-most-once\n");
  EXPECT_EQ(trial.ends.front().component, "out");
  expect_stall(trial.ends.front().latency);
  EXPECT_EQ(trial.due, 10'000);
  EXPECT_EQ(trial.unsent + trial.lost + trial.replayed, 0);
  EXPECT_NEAR(trial.achieved_per_second, 10'000, 2);
  const Histogram& execute = hop(trial, HopKind::execute, "out");
  EXPECT_EQ(execute.max(), 50ms);
  EXPECT_EQ(execute.quantile(0.9999), 0ms);
  // The one clock has held the spout up too.
  EXPECT_NEAR(milliseconds(hop(trial, HopKind::source, "in").quantile(0.99)), 40, 0.5);
}

TEST_F(SimulatedTrial, MaxPendingDoesNotHideAStall) {
  stall_at(5000);
  const lab::Trial trial = run("config: {max_pending: 8}\n");
  ASSERT_EQ(trial.ends.size(), 2);
  for (const lab::End& end : trial.ends) expect_stall(end.latency);
}

TEST_F(SimulatedTrial, AnUnanchoredEmitKeepsItsInputsDueTime) {
  stall_at(5000);
  expect_stall(run("guarantee: at-most-once\n",
                   "bolts: {pass: {type: unanchored, from: in}, out: {type: sink, from: pass}}")
                   .ends.front()
                   .latency);
}

TEST_F(SimulatedTrial, AStallInTheWarmUpIsLeftOut) {
  stall_at(100);
  EXPECT_LT(run("").ends.front().latency.max(), 100us);
}

TEST_F(SimulatedTrial, ASlowNetworkShowsInTheLinkAndNotInTheQueues) {
  network.faults.delay = 300us;
  const lab::Trial trial =
      run("nodes: {a: {}, b: {}}\n", "bolts: {out: {type: sink, from: in, node: b}}");
  const Histogram& link = hop(trial, HopKind::link, "in -> out");
  EXPECT_EQ(link.samples(), 10'000);
  EXPECT_NEAR(milliseconds(link.quantile(0.5)), 0.3, 0.01);
  EXPECT_LT(hop(trial, HopKind::queue, "in -> out").quantile(0.99), 20us);
  EXPECT_LT(hop(trial, HopKind::queue, "in -> out (to leave)").quantile(0.99), 20us);
  EXPECT_NEAR(milliseconds(trial.ends.at(0).latency.quantile(0.5)), 0.3, 0.02);
  EXPECT_NEAR(milliseconds(trial.ends.at(1).latency.quantile(0.5)), 0.6, 0.03);
}

TEST_F(SimulatedTrial, UnderOverloadWhatWasNeverSentStillCounts) {
  on_tuple = [this](const Tuple&, Collector&) { network.now += 1ms; };
  const lab::Trial trial = run("config: {max_pending: 8}\n");
  EXPECT_EQ(trial.due, 10'000);
  EXPECT_NEAR(trial.achieved_per_second, 1000, 20);
  // By the cutoff, at 2.1 s, it has sent 2,100 of 11,000. The median tuple was due at 0.6 s.
  EXPECT_NEAR(static_cast<double>(trial.unsent), 8900, 40);
  const lab::End& end = trial.ends.front();
  EXPECT_EQ(end.latency.samples(), 10'000);
  EXPECT_NEAR(milliseconds(end.latency.quantile(0.5)), 1450, 50);
  EXPECT_THAT(end.caveat, ::testing::HasSubstr("lower bound"));
}

TEST_F(SimulatedTrial, ASpoutThatEmitsInBulkIsStillPaced) {
  numbers.emit = [](TaskContext&, SpoutCollector& out, uint64_t call) {
    for (uint64_t n = call * 7; n < call * 7 + 7; ++n) out.emit({n}, {.id = n});
  };
  std::vector<Instant> times;
  on_tuple = [&](const Tuple& input, Collector&) {
    ASSERT_EQ(input[0].as_int(), times.size());
    times.push_back(network.now);
  };
  EXPECT_EQ(run("").lost, 0);
  ASSERT_EQ(times.size(), 11'000);
  for (int64_t n = 0; n < 11'000; ++n) ASSERT_LT(abs(times[n] - times[0] - n * 100us), 50us) << n;
}

TEST_F(SimulatedTrial, AReplayKeepsItsDueTimeAndTakesNoPlaceInTheSchedule) {
  std::map<int64_t, Instant> failed;
  on_tuple = [&](const Tuple& input, Collector& out) {
    if (input[0].as_int() % 1000 != 999) return;
    const auto [first, is_new] = failed.emplace(input[0].as_int(), input.due());
    EXPECT_EQ(first->second, input.due());
    if (is_new) out.fail(input);
  };
  const lab::Trial trial = run("");
  EXPECT_EQ(trial.replayed, 10);
  EXPECT_EQ(trial.lost, 0);
  EXPECT_EQ(failed.rbegin()->first, 10'999);
  EXPECT_EQ(trial.ends.at(1).latency.samples(), 10'000);
}

TEST_F(SimulatedTrial, AnUntrackedTupleThatFailsIsLost) {
  on_tuple = [](const Tuple& input, Collector& out) {
    if (input[0].as_int() % 1000 == 500) out.fail(input);
  };
  EXPECT_EQ(run("guarantee: at-most-once\n").lost, 10);
}

TEST_F(SimulatedTrial, InputThatCannotBeRepeatedSaysHowMuchIsNeeded) {
  numbers.count = 50;
  run("");
  EXPECT_THAT(error, ::testing::ContainsRegex("ended after 50 tuples.*give it 11000"));
}

}  // namespace
}  // namespace millrace::testing
