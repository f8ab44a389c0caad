#include <fmt/core.h>
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <nlohmann/json.hpp>

#include "tests/end_to_end/sandbox.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

class WordCount : public Sandbox, public ::testing::WithParamInterface<const char*> {
 protected:
  WordCount() {
    make_text();
    must(
        R"(tr -s '[:space:]' '\n' <kjv.txt | sort | uniq -c | awk '{print $2 "\t" $1}' | sort >want)");
  }

  static std::string command(const std::string& input = "kjv.txt") {
    const bool has_channel = std::string_view(GetParam()).ends_with("nodes");
    return fmt::format("./millrace run {}.yaml --set input={} --set output=got {}", GetParam(),
                       input, has_channel ? "--set data=data" : "");
  }

  void expect_exact_counts(const std::string& script) { must(script + "\nsort got | cmp - want"); }
};

TEST_P(WordCount, EqualsCoreutils) {
  const Result result = run(command() + " --report report.json");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(result.err, "");
  must("sort got | cmp - want");

  const auto report = nlohmann::json::parse(read("report.json"));
  EXPECT_EQ(report["outcome"], "finished");
  EXPECT_EQ(report["tuples"], 31102);
  EXPECT_GT(report["rate"], 0);
  EXPECT_GT(report["latency_us"]["p50"], 0);
  EXPECT_LE(report["latency_us"]["p50"], report["latency_us"]["p99"]);
  const auto& counts = report["components"][report["components"].size() - 2];
  EXPECT_EQ(counts["name"], "counts");
  EXPECT_EQ(counts["executed"], std::stoi(must("wc -w <kjv.txt")));
  EXPECT_EQ(counts["latency_us"]["samples"], counts["executed"]);
}

TEST_P(WordCount, WithBomCrlfAndNoLastNewline) {
  must(R"({ printf '\xef\xbb\xbf'; sed 's/$/\r/' kjv.txt; } | head -c -2 >saved.txt)");
  expect_exact_counts(command("saved.txt"));
}

TEST_P(WordCount, FromAPipe) { expect_exact_counts("cat kjv.txt | " + command("-")); }

TEST_P(WordCount, FromAGlob) {
  expect_exact_counts("split -l 1000 kjv.txt part-; " + command("'part-*'"));
}

TEST_P(WordCount, AsAUserOtherThanRoot) {
  const std::string as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups ";
  expect_exact_counts((geteuid() == 0 ? as_nobody : "") + command());
}

TEST_P(WordCount, OnOneCpu) {
  expect_exact_counts(fmt::format("taskset -c {} {}", sched_getcpu(), command()));
}

// What Docker's default profile does.
void deny_io_uring_and_mbind() {
  std::array<sock_filter, 5> rules = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mbind, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
  }};
  const sock_fprog program{rules.size(), rules.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

TEST_P(WordCount, InADefaultContainer) {
  const Result result = run(command(), deny_io_uring_and_mbind);
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("seccomp"));
  write("warnings", result.err);
  EXPECT_EQ(must("sort warnings | uniq -d"), "") << "each warning comes once";
  must("sort got | cmp - want");
}

INSTANTIATE_TEST_SUITE_P(, WordCount, ::testing::Values("wordcount", "wordcount-two-nodes"),
                         [](const auto& test) { return test.index == 0 ? "OneNode" : "TwoNodes"; });

using Relay = Sandbox;

TEST_F(Relay, CopiesByteForByteOverAfPacket) {
  if (geteuid() != 0) GTEST_SKIP() << "a network namespace needs root";
  make_text();
  write("hosts.sh", R"(set -e
    ip link add left type veth peer name right
    ip link set left up
    ip link set right up
    set -- relay.yaml --set input=kjv.txt --set output=copy.txt \
      --set a_address=10.77.0.1:7400 --set a_device=net_af_packet0,iface=left \
      --set b_address=10.77.0.2:7400 --set b_device=net_af_packet0,iface=right
    millrace run "$@" --node b &
    millrace run "$@" --node a
    wait $!
    cmp kjv.txt copy.txt
    # Whichever way the nodes' pids fall, which DPDK's driver takes a number from.
    for run in 1 2 3 4; do millrace run "$@"; /bin/true; done
  )");
  must(R"(head -c 3000000 /dev/zero | tr '\0' x >>kjv.txt; echo >>kjv.txt
          unshare --net bash hosts.sh; cmp kjv.txt copy.txt)");
}

}  // namespace
}  // namespace millrace::testing
