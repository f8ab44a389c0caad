#include "net/reactor.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <thread>

#include "tests/net/denied_call.h"

namespace millrace::net {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

struct Call {
  std::optional<int> result;
  Operation operation{[this](int outcome) { result = outcome; }};
};

struct Ends {
  FileDescriptor reader;
  FileDescriptor writer;
};

Ends make_pipe(int flags = 0) {
  std::array<int, 2> fds{};
  EXPECT_EQ(pipe2(fds.data(), flags), 0);
  return {FileDescriptor(fds[0]), FileDescriptor(fds[1])};
}

Ends make_sockets() {
  std::array<int, 2> fds{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()), 0);
  return {FileDescriptor(fds[0]), FileDescriptor(fds[1])};
}

Ends make_terminal() {
  FileDescriptor master(posix_openpt(O_RDWR | O_NOCTTY));
  EXPECT_EQ(unlockpt(master.get()), 0);
  FileDescriptor slave(::open(ptsname(master.get()), O_RDWR | O_NOCTTY));
  return {std::move(master), std::move(slave)};
}

MutableBytes writable(std::string& text) { return std::as_writable_bytes(std::span(text)); }

int await(Reactor& reactor, Call& call) {
  const Instant deadline = Clock::now() + 20s;
  while (call.operation.in_flight() && Clock::now() < deadline) {
    if (reactor.poll() == 0) reactor.sleep(1s);
  }
  return call.result.value();
}

struct Uring {
  static auto make(Doorbell& doorbell) { return make_reactor(doorbell, {}); }
};
struct Plain {
  static auto make(Doorbell& doorbell) { return make_plain_reactor(doorbell); }
};

template <typename Kind>
class ReactorTest : public ::testing::Test {
 protected:
  /// Whether the call is still in flight after the reactor has had time for it.
  bool stalls() {
    for (int turn = 0; turn < 10 && call.operation.in_flight(); ++turn) {
      io->sleep(2ms);
      io->poll();
    }
    return call.operation.in_flight();
  }
  int result() { return await(*io, call); }

  void expect_shut_down_ends_stalled_write(const Ends& ends) {
    const std::string text(kMiB, '\n');
    const int flags = fcntl(ends.writer.get(), F_GETFL);
    do {
      ASSERT_GT(call.result.value_or(1), 0);
      call.result.reset();
      io->write(ends.writer.get(), as_bytes(text), kNoOffset, call.operation);
    } while (!stalls());
    EXPECT_EQ(fcntl(ends.writer.get(), F_GETFL), flags);
    io->shut_down();
    EXPECT_FALSE(call.operation.in_flight());
    EXPECT_EQ(io->poll(), 0);
    EXPECT_FALSE(call.result);
  }

  Doorbell doorbell;
  Call call;
  std::string buffer = std::string(16, '.');
  std::unique_ptr<Reactor> io = Kind::make(doorbell);
};

using Kinds = ::testing::Types<Uring, Plain>;
TYPED_TEST_SUITE(ReactorTest, Kinds);

TYPED_TEST(ReactorTest, TakesAFileFromCreationToRemoval) {
  Operation& operation = this->call.operation;
  const std::string path = ::testing::TempDir() + "millrace-reactor-" + std::to_string(getpid());
  this->io->open(AT_FDCWD, path.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600, operation);
  EXPECT_FALSE(this->call.result);
  const FileDescriptor file(this->result());
  ASSERT_TRUE(file.is_open());
  this->io->allocate(file.get(), 0, 8192, operation);
  EXPECT_EQ(this->result(), 0);
  EXPECT_EQ(fs::file_size(path), 8192);
  this->io->write(file.get(), as_bytes("hello"), 8187, operation);
  EXPECT_EQ(this->result(), 5);
  this->io->sync(file.get(), operation);
  EXPECT_EQ(this->result(), 0);
  this->io->read(file.get(), writable(this->buffer), 8188, operation);
  EXPECT_EQ(this->buffer.substr(0, this->result()), "ello");
  this->io->unlink(AT_FDCWD, path.c_str(), operation);
  EXPECT_EQ(this->result(), 0);
  this->io->open(AT_FDCWD, path.c_str(), O_RDONLY, 0, operation);
  EXPECT_EQ(this->result(), -ENOENT);
  this->io->read(-1, writable(this->buffer), kNoOffset, operation);
  EXPECT_EQ(this->result(), -EBADF);
}

