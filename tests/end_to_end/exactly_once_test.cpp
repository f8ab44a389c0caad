// Exactly-once under SIGKILL: each row is written once, and none is ever taken back.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>
#include <random>
#include <sstream>
#include <thread>
#include <unordered_map>

#include "tests/end_to_end/sandbox.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kHead = R"(
name: t
guarantee: exactly-once
state: {dir: "${data}", interval: 50ms}
)";

constexpr std::string_view kTwoNodes = R"(
spouts: {lines: {type: lines, path: "${input}", rate: "${rate}", parallelism: 2, node: a}}
bolts:
  words: {type: split, from: lines, parallelism: 2, node: a}
  counts:
    {type: count, from: {component: words, grouping: fields, fields: [word]}, by: [word],
     emit: each, parallelism: 2, tasks: 8, node: b}
  out: {type: write, from: counts, path: "${output}", node: "${sink:-a}"}
)";

constexpr std::string_view kWindows = R"(
spouts:
  trades:
    type: generate
    count: ${count}
    rate: ${rate}
    fields: {ts: sequence, symbol: key(40), size: 'int(1, 900)'}
bolts:
  bars:
    type: window
    from: {component: trades, grouping: fields, fields: [symbol]}
    by: [symbol]
    time: ts
    length: 600ms
    slide: 200ms
    compute: {trades: count, volume: sum(size), largest: max(size)}
    parallelism: 2
    tasks: 4
  out: {type: write, from: bars, path: "${output}", format: csv, header: true}
)";

constexpr std::string_view kChannels = R"(
spouts: {lines: {type: lines, path: "${input}", rate: "${rate}"}}
channels:
  journal: {type: file, from: lines, dir: "${data}-log", segment_size: 256KiB}
  queue: {type: memory, from: words, capacity: 4KiB}
bolts:
  words: {type: split, from: journal, parallelism: 2}
  counts:
    {type: count, from: {component: queue, grouping: fields, fields: [word]}, by: [word],
     emit: each, parallelism: 2, tasks: 8}
  out: {type: write, from: counts, path: "${output}"}
)";

/// The parameter is the number of kills. At kRate the input outlasts them all.
class ExactlyOnce : public Sandbox, public ::testing::WithParamInterface<int> {
 protected:
  static constexpr int kRate = 1000;

  ExactlyOnce() {
    make_text();
    must(fmt::format("for copy in $(seq {}); do cat kjv.txt; done >in", 1 + GetParam() / 25));
  }

  std::string command(int rate, const std::string& more = "") const {
    return fmt::format(
        "./millrace run {} --set input=in --set output=out --set data=data --set rate={} {} {}",
        file, rate, options, more);
  }
  std::unique_ptr<Job> start(int rate, const std::string& more = "") const {
    return std::make_unique<Job>(directory, fmt::format("exec {} 2>>log", command(rate, more)));
  }

  void make_topology(std::string_view body, const std::string& nodes = "") {
    file = "t.yaml";
    write(file, std::string(kHead).append(nodes).append(body));
  }

  /// Each test process has a loopback address of its own.
  static std::string nodes_on_loopback() {
    return fmt::format(
        "nodes:\n"
        "  a: {{transport: udp, address: '127.79.{0}.{1}:7400'}}\n"
        "  b: {{transport: udp, address: '127.79.{0}.{1}:7500'}}\n",
        getpid() / 250 % 250, getpid() % 250 + 1);
  }

  uintmax_t output_bytes() const {
    std::error_code missing;
    const uintmax_t bytes = std::filesystem::file_size(directory / "out", missing);
    return missing ? 0 : bytes;
  }
  bool grows() const {
    return eventually([&, before = output_bytes()] { return output_bytes() > before; });
  }
  void sleep_up_to(Clock::duration most) {
    std::this_thread::sleep_for(Clock::duration(random() % most.count()));
  }
  std::string log() const {
    const std::string all = read("log");
    return all.substr(all.size() - std::min<size_t>(all.size(), 2000));
  }

  /// A third of the kills come while the run starts, recovers or takes its first checkpoints. The
  /// rest come once it has committed rows, anywhere within the next few checkpoints.
  void kill_repeatedly(const std::function<void()>& kill_and_restart) {
    Clock::duration time_to_rows = 100ms;
    int lives_with_progress = 0;
    for (int kills = 0; kills < GetParam(); ++kills) {
      const Clock::time_point started = Clock::now();
      if (kills % 3 == 0) {
        sleep_up_to(time_to_rows / (1 + random() % 4));
      } else {
        ASSERT_TRUE(grows()) << log();
        time_to_rows = Clock::now() - started;
        sleep_up_to(200ms);
      }
      const size_t before = shown.size();
      ASSERT_NO_FATAL_FAILURE(kill_and_restart()) << "at kill " << kills;
      if (shown.size() > before) ++lives_with_progress;
    }
    EXPECT_GE(lives_with_progress, GetParam() * 2 / 3);
  }

