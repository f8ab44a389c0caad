// A `tcp` or `udp` task on a loopback port that the kernel picked, and senders to it.
#pragma once

#include <array>
#include <map>

#include "engine/components/sockets/socket_address.h"
#include "net/reactor.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {

inline SocketAddress address_at(const std::string& text) {
  return std::get<SocketAddress>(SocketAddress::parse(text));
}

inline bool has_ipv6_loopback() {
  const FileDescriptor probe(socket(AF_INET6, SOCK_DGRAM, 0));
  return bind(probe.get(), address_at("[::1]:0").raw(), SocketAddress::kBytes) == 0;
}

/// What `action` logs.
inline std::string logged_by(const std::function<void()>& action) {
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

class Sender {
 public:
  Sender(int type, const std::string& address)
      : fd(socket(address_at(address).family(), type | SOCK_CLOEXEC, 0)) {
    EXPECT_EQ(connect(fd.get(), address_at(address).raw(), SocketAddress::kBytes), 0);
  }

  /// As much as the kernel takes at once.
  size_t offer(std::string_view text) const {
    return std::max<ssize_t>(
        ::send(fd.get(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL), 0);
  }
  void send(std::string_view text) const { EXPECT_EQ(offer(text), text.size()); }
  std::string address() const {
    SocketAddress own;
    socklen_t bytes = SocketAddress::kBytes;
    EXPECT_EQ(getsockname(fd.get(), own.raw(), &bytes), 0);
    return own.to_string();
  }

  FileDescriptor fd;
};

class ListeningTask {
 public:
  explicit ListeningTask(const TaskFactory& factory, uint32_t tasks = 1, bool has_uring = true)
      : context([has_uring](net::Doorbell& bell) {
          return has_uring ? net::make_reactor(bell, {}) : net::make_plain_reactor(bell);
        }),
        spout(factory.make_spout()) {
    // Warnings come once a name.
    context.name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
    context.count = tasks;
    context.outputs.emplace_back("errors");
    spout->open(context);
    port = std::to_string(metric("port"));
  }
  ~ListeningTask() { context.io().shut_down(); }

  int64_t metric(const std::string& name) {
    for (const MetricPoint& point : context.metrics().collect()) {
      int64_t& total = totals_[point.name];
      total = (point.is_increment ? total : 0) + static_cast<int64_t>(point.value);
    }
    return totals_.at(name);
  }

  Next turn() {
    context.io().poll();
    return spout->next(out);
  }
  void run_until(const std::function<bool()>& is_done) {
    EXPECT_TRUE(context.run_until([&] {
      spout->next(out);
      return is_done();
    }));
  }
  /// Runs it until it has emitted `count` tuples in all.
  Texts read(size_t count) {
    out.capacity = count;
    run_until([&] { return !out.has_room(); });
    return out.texts();
  }
  /// Runs it until it has had nothing to do for a while, so that its core could sleep.
  void settle() {
    out.capacity = SIZE_MAX;
    int quiet = 0;
    EXPECT_TRUE(context.run_until([&] {
      const bool is_busy = context.io().poll() > 0 || spout->next(out) != Next::waiting;
      quiet = is_busy ? 0 : quiet + 1;
      return quiet == 50;
    }));
  }
  Texts stop() {
    out.capacity = SIZE_MAX;
    EXPECT_TRUE(spout->begin_stop());
    EXPECT_TRUE(context.run_until([&] { return spout->next(out) == Next::exhausted; }));
    return out.texts();
  }
  MessageId id_of(size_t emitted) const { return out.emitted.at(emitted).message.id.value(); }

  FakeContext context;
  millrace::testing::RecordingSpoutCollector out;
  std::unique_ptr<Spout> spout;
  std::string port;

 private:
  std::map<std::string, int64_t> totals_;
};

/// Three tasks share the port and the senders, and a second run is refused until they have gone.
inline void expect_one_run_to_own_the_port(const std::string& type, int socket_type) {
  std::string taken;
  {
    const TaskFactory factory = configure(type, "address: 0");
    std::array<ListeningTask, 3> tasks{ListeningTask(factory, 3), ListeningTask(factory, 3),
                                       ListeningTask(factory, 3)};
    taken = "address: " + tasks[0].port;
    EXPECT_THAT(problems(type, taken), IsEmpty());
    const TaskFactory second_run = configure(type, taken);
    for (const uint32_t count : {1, 2}) {
      EXPECT_THAT(fatal_error([&] { ListeningTask(second_run, count); }),
                  AllOf(HasSubstr("t.yaml:2: cannot listen on"), HasSubstr("already in use")));
    }
    std::vector<Sender> senders;
    while (senders.size() < 90) senders.emplace_back(socket_type, tasks[0].port).send("x\n");
    tasks[0].run_until([&] {
      size_t received = 0;
      for (ListeningTask& task : tasks) {
        task.turn();
        received += task.out.emitted.size();
      }
      return received == senders.size();
    });
    for (const ListeningTask& task : tasks) EXPECT_THAT(task.out.emitted, Not(IsEmpty()));
    for (ListeningTask& task : tasks) task.stop();
  }
  EXPECT_EQ(fatal_error([&] { ListeningTask(configure(type, taken)); }), "");
}

}  // namespace millrace::components::test
