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
  void make_topology(std::string_view rest, std::string_view node_keys = "") {
    write("t.yaml",
          fmt::format("name: t\nnodes:\n"
                      "  a: {{transport: udp, address: '{0}:7400', {1}}}\n"
                      "  b: {{transport: udp, address: '{0}:7500', {1}}}\n{2}",
                      fmt::format("127.78.{}.{}", getpid() / 250 % 250, getpid() % 250 + 1),
                      node_keys, rest));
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
  std::array<std::unique_ptr<Job>, 2> jobs_;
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
