// Back-pressure, large tuples and cycles.
#include <gmock/gmock.h>

#include "tests/engine/runtime/distance.h"

namespace millrace::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

const std::vector<StreamSpec> kNumberStream = {{.fields = {"n"}}};

using Flow = AtEachDistance;

TEST_P(Flow, AStalledBoltHoldsBackItsSpoutAndNoOther) {
  struct Counts {
    std::atomic<uint64_t> emitted;
    std::atomic<uint64_t> others;
    uint64_t emitted_while_stalled;
  };
  constexpr uint64_t kCount = 500'000;
  Shared<Counts> counts;
  rig.add("numbers", Numbers{.count = kCount});
  rig.add("watched",
          Numbers{.count = kCount, .emit = [&](TaskContext&, SpoutCollector& out, uint64_t n) {
                    ++counts->emitted;
                    out.emit({n});
                  }});
  rig.add("other",
          Script{.execute = [&](TaskContext&, const Tuple&, Collector&) { ++counts->others; }});
  rig.add("stalled",
          Script{.execute = [](TaskContext&, const Tuple&, Collector&) {},
                 .prepare =
                     [&](TaskContext& context) {
                       context.pause_input();
                       context.every(1ms, [&] {
                         if (counts->others < kCount || counts->emitted_while_stalled > 0) return;
                         counts->emitted_while_stalled = counts->emitted;
                         context.resume_input();
                       });
                     }});
  run_to_end(R"(
guarantee: at-most-once
spouts: {watched: {type: watched, NEAR}, free: {type: numbers, NEAR}}
bolts: {stalled: {type: stalled, from: watched, FAR}, other: {type: other, from: free, FAR}}
)");
  EXPECT_LT(counts->emitted_while_stalled, kCount / 5);
  EXPECT_EQ(rig.count("stalled", "executed"), kCount);
}

TEST_P(Flow, ABurstFromOneExecuteIsParkedAndKeepsItsOrder) {
  constexpr int64_t kBurst = 300'000;
  Shared<int64_t> in_order;
  rig.add("numbers", Numbers{.count = 2});
  rig.add("burst", Script{kNumberStream, [](TaskContext&, const Tuple& input, Collector& out) {
                            const int64_t first = input[0].as_int() * kBurst;
                            for (int64_t n = first; n < first + kBurst; ++n) out.emit(input, {n});
                            out.ack(input);
                          }});
  rig.add("sink", Script{.execute = [&](TaskContext&, const Tuple& input, Collector& out) {
            if (input[0].as_int() == *in_order) ++*in_order;
            out.ack(input);
          }});
  run_to_end(R"(
spouts: {source: {type: numbers, NEAR}}
bolts: {burst: {type: burst, from: source, NEAR}, sink: {type: sink, from: burst, FAR}}
)");
  EXPECT_EQ(*in_order, 2 * kBurst);
  EXPECT_EQ(rig.count("source", "acked"), 2U);
}

TEST_P(Flow, ALargeFinalFlushResumesOverManyTurns) {
  Shared<int> calls;
  rig.add("numbers", Numbers{.count = 1});
  rig.add("hoard", Script{.outputs = kNumberStream,
                          .execute = [](TaskContext&, const Tuple& input,
                                        Collector& out) { out.ack(input); },
                          .finish =
                              [&, left = 1'000'000](Ending, Collector& out) mutable {
                                ++*calls;
                                for (; left > 0 && !out.congested(); --left) out.emit({left});
                                return left == 0 ? Progress::done : Progress::more;
                              }});
  run_to_end(R"(
spouts: {source: {type: numbers, NEAR}}
bolts: {hoard: {type: hoard, from: source, NEAR}, sink: {type: discard, from: hoard, FAR}}
)");
  EXPECT_EQ(rig.count("sink", "executed"), 1'000'000U);
  EXPECT_GT(*calls, 1);
  EXPECT_EQ(rig.copies("fragment"), 0U);
}

std::string text_for(uint64_t n) {
  static constexpr std::array<size_t, 8> kSizes = {0,         1400,           9000, 1,
                                                   16 * kKiB, kMaxTupleBytes, 3,    3 * kMiB};
  // After the fixed sizes come all those about a jumbo packet's.
  std::string text(n < kSizes.size() ? kSizes[n] : 7900 + n, '\0');
  for (size_t at = 0; at < text.size(); at += 61) text[at] = static_cast<char>(at / 61 + n);
  return text;
}

TEST_P(Flow, TuplesOfEverySizeArriveWholeAndInOrder) {
  constexpr uint64_t kCount = 1200;
  Shared<uint64_t> intact;
  rig.add("numbers",
          Numbers{.count = kCount, .emit = [](TaskContext&, SpoutCollector& out, uint64_t n) {
                    out.emit({text_for(n)}, {.id = n});
                  }});
  rig.add("sink", Script{.execute = [&](TaskContext&, const Tuple& input, Collector& out) {
            if (input[0].as_string() == text_for(*intact)) ++*intact;
            out.ack(input);
          }});
  run_to_end(
      "spouts: {source: {type: numbers, NEAR}}\nbolts: {sink: {type: sink, from: source, FAR}}");
  EXPECT_EQ(*intact, kCount);
  EXPECT_EQ(rig.copies("fragment") > 0, GetParam() == Distance::other_node);
  EXPECT_EQ(rig.copies("reassembly"), rig.copies("fragment"));
}

class Cycles : public AtEachDistance {
 protected:
  /// A tuple goes round `laps` times, and each lap turns it into `fan_out`.
  cli::Ending circulate(uint64_t roots, int64_t laps, int fan_out) {
    rig.add("numbers",
            Numbers{.count = roots, .emit = [](TaskContext&, SpoutCollector& out, uint64_t n) {
                      out.emit({0}, {.id = n});
                    }});
    rig.add("lap", Script{kNumberStream, [=](TaskContext&, const Tuple& input, Collector& out) {
                            const int64_t hop = input[0].as_int();
                            for (int copy = 0; copy < fan_out && hop < 2 * laps; ++copy) {
                              out.emit(input, {hop + 1});
                            }
                            out.ack(input);
                          }});
    return run(R"(
spouts: {source: {type: numbers, NEAR}}
bolts: {ping: {type: lap, from: [source, pong], NEAR}, pong: {type: lap, from: ping, FAR}}
)");
  }
};

TEST_P(Cycles, EndOnceEveryTreeHasGoneRound) {
  const cli::Ending ending = circulate(5000, 10, 1);
  EXPECT_EQ(ending.outcome, Outcome::finished) << ending.error;
  EXPECT_EQ(rig.count("pong", "executed"), 50'000U);
  EXPECT_EQ(rig.count("ping", "dropped"), 0U);
}

TEST_P(Cycles, AJamFailsTheRunAndNamesItsMembers) {
  EXPECT_THAT(circulate(10, 50, 2).error, HasSubstr("the cycle of 'ping', 'pong' is jammed"));
}

MILLRACE_AT_EACH_DISTANCE(Flow);
MILLRACE_AT_EACH_DISTANCE(Cycles);

}  // namespace
}  // namespace millrace::testing
