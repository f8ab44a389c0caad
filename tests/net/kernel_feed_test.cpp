#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <atomic>
#include <thread>

#include "net/kernel/feed.h"
#include "net/reactor.h"
#include "tests/net/denied_call.h"
#include "tests/net/loopback.h"

namespace millrace::net::kernel {
namespace {

using namespace std::chrono_literals;

/// A lost wake-up sleeps for this long, and so fails the test.
constexpr Duration kPatience = 30s;

std::string pattern(size_t bytes) {
  std::string text(bytes, '\0');
  for (size_t index = 0; index < bytes; ++index) text[index] = static_cast<char>(index % 251);
  return text;
}

/// A core with one feed and one sender.
struct Rig {
  explicit Rig(Method chosen)
      : method(chosen),
        io(chosen == Method::plain ? make_plain_reactor(doorbell) : make_reactor(doorbell, {})) {}
  ~Rig() { io->shut_down(); }

  void listen(FileDescriptor socket = bound_socket()) {
    port = port_of(socket);
    feed = make_feed(std::move(socket), *io, method);
  }
  void aim(FileDescriptor socket) { sender = make_sender(std::move(socket), *io, method); }

  /// Turns as a core does, sleeping whenever it can.
  template <typename Condition>
  void run_until(Condition is_done) {
    const Instant deadline = Clock::now() + kPatience;
    while (!is_done()) {
      if (io->poll() == 0) io->sleep(kPatience);
      if (Clock::now() >= deadline) throw std::runtime_error("the core was not woken");
    }
  }

  FeedPacket await() {
    std::optional<FeedPacket> packet;
    run_until([&] { return (packet = feed->next()).has_value(); });
    return *packet;
  }
  std::string await_text() { return std::string(as_text(await().payload)); }

  void send(std::string_view text) {
    run_until([&] { return sender->try_send(as_bytes(text)); });
  }
  void settle(uint64_t count) {
    run_until([&] { return sender->tally().settled == count; });
  }

