// The program as an operator meets it: its processes, their resources, and its errors.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "alloc/arena.h"
#include "tests/end_to_end/sandbox.h"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Processes : public Sandbox {
 protected:
  Processes() {
    const std::string rest = R"(
spouts: {lines: {type: lines, path: "${input}", parallelism: 2}}
channels: {buffer: {type: memory, from: lines}}
bolts:
  words: {type: split, from: buffer, parallelism: 2}
  out: {type: write, from: words, path: "${output}", format: raw)";
    write("one.yaml", "name: one" + rest + "}\n");
    write("two.yaml",
          "name: two\nnodes: {a: {transport: dpdk}, b: {transport: dpdk}}" + rest + ", node: b}\n");
    must("mkfifo quiet stalled");
  }

  /// Takes one line, and then waits for ever for another.
  static std::string idle(const std::string& file) {
    return fmt::format(
        "exec 3<>quiet; echo hello >&3; exec ./millrace run {} --set input=quiet --set output=got "
        "2>log",
        file);
  }
  static std::string stalled(const std::string& file) {
    return fmt::format(R"(exec 3<>stalled
      exec ./millrace run {} --set input=- --set output=stalled 2>log < <(yes a few more words))",
                       file);
  }
  bool has_started() const {
    return eventually([&] { return read("got") == "hello\n"; });
  }
};

double cpu_seconds(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  EXPECT_EQ(clock_getcpuclockid(pid, &clock), 0);
  clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

/// The largest share of a core that any of the nodes uses.
double idle_share(const std::vector<pid_t>& nodes) {
  std::this_thread::sleep_for(300ms);
  std::vector<double> before(nodes.size());
  std::ranges::transform(nodes, before.begin(), cpu_seconds);
  std::this_thread::sleep_for(3s);
  double most = 0;
  for (size_t at = 0; at < nodes.size(); ++at) {
    most = std::max(most, (cpu_seconds(nodes[at]) - before[at]) / 3);
  }
  std::cout << "idle share of a core: " << most << '\n';
  return most;
}

/// The peak of all resident memory, DPDK's included.
size_t peak_mebibytes(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  size_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  EXPECT_TRUE(status >> kibibytes);
  std::cout << "peak resident MiB: " << kibibytes / 1024 << '\n';
  return kibibytes / 1024;
}

class Resources : public Processes {
 protected:
  void SetUp() override {
    if (!uses_jemalloc()) GTEST_SKIP() << "a sanitizer uses memory and time of its own";
  }
};

TEST_F(Resources, AnIdleNodeUsesUnderTwoPercentOfACore) {
  const Job job(directory, idle("one.yaml"));
  ASSERT_TRUE(has_started());
  EXPECT_LT(idle_share({job.pid()}), 0.02);
}

TEST_F(Resources, AnIdleNodeThatPollsAPortUsesUnderFivePercent) {
  const Job job(directory, idle("two.yaml"));
  ASSERT_TRUE(has_started());
  ASSERT_EQ(job.children().size(), 2U);
  EXPECT_LT(idle_share(job.children()), 0.05);
}

TEST_F(Resources, AStalledSinkAndEndlessInputStayUnder128Mebibytes) {
  const Job one(directory, stalled("one.yaml"));
  const Job two(directory, stalled("two.yaml"));
  std::this_thread::sleep_for(4s);
  EXPECT_LT(peak_mebibytes(one.pid()), 128U);
  ASSERT_EQ(two.children().size(), 2U);
  for (const pid_t node : two.children()) EXPECT_LT(peak_mebibytes(node), 128U);
}

TEST_F(Processes, AKilledNodeEndsTheRunAndIsNamed) {
  Job job(directory, idle("two.yaml"));
  ASSERT_TRUE(has_started());
  const std::vector<pid_t> nodes = job.children();
  kill(nodes.at(1), SIGKILL);
  EXPECT_EQ(job.wait(), 1);
  EXPECT_THAT(read("log"), AllOf(StartsWith("two.yaml:2: node '"), HasSubstr("signal 9")));
  EXPECT_FALSE(is_running(nodes[0]));
}

TEST_F(Processes, NoNodeOutlivesAKilledLauncher) {
  Job job(directory, idle("two.yaml"));
  ASSERT_TRUE(has_started());
  const std::vector<pid_t> nodes = job.children();
  ASSERT_EQ(nodes.size(), 2U);
  job.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(nodes, is_running); }));
}

TEST_F(Processes, ASignalToOneNodeStopsThemAll) {
  Job job(directory, idle("two.yaml"));
  ASSERT_TRUE(has_started());
  kill(job.children().at(1), SIGTERM);
  EXPECT_EQ(job.wait(), 0) << read("log");
}

TEST_F(Processes, ASecondSignalDoesNotWaitForAStalledSink) {
  for (const char* file : {"one.yaml", "two.yaml"}) {
    must("rm stalled; mkfifo stalled");
    Job job(directory, stalled(file));
    must("head -c 1 stalled");
    std::this_thread::sleep_for(200ms);
    job.signal(SIGTERM);
    std::this_thread::sleep_for(500ms);
    job.signal(SIGINT);
    EXPECT_EQ(job.wait(), 128 + SIGINT) << read("log");
  }
}

