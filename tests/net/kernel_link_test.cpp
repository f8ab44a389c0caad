#include <gmock/gmock.h>
#include <netinet/udp.h>
#include <sched.h>

#include <cstdlib>
#include <deque>
#include <thread>

#include "net/kernel/network.h"
#include "net/kernel/port.h"
#include "net/reactor.h"
#include "tests/net/loopback.h"
#include "tests/net/numbered_frames.h"

namespace millrace::net::kernel {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// A lost wake-up sleeps for this long, and so fails the test.
constexpr Duration kPatience = 30s;
constexpr uint16_t kBasePort = 7400;

/// Tests run side by side, so each process has a loopback address of its own.
uint32_t own_ipv4() { return 0x7f400000 + static_cast<uint32_t>(getpid()); }

/// Nodes on one address, with no port between them to spare.
NetworkSettings settings_for(uint16_t self, uint16_t cores = 1) {
  NetworkSettings settings;
  settings.nodes = {{"a", own_ipv4(), kBasePort},
                    {"b", own_ipv4(), static_cast<uint16_t>(kBasePort + cores)}};
  settings.self = self;
  settings.transport = Transport::udp;
  settings.incarnation = self + 1U;
  settings.peer_timeout = kPatience;
  settings.cores.resize(cores, {.send_frames = 400, .receive_frames = 400, .local_pool = {64, 1}});
  return settings;
}

FileDescriptor socket_at(const sockaddr_in& address) {
  FileDescriptor fd(checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
  checked(bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), "bind");
  return fd;
}

struct Core {
  Core(Network& network, uint16_t index) : endpoint(network.attach(index)), mail(*endpoint) {}

  void turn() {
    const Instant now = Clock::now();
    endpoint->poll(now, mail);
    mail.send_some(100);
    endpoint->flush(now);
  }

  std::unique_ptr<Endpoint> endpoint;
  Correspondent mail;
};

class KernelLink : public ::testing::TestWithParam<Method> {
 protected:
  static constexpr uint64_t kFrames = 1000;

  void start(const NetworkSettings& settings) {
    networks_.push_back(open_network(settings, GetParam()));
    for (size_t index = 0; index < settings.cores.size(); ++index) {
      Core& core = cores_.emplace_back(*networks_.back(), static_cast<uint16_t>(index));
      for (size_t to = 0; to < settings.cores.size(); ++to) {
        core.mail.plan({static_cast<uint16_t>(1 - settings.self), static_cast<uint16_t>(to)},
                       kFrames);
      }
    }
  }

  void expect_all_to_arrive() {
    const auto is_done = [](const Core& core) { return core.mail.all_sent_and_acknowledged(); };
    const Instant deadline = Clock::now() + 4 * kPatience;
    while (!std::ranges::all_of(cores_, is_done) && Clock::now() < deadline) {
      for (Core& core : cores_) core.turn();
    }
    for (const Core& core : cores_) {
      EXPECT_EQ(core.mail.received(), kFrames * cores_.size() / 2);
      EXPECT_EQ(core.mail.damaged(), 0);
      EXPECT_THAT(core.mail.losses(), ::testing::IsEmpty());
    }
  }

  std::vector<std::unique_ptr<Network>> networks_;
  std::deque<Core> cores_;
};

TEST_P(KernelLink, JoinsEveryPairOfCoresOnOneAddress) {
  start(settings_for(0, 2));
  start(settings_for(1, 2));
  expect_all_to_arrive();
}

TEST_P(KernelLink, CarriesJumboFrames) {
  for (NetworkSettings settings : {settings_for(0), settings_for(1)}) {
    settings.mtu_bytes = kMaxMtuBytes;
    start(settings);
  }
  EXPECT_EQ(cores_[0].endpoint->pool().frame_capacity(), frame_capacity_for(kMaxMtuBytes));
  expect_all_to_arrive();
}

TEST_P(KernelLink, ShrugsOffTheIcmpErrorsOfAnAbsentPeer) {
  start(settings_for(0));
  for (int turn = 0; turn < 20; ++turn) {
    cores_[0].turn();
    std::this_thread::sleep_for(2ms);
  }
  EXPECT_EQ(cores_[0].endpoint->counters().overflows, 0);
  start(settings_for(1));
  expect_all_to_arrive();
}

INSTANTIATE_TEST_SUITE_P(Methods, KernelLink, every_method(), method_name);

/// Node a's port, and a bare socket in the place of node b.
class KernelPort : public ::testing::TestWithParam<Method>, protected PacketSink {
 protected:
  void on_packet(CoreAddress from, FramePtr packet) override {
    EXPECT_EQ(from, (CoreAddress{1, 0}));
    arrived_.emplace_back(as_text(packet->bytes()));
  }

