// Real DPDK devices between child processes. A failed expectation in a child fails its exit status.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <grp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <atomic>
#include <barrier>
#include <filesystem>
#include <list>
#include <thread>

#include "tests/net/node_process.h"
#include "tests/net/numbered_frames.h"

namespace millrace::net {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

constexpr Duration kPatience = 40s;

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

std::function<int()> checked(const std::function<void()>& body) {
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
      pollfd bell{.fd = doorbell.fd(), .events = POLLIN, .revents = 0};
      const timespec timeout{.tv_sec = 0, .tv_nsec = pause.count()};
      eventfd_t rings = 0;
      if (ppoll(&bell, 1, &timeout, nullptr) > 0) eventfd_read(bell.fd, &rings);
    }
    doorbell.disarm();
  }
};

void run_node(NetworkSettings settings, uint16_t self, const std::function<void(Core&)>& body) {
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

std::function<int()> node(const NetworkSettings& settings, uint16_t self,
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
    EXPECT_THAT(core.mail.losses(), IsEmpty());
    EXPECT_EQ(core.endpoint.counters().frames_sent, expected);
  }
};

TEST(Memif, CarriesFramesBothWaysWhenTheServerStartsFirst) {
  Exchange{.settings = memif_settings(2, 1), .stagger = 300ms}.run();
}

TEST(Memif, CarriesFramesBothWaysWhenTheClientStartsFirst) {
  Exchange{.settings = memif_settings(2, 1), .order = {1, 0}, .stagger = 300ms}.run();
}

TEST(Memif, JoinsEveryCoreOfThreeNodes) {
  Exchange{.settings = memif_settings(3, 2), .frames = 500, .order = {1, 2, 0}}.run();
}

TEST(Memif, WorksUnprivilegedOnOneCpu) {
  const auto confine = [](uint16_t, NetworkSettings& settings) {
    constexpr uid_t kNobody = 65534;
    pin_to(settings.cores.front().cpu);
    if (geteuid() != 0) return;
    ASSERT_TRUE(setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
  };
  Exchange{.settings = memif_settings(2, 2), .frames = 500, .prepare = confine}.run();
}

TEST(Memif, CanBeNamedAsTheDevice) {
  NetworkSettings settings = memif_settings(2, 1);
  settings.nodes = {{"a", 0x0a000001, 7000}, {"b", 0x0a000002, 8000}};
  const auto name_device = [test = getpid()](uint16_t self, NetworkSettings& own) {
    own.device = fmt::format("net_memif0,role={},socket=millrace-test-{}",
                             self == 0 ? "server" : "client", test);
  };
  Exchange{.settings = settings, .prepare = name_device}.run();
}

/// Floods the other node of two until it is lost, and says when frames are flowing.
void flood(Core& core, uint16_t peer, SharedCount& flowing) {
  core.mail.plan({peer, 0}, uint64_t{1} << 40U);
  core.run_until([&] { return core.mail.received() > 500; });
  flowing.add();
  core.run_until([&] { return !core.mail.losses().empty(); });
}

size_t drain(FramePool& pool) {
  FrameQueue held;
  while (Frame* const frame = pool.acquire()) {
    std::fill_n(frame->data - kFrameHeadroom, kFrameHeadroom + frame->capacity + kFrameTailroom,
                std::byte{0xff});
    held.push(frame);
  }
  return held.size();
}

class MemifSurvivor : public testing::TestWithParam<uint16_t> {
 protected:
  NetworkSettings settings_ = memif_settings(2, 1);
  uint16_t survivor_ = GetParam();
  uint16_t victim_ = 1 - GetParam();
  SharedCount flowing_;

  /// Returns the survivor's exit status.
  int kill_in_mid_flow(const std::string& reason, const std::function<void()>& afterwards) {
    NodeProcess survivor(node(settings_, survivor_, [&](Core& core) {
      flood(core, victim_, flowing_);
      EXPECT_THAT(core.mail.losses(), ElementsAre(HasSubstr(reason)));
      EXPECT_EQ(core.mail.damaged(), 0);
      EXPECT_TRUE(core.endpoint.all_acknowledged());
      EXPECT_EQ(drain(core.endpoint.pool()), settings_.cores.front().send_frames);
    }));
    NodeProcess victim(
        node(settings_, victim_, [&](Core& core) { flood(core, survivor_, flowing_); }));
    EXPECT_TRUE(flowing_.wait_for(2));
    victim.kill();
    afterwards();
    return survivor.wait();
  }
};

TEST_P(MemifSurvivor, ReportsAKilledPeer) {
  settings_.peer_timeout = 1s;
  EXPECT_EQ(kill_in_mid_flow("silent for 1s", [] {}), 0);
}

TEST_P(MemifSurvivor, ReportsARestartedPeerAndTellsIt) {
  settings_.peer_timeout = kPatience;
  const auto restart = [&] {
    NodeProcess successor(node(settings_, victim_, [](Core& core) {
      core.run_until([&] { return !core.mail.losses().empty(); });
      EXPECT_THAT(core.mail.losses(), ElementsAre(HasSubstr("earlier process of this node")));
      EXPECT_EQ(core.mail.received(), 0);
    }));
    EXPECT_EQ(successor.wait(), 0);
  };
  EXPECT_EQ(kill_in_mid_flow("it restarted", restart), 0);
}

INSTANTIATE_TEST_SUITE_P(ServerAndClient, MemifSurvivor, testing::Values(0, 1));

TEST(Memif, BothNodesLearnOfADifferentTopologyThoughEachExitsAtOnce) {
  NetworkSettings settings = memif_settings(2, 1);
  const auto expect_refusal = [](Core& core) {
    core.run_until([&] { return !core.mail.losses().empty(); });
    EXPECT_THAT(core.mail.losses(), ElementsAre(HasSubstr("different topology")));
  };
  NodeProcess listener(node(settings, 0, expect_refusal));
  ++settings.fingerprint;
  NodeProcess caller(node(settings, 1, [&](Core& core) {
    core.mail.plan({0, 0}, 1);
    expect_refusal(core);
  }));
  EXPECT_EQ(listener.wait(), 0);
  EXPECT_EQ(caller.wait(), 0);
}

TEST(Dpdk, PoolsGiveExactlyWhatWasAskedFor) {
  NetworkSettings settings = memif_settings(2, 2);
  for (CoreNeeds& core : settings.cores) core.local_pool.frame_count = 2000;
  NodeProcess process(node(settings, 0, [](Core& core) {
    EXPECT_EQ(core.endpoint.pool().frame_capacity(), 8916);
    EXPECT_EQ(core.endpoint.local_pool().frame_capacity(), 16 * kKiB);
    EXPECT_EQ(core.endpoint.must_be_polled(), core.index == 0);
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(drain(core.endpoint.pool()), 400);
      EXPECT_EQ(drain(core.endpoint.local_pool()), 2000);
    }
  }));
  EXPECT_EQ(process.wait(), 0);
}