TEST_F(Processes, NodesStartedApartFindEachOther) {
  EXPECT_EQ(must(R"(sed -i "s/^name: two/name: two-$$/" two.yaml; echo a b >in
    set -- two.yaml --set input=in --set output=-
    millrace run "$@" --node a & sleep 0.5; millrace run "$@" --node b; wait $!)"),
            "a\nb\n");
}

TEST_F(Processes, ANodeThatWaitsForItsPeerCanBeStopped) {
  Job job(directory, R"(sed -i "s/^name: two/name: two-$$/" two.yaml
    exec ./millrace run two.yaml --set input=- --set output=- --node b 2>log)");
  ASSERT_TRUE(eventually([&] { return read("log").ends_with("waiting for node 'a'\n"); }));
  job.signal(SIGINT);
  EXPECT_EQ(job.wait(), 0);
}

TEST_F(Processes, NodesStartedTogetherDoNotWaitForEachOtherForEver) {
  const Result result = run(R"(echo 'config: {peer_timeout: 1s}' >>two.yaml; ulimit -f 100
    millrace run two.yaml --set input=- --set output=-)");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("cannot reach node"), HasSubstr("ulimit -f")));
}

TEST_F(Processes, ATerminalGetsAProgressLine) {
  EXPECT_THAT(must(R"(script -qec "(echo a b; sleep 1) |
                      millrace run one.yaml --set input=- --set output=got" /dev/null)"),
              HasSubstr("1 read, 4 executed"));
}

class Errors : public Sandbox {
 protected:
  Errors() { write("book.txt", "a b\n"); }

  std::string error_of(const std::string& arguments, int status) {
    const Result result = run("millrace " + arguments);
    EXPECT_EQ(result.status, status) << result.err;
    EXPECT_EQ(result.out, "");
    return result.err;
  }
};

TEST_F(Errors, AMissingInputIsNamedBeforeTheOutputIsTouched) {
  write("counts", "earlier");
  EXPECT_THAT(error_of("run wordcount.yaml --set input=bok.txt --set output=counts", 2),
              AllOf(StartsWith("wordcount.yaml:8: "), HasSubstr("did you mean 'book.txt'")));
  EXPECT_EQ(read("counts"), "earlier");
  EXPECT_EQ(run("millrace check wordcount.yaml --set input=bok.txt --set output=counts").status, 0);
}

TEST_F(Errors, AnEmptyValueIsNotAnAbsentOption) {
  for (const std::string words : {"run --node", "run --report", "plan --node", "plan --machine"}) {
    const Result result = run(fmt::format(
        "millrace {} '' wordcount.yaml --set input=/dev/null --set output=counts", words));
    EXPECT_EQ(result.status, 2) << words;
    EXPECT_THAT(result.err, HasSubstr("the value is empty"));
  }
}

TEST_F(Errors, BadUsageExitsWithTwo) {
  const std::string count = "run wordcount.yaml --set input=book.txt --set output=counts ";
  EXPECT_THAT(error_of("rnu wordcount.yaml", 2), HasSubstr("did you mean 'run'"));
  EXPECT_THAT(error_of("run", 2), HasSubstr("FILE"));
  EXPECT_THAT(error_of(count + "--node locl", 2), HasSubstr("did you mean 'local'"));
  EXPECT_THAT(error_of(count + "--report book.txt", 2), HasSubstr("would overwrite"));
  EXPECT_THAT(error_of(count + "--report no/report", 2), HasSubstr("cannot write"));
}

TEST_F(Errors, AnOversizedLineIsNamed) {
  must(R"(head -c 17000000 /dev/zero | tr '\0' x >>book.txt)");
  EXPECT_THAT(error_of("run wordcount.yaml --set input=book.txt --set output=counts", 1),
              AllOf(StartsWith("book.txt:2: "), HasSubstr("16 MiB")));
}

TEST_F(Errors, AnErrorOnOneNodeIsRelayedOnce) {
  const std::string error = error_of(
      "run wordcount-two-nodes.yaml --set input=book.txt --set output=/dev/full --set data=data",
      1);
  EXPECT_THAT(error,
              AllOf(StartsWith("wordcount-two-nodes.yaml:37: "), HasSubstr("No space left")));
  EXPECT_EQ(std::ranges::count(error, '\n'), 1);
}

TEST_F(Errors, TheComponentReferenceIsUpToDate) {
  must("millrace components --markdown | diff - '" MILLRACE_SOURCE_DIR "/docs/components.md'");
}

using Workers = Sandbox;

TEST_F(Workers, StartedTogetherOrApartCountAsOneNodeDoes) {
  make_text();
  must(R"(
    count() { millrace run "$@" --set input=kjv.txt; }
    count wordcount.yaml --set output=one
    sort -o one one
    { echo 'workers: 3'; sed "s/^name:.*/name: divided-$$/" wordcount.yaml; } >divided.yaml
    count divided.yaml --set output=together
    sort together | cmp - one
    for n in 1 2 3; do count divided.yaml --set output=apart --node worker-$n & started[n]=$!; done
    for pid in "${started[@]}"; do wait "$pid"; done
    sort apart | cmp - one)");
}

}  // namespace
}  // namespace millrace::testing
