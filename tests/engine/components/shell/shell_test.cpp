#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "engine/components/shell/backlog.h"
#include "tests/damage.h"
#include "tests/engine/components/shell/models.h"
#include "topo/flux/scalars.h"
#include "topo/plan.h"
#include "topo/yaml_reader.h"

namespace millrace::shell::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string& seeds() {
  static const std::string kFolder = MILLRACE_SOURCE_DIR "/tests/engine/components/shell/";
  return kFolder;
}

TEST(ChildMessages, AreReadAsStormReadsThem) {
  EXPECT_THAT(
      transcript_of("\n{\"command\": \"emit\",\r\n\"tuple\": [1.0, \"NaN\", NaN], \"id\": [1, "
                    "\"a\"]}\r\nend\r\n"
                    R"({"tuple": [], "task": 3, "anchors": "7", "stream": null, "command": "emit"})"
                    "\nend\n{\"command\": \"sync\"}\nend",
                    5),
      ElementsAre(R"([1,"[1,\"a\"]","default",0,true,[],[1.0,"NaN",null]])",
                  R"([1,"","default",3,false,["7"],[]])"));
}

TEST(ChildMessages, ThatAreFaultyAreQuoted) {
  for (const auto& [text, fault] :
       Options::Pairs{{"", "is not JSON"},
                      {"{}", "has no 'command'"},
                      {R"({"command": 1})", "is no text"},
                      {R"({"task": -1})", "no task's number"},
                      {R"({"tuple": {}})", "is no list"},
                      {R"({"id": 123456789012345678901})", "over 64 bits"}}) {
    EXPECT_THAT(
        transcript_of(text + "\nend\n", 1),
        ElementsAre(testing::AllOf(HasSubstr(fmt::format("'{}'", text)), HasSubstr(fault))));
  }
}

TEST(ChildMessages, DamagedOnesReadAlikeInAnyPieces) {
  millrace::test::expect_on_damaged_seeds(seeds() + "multilang_seeds", [](std::string_view bytes) {
    check_messages(bytes);
    return true;
  });
}

TEST(FluxFiles, DamagedOnesGiveAnErrorOrAGraphThatConverts) {
  EXPECT_TRUE(check_flux(read_whole_file(seeds() + "flux_seeds/everything", kMiB).value()));
  millrace::test::expect_on_damaged_seeds(seeds() + "flux_seeds", [](std::string_view text) {
    check_flux(text);
    return true;
  });
}

TEST(FluxFiles, GiveValuesTheTypesOfYaml11) {
  Diagnostics found;
  const auto tree = topo::parse_yaml(
      R"([1_000, -0x1f, 017, 09, +3, 1e3, .5, 1.2.3, Off, 'on', !!str 5, ~, '', -, "a\tb", {k: ''}])",
      "t", found);
  EXPECT_EQ(
      topo::flux::json_of(tree.value()),
      R"([1000,-31,15,"09",3,1000.0,0.5,"1.2.3",false,"on","5",null,"","-","a\u0009b",{"k":""}])");
}

/// A child that takes its messages in turn, and is always given as much as it may have.
class FedChild {
 public:
  explicit FedChild(Duration timeout) : backlog(timeout, 0) {}

  void work(Duration each, bool acks) {
    while (!backlog.is_full()) {
      pipe_.push_back(backlog.add(now));
      if (backlog.is_heartbeat_due()) send_heartbeat();
    }
    if (backlog.needs_closing_heartbeat() || (!acks && !backlog.awaits_sync())) send_heartbeat();
    const uint64_t input = pipe_.front();
    pipe_.pop_front();
    now += input == kHeartbeat ? 0s : each;
    if (input != kHeartbeat && !acks) return;
    longest_silence = std::max(longest_silence, now - std::exchange(heard_at_, now));
    const uint64_t before = backlog.passed();
    input == kHeartbeat ? backlog.on_sync(now) : backlog.pass(input, now);
    for (uint64_t at = before + 1; at <= backlog.passed(); ++at) backlog.note_settled(at == input);
  }

  Backlog backlog;
  Instant now{};
  Duration longest_silence{};
  uint64_t heartbeats = 0;

 private:
  static constexpr uint64_t kHeartbeat = 0;

  void send_heartbeat() {
    pipe_.push_back(kHeartbeat);
    backlog.add_heartbeat();
    ++heartbeats;
  }

  std::deque<uint64_t> pipe_;
  Instant heard_at_{};
};

TEST(Backlog, NeverLetsAChildOfUpTo125MillisecondsAnInputSeemHung) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 dice(seed);
    const Duration timeout = 250ms * (1 + dice() % 120);
    FedChild child(timeout);
    for (int phase = 0; phase < 10; ++phase) {
      const Duration each = Duration(125ms) / (1 << dice() % 14);
      const bool acks = dice() % 2 == 0;
      for (auto steps = dice() % 3000; steps > 0; --steps) child.work(each, acks);
    }
    ASSERT_LE(child.longest_silence, timeout) << "seed " << seed;
    ASSERT_EQ(child.backlog.take_work(child.now), child.now - Instant()) << "seed " << seed;
  }
}

TEST(Backlog, GivesASlowerOneAHeartbeatAfterEachInput) {
  FedChild child(2s);
  for (int step = 0; step < 1000; ++step) child.work(1900ms, false);
  EXPECT_EQ(child.longest_silence, 1900ms);
  EXPECT_LE(child.backlog.sent() - child.backlog.passed(), Backlog::kMinWindow);
}

TEST(Backlog, CostsAFastChildFewHeartbeats) {
  for (const bool acks : {true, false}) {
    FedChild child(30s);
    for (int step = 0; step < 100'000; ++step) child.work(20us, acks);
    EXPECT_LT(child.heartbeats, 1000U);
  }
}

TEST(Placement, LeavesChildrenTheCpusThatTheExecutorsDoNotNeed) {
  const auto pinned = [](unsigned cpus, unsigned children) {
    Diagnostics found;
    const auto graph = topo::read_yaml(
        fmt::format("spouts: {{in: {{type: generate, load: 1}}}}\n"
                    "bolts: {{work: {{type: shell, command: [a], from: in, parallelism: {}}}}}",
                    children),
        "t", {}, catalog(), found);
    const auto machine = topo::Machine::synthetic(fmt::format("core:{} pu:1", cpus));
    return make_plan(graph.value(), machine, std::nullopt, found).value().cores.front().size();
  };
  EXPECT_EQ(pinned(1, 4), 1U);
  EXPECT_EQ(pinned(2, 4), 1U);
  EXPECT_EQ(pinned(16, 4), 5U);
  EXPECT_EQ(pinned(16, 20), 3U);
  EXPECT_EQ(pinned(16, 200), 8U);
}

}  // namespace
}  // namespace millrace::shell::test