TEST(Dpdk, StartsWithoutATrace) {
  std::string folder = std::filesystem::temp_directory_path() / "millrace-eal-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  NodeProcess process(checked([&] {
    setenv("RUNTIME_DIRECTORY", folder.c_str(), 1);
    const std::vector<unsigned> cpus = allowed_cpus();
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    Network::open(memif_settings(2, 1)).reset();
    EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(allowed_cpus(), cpus);
    EXPECT_THAT([] { Network::open(memif_settings(2, 1)); },
                ThrowsMessage<std::runtime_error>(HasSubstr("only once")));
  }));
  EXPECT_EQ(process.wait(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  std::filesystem::remove_all(folder);
}

void expect_open_to_fail(const NetworkSettings& settings, const std::string& remedy) {
  NodeProcess process(checked([&] {
    EXPECT_THAT([&] { Network::open(settings); },
                ThrowsMessage<std::runtime_error>(HasSubstr(remedy)));
  }));
  EXPECT_EQ(process.wait(), 0);
}

TEST(Dpdk, ExplainsWhatItCannotOpen) {
  NetworkSettings settings = memif_settings(2, 1);
  settings.device = "net_af_packet0,iface=no-such-iface";
  expect_open_to_fail(settings, "node '0' has no address");
  settings.nodes = {{"a", 0x0a000001, 7000}, {"b", 0x0a000001, 8000}};
  expect_open_to_fail(settings, "'a' and 'b' have the same IP address");
  settings.nodes[1].ipv4 = 0x0a000002;
  expect_open_to_fail(settings, "check that the interface exists");
  settings.device = "no-such-driver";
  expect_open_to_fail(settings, "write a PCI address such as");
  settings.device = "ffff:ff:1f.7";
  expect_open_to_fail(settings, "vfio-pci");
  expect_open_to_fail(memif_settings(34, 1), "at most 33 nodes");
}

TEST(Dpdk, RefusesASecondProcessForAListeningNode) {
  const NetworkSettings settings = memif_settings(2, 1);
  SharedCount opened;
  const NodeProcess first(node(settings, 0, [&](Core& core) {
    opened.add();
    core.run_until([] { return false; });
  }));
  ASSERT_TRUE(opened.wait_for(1));
  expect_open_to_fail(settings, "not already running");
}

/// Two nodes of two cores, each on its own end of a cable.
void exchange_over(const std::string& device_a, const std::string& device_b) {
  NetworkSettings settings = memif_settings(2, 2);
  settings.nodes = {{"a", 0x0a000001, 7000}, {"b", 0x0a000002, 8000}};
  const auto name_device = [&](uint16_t self, NetworkSettings& own) {
    own.device = self == 0 ? device_a : device_b;
  };
  // Enough frames to use every mbuf of the receive pool more than once.
  Exchange{.settings = settings, .frames = 5000, .stagger = 200ms, .prepare = name_device}.run();
}

// Over a veth pair, unless the environment names two devices that are cabled only to each other.
TEST(Cable, FindsThePeerByArpAndCarriesFrames) {
  const char* const device_a = std::getenv("MILLRACE_TEST_DEVICE_A");
  const char* const device_b = std::getenv("MILLRACE_TEST_DEVICE_B");
  if (device_a != nullptr && device_b != nullptr) return exchange_over(device_a, device_b);

  constexpr int kUnavailable = 77;
  // The namespace has no name, and goes with its last process.
  NodeProcess in_namespace([] {
    constexpr auto kMakeCable =
        "ip link add end0 type veth peer name end1 && ip link set end0 up && ip link set end1 up";
    if (unshare(CLONE_NEWNET) != 0 || std::system(kMakeCable) != 0) return kUnavailable;
    return checked(
        [] { exchange_over("net_af_packet0,iface=end0", "net_af_packet0,iface=end1"); })();
  });
  const int status = in_namespace.wait();
  if (status == kUnavailable) GTEST_SKIP() << "a veth pair in a namespace needs root and iproute2";
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace millrace::net