  void expect_nothing_taken_back() {
    std::string now = read("out");
    ASSERT_TRUE(now.starts_with(shown)) << "the output was not a prefix of the next\n" << log();
    shown = std::move(now);
  }

  void kill_job(std::unique_ptr<Job>& job) {
    job->signal(SIGKILL);
    ASSERT_EQ(job->wait(), 128 + SIGKILL) << "it had ended by itself\n" << log();
    expect_nothing_taken_back();
  }

  void kill_the_whole_run(int rate = kRate) {
    std::unique_ptr<Job> job = start(rate);
    ASSERT_NO_FATAL_FAILURE(kill_repeatedly([&] {
      kill_job(job);
      job = start(rate);
    }));
    kill_job(job);
    run_to_the_end();
  }

  void run_to_the_end() {
    const size_t before = shown.size();
    ASSERT_EQ(start(0)->wait(), 0) << log();
    expect_nothing_taken_back();
    EXPECT_GT(shown.size(), before) << "the kills did not come before the end";
    EXPECT_EQ(must("find data -name '*.rows'"), "");
  }

  /// Each word's rows count from 1 to how often the input has it.
  void expect_each_row_once() const {
    std::unordered_map<std::string, std::pair<uint64_t, uint64_t>> counts;  // Wanted, and found.
    std::istringstream input(read("in"));
    for (std::string word; input >> word;) ++counts[word].first;
    std::istringstream output(shown);
    for (std::string row; std::getline(output, row);) {
      const size_t tab = row.find('\t');
      const uint64_t next = ++counts[row.substr(0, tab)].second;
      if (row.substr(tab + 1) != std::to_string(next)) FAIL() << row << " in place of " << next;
    }
    for (const auto& [word, count] : counts) ASSERT_EQ(count.second, count.first) << word;
  }

  std::string file = "running-count.yaml";
  std::string options;
  std::string shown;
  std::mt19937_64 random{static_cast<uint64_t>(::testing::UnitTest::GetInstance()->random_seed())};
};

INSTANTIATE_TEST_SUITE_P(AFewKills, ExactlyOnce, ::testing::Values(5));
INSTANTIATE_TEST_SUITE_P(AHundredKills, ExactlyOnce, ::testing::Values(100));

TEST_P(ExactlyOnce, RunningCount) {
  ASSERT_NO_FATAL_FAILURE(kill_the_whole_run());
  expect_each_row_once();
}

TEST_P(ExactlyOnce, ThroughAFileChannelAndAMemoryChannel) {
  make_topology(kChannels);
  ASSERT_NO_FATAL_FAILURE(kill_the_whole_run());
  expect_each_row_once();
}

TEST_P(ExactlyOnce, Windows) {
  constexpr int kTradesASecond = 20'000;
  make_topology(kWindows);
  options = fmt::format("--set count={}", kTradesASecond * (30 + GetParam()));
  must(command(0) + "; mv out whole; rm -r data");
  ASSERT_NO_FATAL_FAILURE(kill_the_whole_run(kTradesASecond));
  must("cmp <(head -1 out) <(head -1 whole); cmp <(sort out) <(sort whole)");
}

// The last windows close in `finish`, and their rows are in the last checkpoint.
TEST_P(ExactlyOnce, AroundTheEndOfTheInput) {
  make_topology(kWindows);
  options = "--set count=5000";
  must(command(0) + "; sort out >whole");
  for (int round = 0; round < GetParam(); ++round) {
    must("rm -r out data");
    shown.clear();
    std::unique_ptr<Job> job = start(0);
    ASSERT_TRUE(eventually([&] { return output_bytes() > 0; })) << log();
    sleep_up_to(30ms / (1 + round % 4));
    job->signal(SIGKILL);
    job->wait();
    expect_nothing_taken_back();
    ASSERT_EQ(start(0)->wait(), 0) << log();
    expect_nothing_taken_back();
    must("sort out | cmp - whole");
  }
}