TYPED_TEST(ReactorTest, ReadWaitsForAPipeWhateverItsFlags) {
  for (const int flags : {0, O_NONBLOCK}) {
    const Ends ends = make_pipe(flags);
    this->io->read(ends.reader.get(), writable(this->buffer), kNoOffset, this->call.operation);
    EXPECT_TRUE(this->stalls());
    EXPECT_EQ(fcntl(ends.reader.get(), F_GETFL) & O_NONBLOCK, flags);
    ASSERT_EQ(::write(ends.writer.get(), "abc", 3), 3);
    EXPECT_EQ(this->buffer.substr(0, this->result()), "abc");
  }
}

TYPED_TEST(ReactorTest, WaitReadableEndsWhenTheWriterGoes) {
  Ends ends = make_pipe();
  this->io->wait_readable(ends.reader.get(), this->call.operation);
  EXPECT_TRUE(this->stalls());
  ends.writer = {};
  EXPECT_GT(this->result(), 0);
}

TYPED_TEST(ReactorTest, TakesMoreRequestsThanTheRingHolds) {
  const Ends ends = make_pipe();
  std::deque<Call> calls(1500);
  std::string received(calls.size(), '.');
  for (size_t i = 0; i < calls.size(); ++i) {
    this->io->read(ends.reader.get(), writable(received).subspan(i, 1), kNoOffset,
                   calls[i].operation);
  }
  // The reads that wait must not keep this write from the kernel.
  const std::string sent(calls.size(), 'x');
  this->io->write(ends.writer.get(), as_bytes(sent), kNoOffset, this->call.operation);
  EXPECT_EQ(this->result(), sent.size());
  for (Call& each : calls) ASSERT_EQ(await(*this->io, each), 1);
  EXPECT_EQ(received, sent);
}

TYPED_TEST(ReactorTest, ACallbackThatThrowsLosesNoOtherCompletion) {
  Operation thrower([](int /*result*/) { throw std::runtime_error("thrown"); });
  const FileDescriptor zeros(::open("/dev/zero", O_RDONLY));
  this->io->read(zeros.get(), writable(this->buffer), 0, thrower);
  this->io->read(zeros.get(), writable(this->buffer), 0, this->call.operation);
  const auto poll_until_thrown = [&] {
    while (thrower.in_flight()) this->io->poll();
  };
  EXPECT_THROW(poll_until_thrown(), std::runtime_error);
  EXPECT_EQ(this->result(), 16);
}

TYPED_TEST(ReactorTest, ShutDownEndsAStalledPipe) {
  this->expect_shut_down_ends_stalled_write(make_pipe());
}

TYPED_TEST(ReactorTest, ShutDownEndsAStalledSocket) {
  this->expect_shut_down_ends_stalled_write(make_sockets());
}

TYPED_TEST(ReactorTest, ShutDownEndsAStalledTerminal) {
  const Ends ends = make_terminal();
  Call typing;
  this->io->read(ends.writer.get(), writable(this->buffer), kNoOffset, typing.operation);
  this->expect_shut_down_ends_stalled_write(ends);
  EXPECT_FALSE(typing.operation.in_flight());
}

TYPED_TEST(ReactorTest, SleepsItsTimeOnceTheDoorbellIsAnswered) {
  this->doorbell.arm();
  const std::jthread waker([&] {
    std::this_thread::sleep_for(5ms);
    this->doorbell.ring();
  });
  this->io->sleep(Duration::max());
  const Instant start = Clock::now();
  this->io->sleep(700us);
  EXPECT_GE(Clock::now() - start, 700us);
}

