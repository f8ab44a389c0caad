// Nodes that are started with --node, and one of them again while the others run on.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <random>
#include <thread>

#include "tests/end_to_end/sandbox.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kCopy = R"(
spouts: {lines: {type: lines, path: in, rate: "${rate:-10000}", node: a}}
bolts: {out: {type: write, from: lines, path: out, format: raw, node: b}}
)";
constexpr std::string_view kDurableCopy = R"(
spouts: {lines: {type: lines, path: in, rate: "${rate:-10000}", node: a}}
channels: {journal: {type: file, from: lines, dir: data, node: b}}
bolts: {out: {type: write, from: journal, path: out, format: raw, node: b}}
)";

class Rejoining : public Sandbox {
 protected:
  Rejoining() { must("seq 20000 >in"); }

  /// Each test process has a loopback address of its own.
  void make_topology(std::string_view rest, std::string_view nodes = "ab") {
    std::string text = "name: t\nnodes:\n";
    for (const char node : nodes) {
      text += fmt::format("  {}: {{transport: udp, address: '127.78.{}.{}:{}'}}\n", node,
                          getpid() / 250 % 250, getpid() % 250 + 1, 7400 + 100 * (node - 'a'));
    }
    write("t.yaml", text.append(rest));
  }

  /// Kills the node's process first, if it has one.
  void start(char node, const std::string& options = "", const std::string& prefix = "") {
    job(node).reset();
    job(node) = std::make_unique<Job>(
        directory, fmt::format("exec {2} ./millrace run t.yaml --node {0} {1} 2>>{0}.log", node,
                               options, prefix));
  }

  void start_both_and_await_output() {
    start('a');
    start('b');
    ASSERT_TRUE(grows());
  }

  bool grows() {
    return eventually(
        [&, before = read("out").size()] { return read("out").size() > before + 500; });
  }
  bool logs(char node, const std::string& text) {
    return eventually([&] { return log(node).find(text) != std::string::npos; });
  }
  std::string log(char node) const { return read(fmt::format("{}.log", node)); }
  std::unique_ptr<Job>& job(char node) { return jobs_.at(node - 'a'); }

  void expect_every_line() {
    EXPECT_EQ(job('a')->wait(), 0) << log('a');
    EXPECT_EQ(job('b')->wait(), 0) << log('b');
    must("sort -nu out | cmp - in");
  }

 private:
  std::array<std::unique_ptr<Job>, 3> jobs_;
};

TEST_F(Rejoining, ASinkThatRestartsAppendsAndLosesNoLine) {
  make_topology(kCopy);
  start_both_and_await_output();
  start('b');
  expect_every_line();
  EXPECT_THAT(log('a'), AllOf(HasSubstr("t.yaml:4: lost node 'b'"), HasSubstr("node 'b' is back")));
  EXPECT_THAT(log('b'), HasSubstr("joining the run that is under way"));
}

TEST_F(Rejoining, ASourceWithNoStoredPositionWarnsAndReadsAgain) {
  make_topology(kCopy);
  start_both_and_await_output();
  start('a', "--set rate=0");
  expect_every_line();
  EXPECT_THAT(log('a'), HasSubstr("reads its input again; expect duplicates"));
}

TEST_F(Rejoining, ASourceGoesOnFromWhatTheRunningChannelHasCommitted) {
  make_topology(kDurableCopy);
  start_both_and_await_output();
  ASSERT_TRUE(eventually([&] { return read("out").find("\n5000\n") != std::string::npos; }));
  start('a', "--set rate=0");
  expect_every_line();
  EXPECT_EQ(must("grep -cx 4000 out"), "1\n");
}

TEST_F(Rejoining, TwentyKillsOfEitherNodeLoseNoLine) {
  must("seq 100000 >in; umask 077; echo 0123456789abcdef0123 >secret");
  make_topology(std::string(kDurableCopy) + "key: secret\n");
  start_both_and_await_output();
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed());
  for (int kills = 0; kills < 20; ++kills) {
    start(random() % 2 == 0 ? 'a' : 'b');
    ASSERT_TRUE(grows()) << log('a') << log('b');
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 50'000));
  }
  start('a', "--set rate=0");
  expect_every_line();
}

TEST_F(Rejoining, ANodeMayComeBackWithOtherCores) {
  make_topology(R"(
spouts: {lines: {type: lines, path: in, rate: 10000, node: a}}
bolts:
  words: {type: split, from: lines, parallelism: 2, node: b}
  out: {type: write, from: words, path: out, format: raw, node: a}
)");
  start_both_and_await_output();
  start('b', "",
        "taskset -c $(sed -n 's/^Cpus_allowed_list:\\s*\\([0-9]*\\).*/\\1/p' /proc/self/status)");
  ASSERT_TRUE(logs('a', "is back") && grows());
  start('b');
  expect_every_line();
}