  void send_from(const FileDescriptor& socket, const std::string& text) const {
    const sockaddr_in to = directory_.address_of({0, 0});
    ASSERT_EQ(sendto(socket.get(), text.data(), text.size(), 0,
                     reinterpret_cast<const sockaddr*>(&to), sizeof(to)),
              text.size());
  }

  /// Sleeps as a core does.
  void await(size_t packets) {
    Operation wait([](int /*result*/) {});
    Doorbell doorbell;
    const auto io = make_reactor(doorbell, {});
    const Instant deadline = Clock::now() + kPatience;
    while (arrived_.size() < packets && Clock::now() < deadline) {
      if (io->poll() + port_->receive({}, *this) > 0 || port_->has_handed_over_packets()) continue;
      if (!wait.in_flight()) io->wait_readable(port_->wake_descriptor(), wait);
      io->sleep(kPatience);
    }
    io->shut_down();
    ASSERT_LT(Clock::now(), deadline) << "the core was not woken";
  }

  /// Returns the sizes in which a peer that takes trains whole receives packets of these sizes.
  std::vector<size_t> sizes_on_arrival(const std::vector<size_t>& sizes, FramePool& pool) {
    set_option(peer_.get(), SOL_UDP, UDP_GRO, 1);
    size_t bytes_left = 0;
    for (const size_t size : sizes) {
      const FramePtr frame(pool.acquire());
      frame->size = static_cast<uint32_t>(size - kLinkHeaderBytes);
      port_->transmit({1, 0}, *frame);
      bytes_left += size;
    }
    port_->flush({});
    std::vector<size_t> found;
    for (; bytes_left > 0; bytes_left -= found.back()) {
      found.push_back(static_cast<size_t>(recv(peer_.get(), nullptr, 0, MSG_TRUNC)));
    }
    return found;
  }

  LinkCounters discards() const {
    LinkCounters counters;
    port_->add_discards(counters);
    return counters;
  }

