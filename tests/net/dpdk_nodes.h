// Real DPDK nodes in child processes. A failed expectation in a child fails its exit status.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <atomic>
#include <barrier>
#include <list>
#include <thread>

#include "tests/net/node_process.h"
#include "tests/net/numbered_frames.h"

namespace millrace::net {

using namespace std::chrono_literals;

inline constexpr Duration kPatience = 40s;

/// A number that a test's processes share.
class SharedCount {
 public:
  SharedCount()
      : count_(new(mmap(nullptr, sizeof(*count_), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<size_t>(0)) {}
  SharedCount(const SharedCount&) = delete;
  SharedCount& operator=(const SharedCount&) = delete;
  ~SharedCount() { munmap(count_, sizeof(*count_)); }

  void add() { ++*count_; }
  size_t get() const { return *count_; }

  bool wait_for(size_t count) const {
    const Instant deadline = Clock::now() + kPatience;
    while (get() < count && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
    return get() >= count;
  }

 private:
  std::atomic<size_t>* count_;
};

inline std::function<int()> checked(const std::function<void()>& body) {
  return [body] {
    body();
    return testing::Test::HasFailure() ? 1 : 0;
  };
}

/// One core of a real node, with a loop that sleeps as the engine's does.
struct Core {
  Endpoint& endpoint;
  Doorbell& doorbell;
  uint16_t index;
  Correspondent mail{endpoint};

  void run_until(const std::function<bool()>& is_done) {
    const Instant deadline = Clock::now() + kPatience;
    while (!is_done()) {
      const Instant now = Clock::now();
      ASSERT_LT(now, deadline) << "core " << index << " has received " << mail.received();
      const size_t handled = endpoint.poll(now, mail);
      mail.send_some(64);
      endpoint.flush(now);
      if (handled == 0) sleep();
    }
  }

  void sleep() {
    doorbell.arm();
    const Duration longest = endpoint.must_be_polled() ? 50us : 100ms;
    const Instant now = Clock::now();
    const Duration pause = std::min(endpoint.next_deadline(), now + longest) - now;
    if (!endpoint.has_handed_over_packets() && pause > 0ns) {
      std::array<pollfd, 2> waits = {
          {{doorbell.fd(), POLLIN, 0}, {endpoint.wake_descriptor(), POLLIN, 0}}};
      const timespec timeout{.tv_sec = 0, .tv_nsec = pause.count()};
      eventfd_t rings = 0;
      ppoll(waits.data(), waits.size(), &timeout, nullptr);
      if (waits[0].revents != 0) eventfd_read(doorbell.fd(), &rings);
    }
    doorbell.disarm();
  }
};

inline void run_node(NetworkSettings settings, uint16_t self,
                     const std::function<void(Core&)>& body) {
  settings.self = self;
  std::vector<Doorbell> doorbells(settings.cores.size());
  for (size_t core = 0; core < doorbells.size(); ++core) {
    settings.cores[core].doorbell = &doorbells[core];
  }
  const auto network = Network::open(settings);
  std::barrier stopped(std::ssize(doorbells));
  std::vector<std::jthread> threads;
  threads.reserve(doorbells.size());
  for (size_t each = 0; each < doorbells.size(); ++each) {
    threads.emplace_back([&, index = static_cast<uint16_t>(each)] {
      const auto endpoint = network->attach(index);
      Core core{.endpoint = *endpoint, .doorbell = doorbells[index], .index = index};
      body(core);
      stopped.arrive_and_wait();
    });
  }
}

inline std::function<int()> node(const NetworkSettings& settings, uint16_t self,
                                 const std::function<void(Core&)>& body) {
  return checked([=] { run_node(settings, self, body); });
}

/// Every core sends frames to every core of every other node.
struct Exchange {
  NetworkSettings settings;
  uint64_t frames = 1000;
  /// The nodes start in this order, `stagger` apart.
  std::vector<uint16_t> order = {0, 1};
  Duration stagger{};
  std::function<void(uint16_t self, NetworkSettings&)> prepare = [](uint16_t, NetworkSettings&) {};
  std::function<void(Core&)> finally = [](Core&) {};

  void run() const {
    SharedCount finished;
    std::list<NodeProcess> processes;
    for (const uint16_t self : order) {
      processes.emplace_back(checked([&] {
        NetworkSettings own = settings;
        prepare(self, own);
        run_node(own, self, [&](Core& core) { take_part(core, self, finished); });
      }));
      std::this_thread::sleep_for(stagger);
    }
    for (NodeProcess& process : processes) EXPECT_EQ(process.wait(), 0);
  }

  void take_part(Core& core, uint16_t self, SharedCount& finished) const {
    const size_t cores = settings.cores.size();
    for (const uint16_t peer : order) {
      for (size_t index = 0; peer != self && index < cores; ++index) {
        core.mail.plan({peer, static_cast<uint16_t>(index)}, frames);
      }
    }
    const uint64_t expected = frames * cores * (order.size() - 1);
    core.run_until(
        [&] { return core.mail.received() == expected && core.mail.all_sent_and_acknowledged(); });
    finished.add();
    core.run_until([&] { return finished.get() == cores * order.size(); });
    EXPECT_EQ(core.mail.damaged(), 0);
    EXPECT_THAT(core.mail.losses(), testing::IsEmpty());
    EXPECT_EQ(core.endpoint.counters().frames_sent, expected);
    EXPECT_EQ(core.endpoint.counters().corrupt, 0);
    finally(core);
  }
};

inline void expect_open_to_fail(
    const NetworkSettings& settings, const std::string& cause,
    const std::function<void()>& prepare = [] {}) {
  NodeProcess process(checked([&] {
    prepare();
    EXPECT_THAT([&] { Network::open(settings); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause)));
  }));
  EXPECT_EQ(process.wait(), 0);
}

inline bool shell(const std::string& script) { return std::system(script.c_str()) == 0; }

/// Runs `body` in a network namespace that has no name and goes with its last process. The script
/// makes it first; `cable A B [OPTIONS]` there makes a veth pair.
inline void in_own_network(const std::string& script, const std::function<void()>& body) {
  constexpr int kUnavailable = 77;
  NodeProcess process([&] {
    if (unshare(CLONE_NEWNET) != 0) return kUnavailable;
    return checked([&] {
      ASSERT_TRUE(shell(R"(set -e
          [ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
          ip link set lo up
          cable() { ip link add $1 $3 type veth peer name $2 $3; ip link set $1 up; ip link set $2 up; }
          )" + script));
      body();
    })();
  });
  const int status = process.wait();
  if (status == kUnavailable) GTEST_SKIP() << "a network namespace needs root";
  EXPECT_EQ(status, 0);
}

/// Node a at 10.0.0.1:7000 on `device`, and node b at 10.0.0.2:8000.
inline NetworkSettings cable_settings(size_t cores, const std::string& device = "") {
  NetworkSettings settings = memif_settings(2, cores);
  settings.nodes = {{"a", 0x0a000001, 7000}, {"b", 0x0a000002, 8000}};
  settings.device = device;
  return settings;
}

}  // namespace millrace::net