TEST_F(Rejoining, ANodeThatWasOnlyCutOffGoesOn) {
  make_topology(std::string(kCopy) + "config: {peer_timeout: 1s}\n");
  start_both_and_await_output();
  job('b')->signal(SIGSTOP);
  ASSERT_TRUE(logs('a', "lost node 'b': it was silent for 1s; waiting"));
  job('b')->signal(SIGCONT);
  expect_every_line();
  EXPECT_THAT(log('b'), Not(HasSubstr("lost node")));
}

TEST_F(Rejoining, TheWaitCanBeLimited) {
  make_topology(std::string(kCopy) + "config: {peer_timeout: 1s, rejoin_timeout: 200ms}\n");
  start_both_and_await_output();
  job('b').reset();
  EXPECT_EQ(job('a')->wait(), 1);
  EXPECT_THAT(log('a'), HasSubstr("start all nodes again"));
}

TEST_F(Rejoining, AStopWhileAPeerIsLostIsNoCleanStop) {
  make_topology(std::string(kCopy) + "config: {peer_timeout: 1s}\n");
  start_both_and_await_output();
  job('b').reset();
  ASSERT_TRUE(logs('a', "lost node 'b'"));
  job('a')->signal(SIGTERM);
  EXPECT_EQ(job('a')->wait(), 1);
  EXPECT_THAT(log('a'), HasSubstr("stopped before it came back"));
}

TEST_F(Rejoining, AFiniteCountIsExactOrAbsent) {
  for (const char victim : {'a', 'b'}) {
    must("rm -f out a.log b.log");
    make_topology(std::string(kCopy.substr(0, kCopy.size() - 2)) + R"(,
  counts: {type: count, from: lines, by: [line], node: b},
  totals: {type: write, from: counts, path: totals, node: b}})");
    start_both_and_await_output();
    start(victim);
    EXPECT_EQ(job('a')->wait(), 1);
    EXPECT_EQ(job('b')->wait(), 1);
    EXPECT_THAT(log(victim),
                AllOf(HasSubstr("'counts'"), HasSubstr("`state`"), HasSubstr("--fresh")));
    EXPECT_EQ(read("totals"), "");
  }
}

constexpr std::string_view kCountBesideCopy = R"(
config: {peer_timeout: "${timeout:-10s}"}
spouts: {lines: {type: lines, path: in, rate: 10000, node: a}}
channels: {queue: {type: memory, from: lines, node: a}}
bolts:
  out: {type: write, from: "${source:-lines}", path: out, format: raw, node: b}
  counts: {type: count, from: lines, by: [line], emit: final, node: a}
  totals: {type: write, from: counts, path: totals, format: tsv, node: a}
  spare: {type: discard, from: queue, node: a}
)";

TEST_F(Rejoining, ReplaysDoNotSpoilACountOnAnotherBranch) {
  make_topology(kCountBesideCopy);
  start_both_and_await_output();
  start('b');
  EXPECT_EQ(job('a')->wait(), 1);
  EXPECT_THAT(log('a'), HasSubstr("the results of 'counts' would be wrong"));
  EXPECT_EQ(read("totals"), "");
}

TEST_F(Rejoining, AChannelShieldsACountFromReplays) {
  make_topology(kCountBesideCopy);
  start('a', "--set source=queue");
  start('b', "--set source=queue");
  ASSERT_TRUE(grows());
  start('b', "--set source=queue");
  expect_every_line();
  must("sed 's/$/\\t1/' in | cmp - <(sort -n totals)");
}

TEST_F(Rejoining, APauseThatWouldSpoilACountEndsBothNodes) {
  make_topology(kCountBesideCopy);
  start('a', "--set timeout=1s");
  start('b', "--set timeout=1s");
  ASSERT_TRUE(grows());
  job('b')->signal(SIGSTOP);
  EXPECT_EQ(job('a')->wait(), 1);
  job('b')->signal(SIGCONT);
  EXPECT_EQ(job('b')->wait(), 1);
  EXPECT_THAT(log('a'), HasSubstr("replays would make the results of 'counts' wrong"));
}