TYPED_TEST(ReactorTest, PollDoesNotSwallowTheDoorbell) {
  this->io->sleep(-1s);
  this->doorbell.arm();
  this->doorbell.ring();
  EXPECT_EQ(this->io->poll(), 0);
  this->io->sleep(Duration::max());
}

TYPED_TEST(ReactorTest, SleepSurvivesSignals) {
  const auto previous = std::signal(SIGUSR1, [](int /*signal*/) {});
  const Ends ends = make_pipe();
  this->io->read(ends.reader.get(), writable(this->buffer), kNoOffset, this->call.operation);
  std::thread signaller([&, sleeper = pthread_self()] {
    for (int i = 0; i < 10; ++i) {
      pthread_kill(sleeper, SIGUSR1);
      std::this_thread::sleep_for(1ms);
    }
    EXPECT_EQ(::write(ends.writer.get(), "x", 1), 1);
  });
  EXPECT_EQ(this->result(), 1);
  signaller.join();
  std::signal(SIGUSR1, previous);
}

bool has_io_uring() { return syscall(SYS_io_uring_setup, 0, nullptr) < 0 && errno == EFAULT; }

std::set<fs::path> threads() { return {fs::directory_iterator("/proc/self/task"), {}}; }

TEST(UringReactor, KeepsItsWorkersOnTheGivenCpus) {
  if (!has_io_uring()) GTEST_SKIP() << "io_uring is denied here";
  const auto cpu = static_cast<unsigned>(sched_getcpu());
  std::vector<std::string> masks;
  // A thread has one set of workers for all of its rings, so this needs a new one.
  std::jthread([&] {
    Doorbell doorbell;
    const std::set<fs::path> others = threads();
    const auto io = make_reactor(doorbell, {cpu});
    const Ends ends = make_pipe();
    Call call;
    io->write(ends.writer.get(), as_bytes("x"), kNoOffset, call.operation);
    await(*io, call);
    for (const fs::path& task : threads()) {
      if (others.contains(task)) continue;
      std::ifstream status(task / "status");
      for (std::string line; std::getline(status, line);) {
        if (line.starts_with("Cpus_allowed_list")) masks.push_back(line);
      }
    }
  }).join();
  EXPECT_THAT(masks, ::testing::ElementsAre("Cpus_allowed_list:\t" + std::to_string(cpu)));
}

[[noreturn]] void write_without(unsigned denied_call, unsigned error) {
  deny(denied_call, error);
  Doorbell doorbell;
  const auto first = make_reactor(doorbell, {});
  const auto second = make_reactor(doorbell, {});
  const Ends ends = make_pipe();
  Call call;
  second->write(ends.writer.get(), as_bytes("abc"), kNoOffset, call.operation);
  _exit(await(*second, call) == 3 ? 0 : 1);
}

TEST(UringReactorDeathTest, WarnsOnceAndFallsBackWhereDenied) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const char* const one_warning = "^[^\n]*seccomp[^\n]*Docker[^\n]*io_uring_disabled[^\n]*\n$";
  EXPECT_EXIT(write_without(SYS_io_uring_setup, EPERM), ::testing::ExitedWithCode(0), one_warning);
  EXPECT_EXIT(write_without(SYS_io_uring_setup, ENOSYS), ::testing::ExitedWithCode(0), one_warning);
  EXPECT_EXIT(write_without(SYS_io_uring_setup, ENOMEM), ::testing::ExitedWithCode(0), one_warning);
  EXPECT_EXIT(write_without(SYS_io_uring_enter, EPERM), ::testing::ExitedWithCode(0), one_warning);
}

[[noreturn]] void poll_idly_without_system_calls() {
  Doorbell doorbell;
  const auto io = make_reactor(doorbell, {});
  const Ends ends = make_pipe();
  Call call;
  io->wait_readable(ends.reader.get(), call.operation);
  io->sleep(1us);
  deny(SYS_io_uring_enter, EPERM);  // From here on, entering the kernel throws.
  _exit(static_cast<int>(io->poll()));
}

TEST(UringReactorDeathTest, AnIdlePollStaysOutOfTheKernel) {
  EXPECT_EXIT(poll_idly_without_system_calls(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace millrace::net
