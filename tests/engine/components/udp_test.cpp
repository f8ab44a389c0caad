#include "tests/engine/components/listening_task.h"

namespace millrace::components::test {
namespace {

struct UdpTask : ListeningTask {
  explicit UdpTask(const std::string& options = "", bool has_uring = true)
      : ListeningTask(configure("udp", "address: 0, " + options), 1, has_uring) {}

  void send(const Texts& datagrams) const {
    for (const std::string& datagram : datagrams) sender.send(datagram);
  }

  Sender sender{SOCK_DGRAM, port};
};

TEST(Udp, EmitsATupleADatagram) {
  for (const bool has_uring : {true, false}) {
    UdpTask task("", has_uring);
    task.settle();
    const std::string largest(65'507, 'x');
    task.send({"plain", "", "two\nlines\n\n", "crlf\r\n", "cr\r", largest});
    EXPECT_THAT(task.read(6), ElementsAre("plain", "", "two\nlines\n", "crlf", "cr\r", largest));
    task.settle();
    EXPECT_EQ(task.out.emitted.size(), 6);
  }
}

TEST(Udp, SplitsIntoLinesAcrossCalls) {
  UdpTask task("format: lines");
  task.send({"a\r\n\nb\n", "", "c\nd"});
  task.read(1);
  EXPECT_THAT(task.read(6), ElementsAre("a", "", "b", "", "c", "d"));
}

TEST(Udp, KeepsBytesWholeAndReplaysThem) {
  UdpTask task("format: bytes, peer: true");
  const std::string binary("\0\xFF\r\n", 4);
  task.send({binary});
  task.run_until([&] { return task.out.emitted.size() == 1; });
  task.send({""});
  task.run_until([&] { return task.out.emitted.size() == 2; });
  task.spout->fail(task.id_of(0));
  task.settle();
  EXPECT_TRUE(task.out.emitted.at(0).values().at(0) == Value(as_bytes(binary)));
  EXPECT_EQ(task.out.emitted.at(0).text(1), task.sender.address());
  EXPECT_EQ(task.out.emitted.at(2).payload, task.out.emitted.at(0).payload);
}

TEST(Udp, TakesTheLargestIpv6Datagram) {
  if (!has_ipv6_loopback()) GTEST_SKIP() << "this machine has no ::1";
  ListeningTask task(configure("udp", "address: '[::1]:0', peer: true"));
  const Sender sender(SOCK_DGRAM, "[::1]:" + task.port);
  sender.send(std::string(65'527, 'x'));
  EXPECT_EQ(task.read(1).at(0).size(), 65'527);
  EXPECT_EQ(task.out.emitted[0].text(1), sender.address());
}

TEST(Udp, AStopEmitsWhatTheKernelHeld) {
  UdpTask task;
  task.settle();
  Texts burst;
  while (burst.size() < 100) burst.push_back(std::to_string(burst.size()));
  task.send(burst);
  EXPECT_EQ(task.stop(), burst);
}

TEST(Udp, AStopEndsThoughDatagramsKeepComing) {
  UdpTask task;
  task.send({"before"});
  ASSERT_TRUE(task.spout->begin_stop());
  do {
    task.send({"", ""});
    task.out.capacity = task.out.emitted.size() + 1;
    ASSERT_LT(task.out.capacity, 1000);
  } while (task.turn() != Next::exhausted);
  EXPECT_EQ(task.out.texts().at(0), "before");
}

TEST(Udp, CountsEveryDropAndWarnsSparingly) {
  UdpTask task("receive_buffer: 4KiB");
  const auto overflow = [&] {
    task.send(Texts(200, "datagram"));
    task.settle();
    task.context.advance(1s);
  };
  EXPECT_THAT(logged_by(overflow), HasSubstr("the kernel dropped"));
  EXPECT_EQ(logged_by(overflow), "");
  EXPECT_EQ(task.metric("dropped") + task.out.emitted.size(), 400);
  EXPECT_THAT(logged_by([&] { task.spout->close(); }), HasSubstr("the kernel dropped"));
}

TEST(Udp, StopsReadingWhileTooMuchIsUnacked) {
  UdpTask task;
  const std::string datagram(60'000, 'x');
  for (int sent = 0; sent < 400; ++sent) {
    task.send({datagram});
    task.turn();
    task.turn();
  }
  const size_t held = task.out.emitted.size();
  EXPECT_LE(held * datagram.size(), 17 * kMiB);
  for (size_t at = 0; at < held; ++at) task.spout->ack(task.id_of(at));
  task.settle();
  task.context.advance(1s);
  EXPECT_EQ(task.metric("dropped") + task.out.emitted.size(), 400);
}

TEST(Udp, WarnsIfTheKernelGrantsASmallerBuffer) {
  EXPECT_THAT(logged_by([] { UdpTask("receive_buffer: 8KiB"); }), Not(HasSubstr("grants")));
  const std::string most = read_file("/proc/sys/net/core/rmem_max");
  if (most.empty() || std::stoull(most) >= 512 * kMiB) GTEST_SKIP() << "rmem_max caps nothing here";
  EXPECT_THAT(logged_by([] { UdpTask("receive_buffer: 512MiB"); }),
              AllOf(HasSubstr("t.yaml:2:"), HasSubstr("net.core.rmem_max to 536870912")));
}

TEST(Udp, OneRunOwnsThePort) { expect_one_run_to_own_the_port("udp", SOCK_DGRAM); }

}  // namespace
}  // namespace millrace::components::test