  Method method;
  Doorbell doorbell;
  std::unique_ptr<Reactor> io;
  uint16_t port = 0;
  std::unique_ptr<Feed> feed;
  std::unique_ptr<DatagramSender> sender;
};

class KernelFeed : public ::testing::TestWithParam<Method>, protected Rig {
 protected:
  KernelFeed() : Rig(GetParam()) {}
};
using KernelSender = KernelFeed;
INSTANTIATE_TEST_SUITE_P(Methods, KernelFeed, every_method(), method_name);
INSTANTIATE_TEST_SUITE_P(Methods, KernelSender, every_method(), method_name);

TEST_P(KernelFeed, YieldsEverySizeWithItsSenderAndTime) {
  for (const auto& [family, largest] : {std::pair{AF_INET, 65507}, std::pair{AF_INET6, 65527}}) {
    Rig rig(GetParam());
    rig.listen(bound_socket(0, family));
    const FileDescriptor source = connected_socket(rig.port, family);
    for (const int bytes : {1, 0, 0, 1472, largest, 7}) {
      const auto before = std::chrono::system_clock::now().time_since_epoch();
      send_text(source, pattern(bytes));
      const FeedPacket packet = rig.await();
      EXPECT_TRUE(as_text(packet.payload) == pattern(bytes)) << bytes;
      EXPECT_EQ(packet.sender->sa_family, family);
      EXPECT_EQ(port_of(packet.sender), port_of(source));
      EXPECT_GE(packet.received, before);
      EXPECT_LE(packet.received, std::chrono::system_clock::now().time_since_epoch());
    }
  }
}

TEST_P(KernelFeed, KeepsTheOrderOfABacklogLongerThanItsBuffers) {
  listen();
  const FileDescriptor source = connected_socket(port);
  for (int round = 0; round < 3; ++round) {
    for (int number = 0; number < 150; ++number) send_text(source, std::to_string(number));
    for (int number = 0; number < 150; ++number) ASSERT_EQ(await_text(), std::to_string(number));
    EXPECT_FALSE(feed->next());
  }
  EXPECT_EQ(feed->take_drops(), 0);
}

TEST_P(KernelFeed, WakesItsCoreForEveryDatagram) {
  constexpr int kRounds = 3000;
  listen();
  std::atomic<int> heard = 0;
  const std::jthread peer([&](const std::stop_token& stop) {
    const FileDescriptor source = connected_socket(port);
    for (int number = 0; number < kRounds && !stop.stop_requested(); ++number) {
      send_text(source, std::to_string(number));
      while (heard == number && !stop.stop_requested()) std::this_thread::sleep_for(1us);
    }
  });
  for (; heard < kRounds; ++heard) ASSERT_EQ(await_text(), std::to_string(heard));
}

TEST_P(KernelFeed, AccountsForEveryDatagramOfAFlood) {
  FileDescriptor socket = bound_socket();
  set_option(socket.get(), SOL_SOCKET, SO_RCVBUF, 8192);
  listen(std::move(socket));
  const FileDescriptor source = connected_socket(port);
  for (int number = 0; number < 500; ++number) send_text(source, "x");
  uint64_t yielded = 0;
  uint64_t dropped = 0;
  run_until([&] {
    while (feed->next()) ++yielded;
    dropped += feed->take_drops();
    return yielded + dropped == 500;
  });
  EXPECT_GT(yielded, 0);
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(feed->take_drops(), 0);
}

TEST_P(KernelFeed, AfterAStopYieldsWhatHadArrivedAndNoMore) {
  listen();
  const FileDescriptor source = connected_socket(port);
  EXPECT_FALSE(feed->next());
  for (int number = 0; number < 100; ++number) send_text(source, std::to_string(number));
  EXPECT_EQ(await_text(), "0");
  feed->stop();
  for (int number = 1; number < 100; ++number) {
    send_text(source, "late");
    EXPECT_FALSE(feed->is_drained());
    ASSERT_EQ(as_text(feed->next().value().payload), std::to_string(number));
  }
  EXPECT_FALSE(feed->next());
  EXPECT_TRUE(feed->is_drained());
  EXPECT_EQ(feed->take_drops(), 0);
}

TEST_P(KernelFeed, AStopWhileItWaitsLosesNothing) {
  listen();
  EXPECT_FALSE(feed->next());
  io->poll();
  send_text(connected_socket(port), "last");
  feed->stop();
  EXPECT_EQ(as_text(feed->next().value().payload), "last");
  EXPECT_FALSE(feed->next());
  EXPECT_TRUE(feed->is_drained());
}

TEST_P(KernelFeed, FreesItsPortWhenDestroyed) {
  listen();
  EXPECT_FALSE(feed->next());
  io->poll();
  io->shut_down();
  feed.reset();
  EXPECT_NO_THROW(bound_socket(port));
}

TEST_P(KernelSender, SendsInOrderWhateverFillsTheBatch) {
  FileDescriptor socket = bound_socket();
  set_option(socket.get(), SOL_SOCKET, SO_RCVBUF, 200 * kKiB);
  listen(std::move(socket));
  aim(connected_socket(port));
  uint64_t total = 0;
  for (const auto& [count, bytes] : {std::pair{1, 0}, std::pair{200, 3}, std::pair{5, 60000}}) {
    for (int number = 0; number < count; ++number) send(pattern(bytes + number));
    settle(total += count);
    for (int number = 0; number < count; ++number) {
      ASSERT_TRUE(await_text() == pattern(bytes + number)) << bytes << " + " << number;
    }
  }
  EXPECT_EQ(sender->tally().refused, 0);
}

TEST_P(KernelSender, RefusesOnlyWhatIsTooLarge) {
  for (const int family : {AF_INET, AF_INET6}) {
    Rig rig(GetParam());
    rig.listen(bound_socket(0, family));
    rig.aim(connected_socket(rig.port, family));
    const size_t largest = rig.sender->max_payload_bytes();
    for (const size_t bytes : {largest, largest + 1, kMiB, size_t{4}}) rig.send(pattern(bytes));
    rig.settle(4);
    EXPECT_EQ(rig.sender->tally().refused, 2);
    EXPECT_EQ(rig.sender->tally().last_error, EMSGSIZE);
    EXPECT_EQ(rig.await().payload.size(), largest);
    EXPECT_EQ(rig.await().payload.size(), 4);
  }
}

TEST_P(KernelSender, AnEarlierRefusalIsReportedAndCostsNoDatagram) {
  // A connected socket keeps the port ours, and refuses everybody else.
  FileDescriptor socket = bound_socket();
  const sockaddr_in itself{AF_INET, htons(port_of(socket)), {htonl(INADDR_LOOPBACK)}, {}};
  ASSERT_EQ(connect(socket.get(), reinterpret_cast<const sockaddr*>(&itself), sizeof(itself)), 0);
  FileDescriptor source = connected_socket(port_of(socket));
  const sockaddr_in from{AF_INET, htons(port_of(source)), {htonl(INADDR_LOOPBACK)}, {}};
  aim(std::move(source));
  for (int number = 0; number < 100; ++number) send("unheard");
  settle(100);
  const uint64_t refused = sender->tally().refused;
  EXPECT_THAT(refused, ::testing::AllOf(::testing::Gt(90), ::testing::Lt(100)));
  EXPECT_EQ(sender->tally().last_error, ECONNREFUSED);

  ASSERT_EQ(connect(socket.get(), reinterpret_cast<const sockaddr*>(&from), sizeof(from)), 0);
  listen(std::move(socket));
  send("first");
  send("second");
  settle(102);
  EXPECT_EQ(sender->tally().refused, refused + 1);
  EXPECT_EQ(await_text(), "first");
  EXPECT_EQ(await_text(), "second");
}

[[noreturn]] void echo_without(unsigned denied_call) {
  deny(denied_call, EPERM);
  Rig rig(Method::multishot);
  rig.listen();
  rig.aim(connected_socket(rig.port));
  rig.send("abc");
  _exit(rig.await_text() == "abc" ? 0 : 1);
}

TEST(KernelFeedDeathTest, FallsBackWhereIoUringIsDenied) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const char* const warning = "UDP sockets are polled with plain calls[^\n]*seccomp";
  EXPECT_EXIT(echo_without(SYS_io_uring_setup), ::testing::ExitedWithCode(0), warning);
  EXPECT_EXIT(echo_without(SYS_io_uring_enter), ::testing::ExitedWithCode(0), warning);
  EXPECT_EXIT(echo_without(SYS_io_uring_register), ::testing::ExitedWithCode(0), "");
}

[[noreturn]] void poll_idly_without_system_calls(Method method) {
  Rig rig(method);
  rig.listen();
  send_text(connected_socket(rig.port), "abc");
  rig.await();
  rig.feed->next();
  // From here on, entering the kernel throws.
  deny(SYS_io_uring_enter, EPERM);
  deny(SYS_recvmmsg, EPERM);
  _exit(rig.feed->next() ? 1 : 0);
}

TEST_P(KernelFeed, StaysOutOfTheKernelWhileNothingArrives) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(poll_idly_without_system_calls(GetParam()), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace millrace::net::kernel