TEST_F(Rejoining, AStreamWarnsOfWhatItsStatefulBoltsMayLoseOrRepeat) {
  make_topology(R"(
spouts: {numbers: {type: generate, rate: 1000, node: a}}
bolts:
  counts: {type: count, from: numbers, by: [n], emit: each, node: a}
  out: {type: write, from: counts, path: out, node: b}
  beside: {type: count, from: numbers, by: [n], node: a}
  spare: {type: discard, from: beside, node: a}
)");
  start_both_and_await_output();
  start('b');
  ASSERT_TRUE(logs('a', "is back") && grows());
  EXPECT_THAT(log('a'), AllOf(HasSubstr("results that 'counts' had sent there may be lost"),
                              HasSubstr("'beside' may take replayed tuples twice")));
}

constexpr std::string_view kThreeHops = R"(
spouts: {lines: {type: lines, path: in, node: a}}
bolts:
  words: {type: split, from: lines, node: b}
  out: {type: write, from: words, path: out, format: raw, node: c}
)";

TEST_F(Rejoining, ANodeThatDiesBeforeAllHaveMetIsMissedAndReplaced) {
  make_topology(std::string(kThreeHops) + "config: {peer_timeout: 1s}\n", "abc");
  start('a');
  start('b');
  ASSERT_TRUE(logs('a', "waiting for node 'c'") && logs('b', "waiting for node 'c'"));
  job('b').reset();
  ASSERT_TRUE(logs('a', "lost node 'b'"));
  start('c');
  ASSERT_TRUE(logs('c', "waiting for node 'b'"));
  start('b');
  EXPECT_EQ(job('c')->wait(), 0) << log('c');
  expect_every_line();
}

TEST_F(Rejoining, ARestartWhileTasksOpenFailsEveryNode) {
  make_topology(std::string(kThreeHops) + "config: {peer_timeout: 1m}\n", "abc");
  start('a');
  start('b');
  ASSERT_TRUE(logs('a', "waiting for node 'c'") && logs('b', "waiting for node 'c'"));
  job('b').reset();
  start('c');
  ASSERT_TRUE(logs('c', "waiting for node 'b'"));

  start('b');
  EXPECT_EQ(job('a')->wait(), 1);
  for (const char node : {'b', 'c'}) {
    EXPECT_EQ(job(node)->wait(), 1);
    EXPECT_THAT(log(node), HasSubstr("restarted while the run was starting"));
  }
}

TEST_F(Rejoining, AtMostOnceRepeatsNothing) {
  make_topology(std::string(kCopy) + "guarantee: at-most-once\n");
  start_both_and_await_output();
  start('b');
  ASSERT_TRUE(logs('a', "the tuples that it held are lost") && logs('a', "is back") && grows());
  start('a');
  EXPECT_EQ(job('b')->wait(), 1);
  EXPECT_THAT(log('b'), HasSubstr("`at-most-once` forbids"));
  EXPECT_EQ(must("sort out | uniq -d"), "");
}

TEST_F(Rejoining, AWrongNewcomerIsRefusedAndTheRightOneStillJoins) {
  make_topology(R"(
spouts: {lines: {type: lines, path: in, rate: 10000, node: a}}
bolts: {out: {type: write, from: lines, path: "${out:-out}", format: raw, node: b},
        more: {type: discard, from: lines, tasks: "${tasks:-1}", node: b}}
)");
  start_both_and_await_output();
  start('b', "--set tasks=2");
  EXPECT_EQ(job('b')->wait(), 1);
  EXPECT_THAT(log('b'), HasSubstr("different topology"));
  write("other", "not ours\n");
  start('b', "--set out=other");
  EXPECT_EQ(job('b')->wait(), 2);
  EXPECT_EQ(read("other"), "not ours\n");
  start('b');
  expect_every_line();
}

TEST_F(Rejoining, AnEmptiedChannelDoesNotJoinAFiniteRun) {
  make_topology(kDurableCopy);
  start_both_and_await_output();
  start('b', "--fresh");
  EXPECT_EQ(job('b')->wait(), 2);
  EXPECT_THAT(log('b'), HasSubstr("channel 'journal' holds nothing of their run"));
}

TEST_F(Rejoining, AKeyFileMayBeSavedInAnyUsualWay) {
  make_topology(std::string(kCopy) + "key: ${key}\n");
  must(R"(umask 077; printf '0123456789abcdef' >plain
    printf '\xef\xbb\xbf0123456789abcdef\r\n\r\n' >windows; echo short >short
    head -c 5000 /dev/zero >long)");
  for (const auto& [file, cause] : {std::pair{"short", "at least 16"}, {"long", "over 4096"}}) {
    const Result result = run(fmt::format("millrace run t.yaml --node a --set key={}", file));
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, AllOf(HasSubstr("t.yaml:8: the key file"), HasSubstr(cause)));
  }
  start('a', "--set key=plain --set rate=0");
  start('b', "--set key=windows --set rate=0");
  expect_every_line();
}

}  // namespace
}  // namespace millrace::testing