TEST_P(ExactlyOnce, TwoNodesThatTheLauncherStartsAgain) {
  make_topology(kTwoNodes, "nodes: {a: {transport: dpdk}, b: {transport: dpdk}}\n");
  std::unique_ptr<Job> job = start(kRate);
  std::vector<pid_t> old_nodes;
  ASSERT_NO_FATAL_FAILURE(kill_repeatedly([&] {
    std::vector<pid_t> nodes;
    ASSERT_TRUE(eventually([&] {
      nodes = job->children();
      return nodes.size() == 2 && std::ranges::find_first_of(nodes, old_nodes) == nodes.end();
    })) << log();
    ASSERT_EQ(kill(nodes[random() % 2], SIGKILL), 0);
    ASSERT_TRUE(eventually([&] { return std::ranges::none_of(nodes, is_running); })) << log();
    old_nodes = nodes;
    expect_nothing_taken_back();
  }));
  ASSERT_TRUE(grows()) << log();
  EXPECT_EQ(must("grep -c 'rolling back' log"), fmt::format("{}\n", GetParam()));
  job->signal(SIGTERM);
  ASSERT_EQ(job->wait(), 0) << log();
  ASSERT_NO_FATAL_FAILURE(run_to_the_end());
  expect_each_row_once();
}

TEST_P(ExactlyOnce, TwoNodesOfWhichTheSurvivorRollsBack) {
  make_topology(kTwoNodes, nodes_on_loopback());
  options = "--set sink=b";
  const auto start_node = [&](size_t node) {
    return start(kRate, node == 0 ? "--node a" : "--node b");
  };
  std::array jobs{start_node(0), start_node(1)};
  ASSERT_NO_FATAL_FAILURE(kill_repeatedly([&] {
    const size_t node = random() % 2;
    kill_job(jobs.at(node));
    jobs.at(node) = start_node(node);
  }));
  // The first growth may be an interrupted commit, which a node completes by itself.
  ASSERT_TRUE(grows() && grows()) << log();
  EXPECT_THAT(read("log"), HasSubstr("rolling back"));
  jobs[0]->signal(SIGTERM);
  for (const auto& job : jobs) ASSERT_EQ(job->wait(), 0) << log();
  ASSERT_NO_FATAL_FAILURE(run_to_the_end());
  expect_each_row_once();
}

/// Clean stops, with changes between the runs.
class Resuming : public ExactlyOnce {
 protected:
  void run_a_while(const std::string& prefix = "") {
    Job job(directory, fmt::format("exec {} {} 2>>log", prefix, command(5 * kRate)));
    ASSERT_TRUE(grows() && grows()) << log();
    job.signal(SIGTERM);
    ASSERT_EQ(job.wait(), 0) << log();
    expect_nothing_taken_back();
  }
  void edit(const std::string& script) { must(fmt::format("sed -i '{}' {}", script, file)); }
};

INSTANTIATE_TEST_SUITE_P(AfterAStop, Resuming, ::testing::Values(0));

TEST_P(Resuming, WithOtherParallelismNodesAndCores) {
  run_a_while();
  edit("s/parallelism: 2/parallelism: 3/");
  run_a_while();
  edit("$a workers: 2");
  run_a_while();
  edit("/^workers/d; s/parallelism: 3/parallelism: 1/");
  run_a_while(
      R"(taskset -c $(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status))");
  edit("s/parallelism: 1/parallelism: 8/");
  ASSERT_NO_FATAL_FAILURE(run_to_the_end());
  expect_each_row_once();
}

TEST_P(Resuming, UnderAnotherGuarantee) {
  run_a_while();
  edit("s/^guarantee: .*/guarantee: at-least-once/");
  run_a_while();
  edit("s/^guarantee: .*/guarantee: exactly-once/");
  ASSERT_NO_FATAL_FAILURE(run_to_the_end());
  expect_each_row_once();
}

TEST_P(Resuming, NotWhileTheOutputIsOutOfReach) {
  run_a_while();
  must("mv out first; ln -s out out");
  const Result refused = run(command(0));
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.err, ::testing::AllOf(HasSubstr("symbolic links"),
                                            ::testing::Not(HasSubstr("is new or empty"))));
  must("mv first out");
  ASSERT_NO_FATAL_FAILURE(run_to_the_end());
  expect_each_row_once();
}

TEST_P(Resuming, InANewFileButNotInAChangedOne) {
  run_a_while();
  must("cp out first; echo foreign >>out");
  const Result refused = run(command(0));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("something else has written to 'out'"));
  must("rm out; " + command(0) + " 2>>log; cat first out >both; mv both out");
  EXPECT_THAT(log(), HasSubstr("is new or empty"));
  expect_nothing_taken_back();
  expect_each_row_once();
}

}  // namespace
}  // namespace millrace::testing