  NetworkSettings settings_ = settings_for(0);
  Directory directory_{settings_};
  FileDescriptor socket_ = socket_at(directory_.address_of({0, 0}));
  FileDescriptor peer_ = socket_at(directory_.address_of({1, 0}));
  PortPools pools_{settings_.cores[0], settings_.mtu_bytes};
  std::unique_ptr<PacketPort> port_ = make_port(socket_.get(), directory_, pools_, GetParam());
  std::vector<std::string> arrived_;
};

TEST_P(KernelPort, WakesASleepingCore) {
  EXPECT_FALSE(port_->must_be_polled());
  const std::jthread sender([&] {
    for (int burst = 0; burst < 10; ++burst) {
      std::this_thread::sleep_for(2ms);
      for (int packet = 0; packet < 10; ++packet) send_from(peer_, "news");
    }
  });
  await(100);
}

TEST_P(KernelPort, CountsStrangersAndOversizedPacketsAsStrays) {
  const std::string largest(kStandardMtuBytes - 28, 'x');
  send_from(socket_at(directory_.address_of({1, kMaxCoresPerNode})), "past the last core");
  send_from(bound_socket(), "from another address");
  send_from(peer_, largest + 'x');
  send_from(peer_, largest);
  await(1);
  EXPECT_THAT(arrived_, ElementsAre(largest));
  EXPECT_EQ(discards().strays, 3);
}

TEST_P(KernelPort, SendsFramesThatWereReleasedBeforeTheFlush) {
  constexpr size_t kPackets = LendingPool::kMaxLoans + 10;
  const std::array<FramePool*, 3> pools{&port_->pool(), &port_->reserve(), &port_->local_pool()};
  for (size_t number = 0; number < kPackets; ++number) {
    const FramePtr frame(pools[number + 2 == kPackets ? 2 : number % 2]->acquire());
    frame->size = 1;
    std::memset(frame->data - kLinkHeaderBytes, static_cast<int>(number), kLinkHeaderBytes + 1);
    port_->transmit({1, 0}, *frame);
  }
  port_->flush({});
  for (size_t number = 0; number < kPackets; ++number) {
    std::string text(kStandardMtuBytes, '\0');
    text.resize(static_cast<size_t>(recv(peer_.get(), text.data(), text.size(), 0)));
    ASSERT_EQ(text, std::string(kLinkHeaderBytes + 1, static_cast<char>(number)));
  }
  FrameQueue all;
  while (Frame* const frame = port_->reserve().acquire()) all.push(frame);
  EXPECT_EQ(all.size(), kReserveFrames + LendingPool::kMaxLoans);
}

TEST_P(KernelPort, CouplesNewFramesOfOneSizeAndOneSmallerAfterThem) {
  port_->allow_trains(1, true);
  EXPECT_THAT(sizes_on_arrival({100, 100, 100, 90, 90, 200, 300, 100}, port_->pool()),
              ElementsAre(390, 90, 200, 400));
  EXPECT_THAT(sizes_on_arrival(std::vector<size_t>(50, 1400), port_->pool()),
              ElementsAre(46 * 1400, 4 * 1400));
  EXPECT_THAT(sizes_on_arrival({100, 100}, port_->reserve()), ElementsAre(100, 100));
}

TEST_P(KernelPort, CouplesFramesOnlyWhileThePeerTakesTrains) {
  EXPECT_THAT(sizes_on_arrival({100, 100}, port_->pool()), ElementsAre(100, 100));
  port_->allow_trains(1, true);
  port_->allow_trains(1, false);
  EXPECT_THAT(sizes_on_arrival({100, 100}, port_->pool()), ElementsAre(100, 100));
}

TEST_P(KernelPort, StopsCouplingFramesOnceTheKernelRefusesATrain) {
  port_->allow_trains(1, true);
  set_option(socket_.get(), SOL_SOCKET, SO_NO_CHECK, 1);  // A train needs checksums.
  for (int packet = 0; packet < 2; ++packet) {
    port_->transmit({1, 0}, *FramePtr(port_->pool().acquire()));
  }
  port_->flush({});
  ASSERT_EQ(discards().overflows, 2);
  EXPECT_THAT(sizes_on_arrival({100, 100}, port_->pool()), ElementsAre(100, 100));
}

TEST_P(KernelPort, CountsWhatAFullSendBufferRefusesAndNeverWaits) {
  // Loopback takes each packet at once, unless it has a slow queue. Only this thread gets one.
  bool has_namespace = false;
  std::jthread([&] {
    has_namespace = unshare(CLONE_NEWNET) == 0;
    if (!has_namespace) return;
    ASSERT_EQ(std::system("PATH=$PATH:/usr/sbin; ip link set lo up && "
                          "tc qdisc add dev lo root tbf rate 8bit burst 2000 limit 1000000"),
              0);
    const FileDescriptor socket = socket_at(directory_.address_of({0, 0}));
    const FileDescriptor peer = socket_at(directory_.address_of({1, 0}));
    set_option(socket.get(), SOL_SOCKET, SO_SNDBUF, 8192);
    const auto port = make_port(socket.get(), directory_, pools_, GetParam());
    const auto refused_after = [&](int packets) {
      for (; packets > 0; --packets) {
        const FramePtr frame(port->pool().acquire());
        frame->size = frame->capacity;
        port->transmit({1, 0}, *frame);
      }
      port->flush({});
      LinkCounters counters;
      port->add_discards(counters);
      return counters.overflows;
    };
    const uint64_t refused = refused_after(1000);
    EXPECT_THAT(refused, ::testing::AllOf(::testing::Gt(950), ::testing::Lt(1000)));
    ASSERT_EQ(std::system("PATH=$PATH:/usr/sbin; tc qdisc delete dev lo root"), 0);
    EXPECT_EQ(refused_after(10), refused);
  }).join();
  if (!has_namespace) GTEST_SKIP() << "a network namespace needs root";
}

TEST_P(KernelPort, CountsWhatAFullSocketDrops) {
  set_option(socket_.get(), SOL_SOCKET, SO_RCVBUF, 4096);
  for (int packet = 0; packet < 100; ++packet) send_from(peer_, "one of many");
  ASSERT_GT(discards().overflows, 0);
  await(100 - discards().overflows);
  EXPECT_EQ(arrived_.size() + discards().overflows, 100);
}

INSTANTIATE_TEST_SUITE_P(Methods, KernelPort, every_method(), method_name);

void expect_refusal(const NetworkSettings& settings, const std::string& cause) {
  EXPECT_THAT([&] { open_network(settings); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
}

TEST(KernelNetwork, ExplainsPortsThatDoNotFit) {
  NetworkSettings settings = settings_for(0, 4);
  settings.nodes[1].base_port = kBasePort + 3;
  expect_refusal(settings, "needs the UDP ports 7400 to 7403, one for each core, but node 'b'");
  settings.nodes[0].base_port = 65533;
  expect_refusal(settings, "give it a port up to 65532");
  settings.nodes[1].ipv4 = 0;
  expect_refusal(settings, "node 'b' has no address");
}

TEST(KernelNetwork, RefusesASecondProcessForANode) {
  const auto first = open_network(settings_for(0));
  expect_refusal(settings_for(0), ":7400: it is in use");
}

TEST(KernelNetwork, WaitsForAPortThatIsAboutToBeFree) {
  std::unique_ptr<Network> first = open_network(settings_for(0));
  const std::jthread closer([&] {
    std::this_thread::sleep_for(20ms);
    first.reset();
  });
  EXPECT_NO_THROW(open_network(settings_for(0)));
}

}  // namespace
}  // namespace millrace::net::kernel
