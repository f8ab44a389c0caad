#include <gmock/gmock.h>

#include <list>

#include "net/connection.h"
#include "tests/net/numbered_frames.h"
#include "tests/net/simulated_network.h"

namespace millrace::net {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr CoreAddress kA{0, 0};
constexpr CoreAddress kB{1, 0};
constexpr uint64_t kFingerprint = 0x0807060504030201;

LinkHeader header_of(const PacketBytes& packet) { return load<LinkHeader>(packet.data()); }

struct Core {
  Core(SimulatedNetwork& network, CoreAddress address, const LinkSettings& settings)
      : endpoint(make_link_endpoint(settings,
                                    std::make_unique<SimulatedPort>(network, address, pools))) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() {
    endpoint.reset();
    EXPECT_EQ(pools.frames_in_use(), 0);
  }

  SimulatedPools pools;
  std::unique_ptr<Endpoint> endpoint;
  Correspondent mail{*endpoint};
  bool paused = false;

  LinkCounters counters() const { return endpoint->counters(); }
};

class Simulation {
 public:
  explicit Simulation(uint64_t seed = 0) : network(seed) {}

  SimulatedNetwork network;
  Duration step = 1ms;
  size_t frames_per_turn = 16;

  Core& start(CoreAddress address, uint64_t incarnation, uint64_t fingerprint = kFingerprint) {
    const LinkSettings settings{.node_count = 3,
                                .incarnation = incarnation,
                                .fingerprint = fingerprint,
                                .peer_timeout = 10s};
    return cores_.emplace_back(network, address, settings);
  }

  void kill(const Core& core) {
    cores_.remove_if([&](const Core& each) { return &each == &core; });
  }

  bool run_until(const std::function<bool()>& is_done, Duration limit = 120s) {
    const Instant deadline = network.now + limit;
    for (; !is_done(); network.now += step) {
      if (network.now >= deadline) return false;
      for (Core& core : cores_) {
        if (core.paused) continue;
        core.endpoint->poll(network.now, core.mail);
        core.mail.send_some(frames_per_turn);
        core.endpoint->flush(network.now);
      }
    }
    return true;
  }

  void run_for(Duration time) {
    run_until([] { return false; }, time);
  }

  bool settle(Duration limit = 120s) {
    const auto is_settled = [](const Core& core) { return core.mail.all_sent_and_acknowledged(); };
    return run_until([&] { return std::ranges::all_of(cores_, is_settled); }, limit);
  }

  bool run_until_both_report(const Core& one, const Core& other) {
    return run_until([&] { return !one.mail.losses().empty() && !other.mail.losses().empty(); },
                     9s);
  }

  uint64_t draw(uint64_t below) { return network.random()() % below; }

  void draw_faults() {
    network.faults = {.loss = static_cast<double>(draw(4)) * 0.07,
                      .duplication = static_cast<double>(draw(3)) * 0.1,
                      .delay = draw(4) * 1ms,
                      .jitter = draw(3) * 2ms};
    frames_per_turn = 1 + draw(100);
  }

 private:
  std::list<Core> cores_;
};

void for_each_seed(uint64_t seeds, const std::function<void(Simulation&)>& scenario) {
  for (uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Simulation simulation(seed);
    simulation.draw_faults();
    scenario(simulation);
  }
}

void expect_clean_delivery(const Core& core, uint64_t frames) {
  EXPECT_EQ(core.mail.received(), frames);
  EXPECT_EQ(core.mail.damaged(), 0);
  EXPECT_THAT(core.mail.losses(), IsEmpty());
  EXPECT_EQ(core.pools.frames_in_use(), 0);
}

TEST(LinkSimulation, DeliversEachFrameOnceAndInOrderWhoeverStartsFirst) {
  for_each_seed(400, [](Simulation& simulation) {
    const uint64_t forth = 1 + simulation.draw(700);
    const uint64_t back = simulation.draw(2) * simulation.draw(700);
    Core& a = simulation.start(kA, 1);
    a.mail.plan(kB, forth);
    simulation.run_for(simulation.draw(3) * 70ms);
    Core& b = simulation.start(kB, 2);
    b.mail.plan(kA, back);
    ASSERT_TRUE(simulation.settle());
    expect_clean_delivery(a, back);
    expect_clean_delivery(b, forth);

    // Reordering looks like loss, and costs at most one more resend a frame.
    const bool reorders = simulation.network.faults.jitter > 0ms;
    EXPECT_LE(a.counters().retransmissions + b.counters().retransmissions,
              simulation.network.packets_lost() + (reorders ? (forth + back) / 2 + 2 : 0));
  });
}

TEST(LinkSimulation, KeepsTheConnectionsOfManyCoresApart) {
  for_each_seed(60, [](Simulation& simulation) {
    const std::vector<CoreAddress> addresses = {{0, 0}, {0, 1}, {1, 0}, {1, 5}, {2, 0}, {2, 255}};
    std::vector<Core*> cores;
    for (const CoreAddress address : addresses) {
      cores.push_back(&simulation.start(address, address.node + 1U));
      for (const CoreAddress to : addresses) {
        if (to.node != address.node) cores.back()->mail.plan(to, 150);
      }
    }
    ASSERT_TRUE(simulation.settle());
    for (const Core* core : cores) expect_clean_delivery(*core, 600);
  });
}

TEST(LinkSimulation, BothSidesLearnOfARestartOnceAndNoFrameCrossesIt) {
  for_each_seed(150, [](Simulation& simulation) {
    Core& a = simulation.start(kA, 1);
    Core& b = simulation.start(kB, 2);
    a.mail.plan(kB, simulation.draw(2) * 2000);
    b.mail.plan(kA, 2000);
    ASSERT_TRUE(simulation.run_until([&] { return a.mail.received() > 0; }));
    simulation.kill(b);
    Core& successor = simulation.start(kB, 3);
    successor.mail.plan(kA, simulation.draw(2) * 100);
    ASSERT_TRUE(simulation.run_until_both_report(a, successor));
    ASSERT_TRUE(simulation.settle());
    simulation.run_for(300ms);
    EXPECT_THAT(a.mail.losses(), ElementsAre("1: it restarted"));
    EXPECT_THAT(successor.mail.losses(), ElementsAre(HasSubstr("0: it was running with an earl")));
    EXPECT_EQ(a.mail.damaged() + successor.mail.damaged() + successor.mail.received(), 0);
    EXPECT_EQ(a.pools.frames_in_use() + successor.pools.frames_in_use(), 0);
  });
}

TEST(LinkSimulation, BothSidesLearnOfADifferentTopology) {
  for_each_seed(150, [](Simulation& simulation) {
    Core& a = simulation.start(kA, 1);
    Core& b = simulation.start(kB, 2, kFingerprint + 1);
    a.mail.plan(kB, 10);
    b.mail.plan(kA, simulation.draw(2) * 10);
    ASSERT_TRUE(simulation.run_until_both_report(a, b));
    simulation.run_for(200ms);
    for (const Core* core : {&a, &b}) {
      EXPECT_THAT(core->mail.losses(), ElementsAre(HasSubstr("different topology")));
      EXPECT_EQ(core->mail.received(), 0);
    }
  });
}

class Link : public testing::Test, public Simulation {
 protected:
  Core& a_ = start(kA, 1);
  Core& b_ = start(kB, 2);

  void connect() {
    a_.mail.plan(kB, 1);
    ASSERT_TRUE(settle());
  }

  /// Loses the first sending of these frames from A.
  void lose_frames(uint64_t first, uint64_t count) {
    network.filter = [=](CoreAddress from, PacketBytes& packet) {
      const LinkHeader header = header_of(packet);
      return from != kA || header.kind != PacketKind::data || (header.flags & kFlagResent) != 0 ||
             header.sequence < first || header.sequence >= first + count;
    };
  }

  void inject_to_a(const LinkHeader& header, Bytes payload = {}) {
    PacketBytes packet(sizeof(header) + payload.size());
    copy_bytes(store(packet.data(), header), payload.data(), payload.size());
    network.carry(kB, kA, packet);
  }
};

TEST_F(Link, WritesVersionOneOfTheWireFormat) {
  std::vector<std::string> packets;
  network.filter = [&](CoreAddress, PacketBytes& packet) {
    packets.emplace_back();
    for (const std::byte byte : packet) {
      packets.back() += "0123456789abcdef"[std::to_integer<int>(byte) / 16];
      packets.back() += "0123456789abcdef"[std::to_integer<int>(byte) % 16];
    }
    return true;
  };
  connect();
  const std::string zero = "0000000000000000";
  const std::string one = "0100000000000000";
  const std::string two = "0200000000000000";
  const std::string fingerprint = "0102030405060708";
  EXPECT_THAT(packets, ElementsAre("4d52010100000000" + one + zero + zero + zero + fingerprint,
                                   "4d52010200000000" + two + one + zero + zero + fingerprint,
                                   "4d52010400000000" + one + two + zero + zero,
                                   "4d52010500000000" + two + one + zero + one));
}

TEST_F(Link, WaitsForAPeerLongPastTheTimeout) {
  kill(b_);
  network.faults.loss = 1;
  a_.mail.plan(kB, 1000);
  run_for(60s);
  network.faults.loss = 0;
  const Core& late = start(kB, 3);
  ASSERT_TRUE(settle(200ms));
  expect_clean_delivery(late, 1000);
  expect_clean_delivery(a_, 0);
}

TEST_F(Link, BothSidesLearnOfADifferentVersion) {
  network.filter = [](CoreAddress, PacketBytes& packet) {
    packet[offsetof(LinkHeader, version)] = std::byte{9};
    return true;
  };
  a_.mail.plan(kB, 1);
  ASSERT_TRUE(run_until_both_report(a_, b_));
  EXPECT_THAT(a_.mail.losses(), ElementsAre(HasSubstr("version 9")));
  EXPECT_THAT(b_.mail.losses(), ElementsAre(HasSubstr("version 9")));
}

TEST_F(Link, HeartbeatsKeepAnIdleConnectionAndSilenceEndsIt) {
  connect();
  run_for(30s);
  b_.paused = true;
  a_.mail.plan(kB, 1000);
  run_for(9700ms);
  EXPECT_THAT(a_.mail.losses(), IsEmpty());
  EXPECT_LE(a_.counters().retransmissions, 15);
  run_for(600ms);
  EXPECT_THAT(a_.mail.losses(), ElementsAre("1: it was silent for 10s"));
  EXPECT_TRUE(a_.mail.all_sent_and_acknowledged());
  EXPECT_EQ(a_.pools.frames_in_use(), 0);

  b_.paused = false;
  run_for(500ms);
  EXPECT_THAT(b_.mail.losses(), ElementsAre(HasSubstr("heard nothing from this node")));
}

TEST_F(Link, BothSidesLearnOfAPathThatCarriesOnlySmallPackets) {
  connect();
  network.filter = [](CoreAddress, PacketBytes& packet) {
    return header_of(packet).kind != PacketKind::data;
  };
  a_.mail.plan(kB, 1);
  run_for(20s);
  EXPECT_THAT(a_.mail.losses(), ElementsAre(HasSubstr("MTU")));
  EXPECT_THAT(b_.mail.losses(), ElementsAre(HasSubstr("MTU")));
}

TEST_F(Link, ItsOwnPauseIsNotThePeersSilence) {
  connect();
  b_.paused = true;
  run_for(500ms);
  network.now += 1h;
  run_for(1s);
  EXPECT_THAT(a_.mail.losses(), IsEmpty());
}

TEST_F(Link, ADescheduledPeerCostsOneResendATimeoutAndNoneAfterwards) {
  connect();
  b_.paused = true;
  a_.mail.plan(kB, 400);
  run_for(15ms);
  EXPECT_EQ(a_.counters().retransmissions, 0);
  run_for(85ms);
  EXPECT_EQ(a_.counters().frames_sent, 1 + kWindowFrames);
  b_.paused = false;
  ASSERT_TRUE(settle());
  EXPECT_EQ(a_.counters().retransmissions, 2);
  EXPECT_EQ(b_.counters().duplicates, 2);
}

TEST_F(Link, LearnsALongRoundTrip) {
  network.faults.delay = 150ms;
  frames_per_turn = 1;
  a_.mail.plan(kB, 5000);
  ASSERT_TRUE(settle());
  EXPECT_LE(a_.counters().retransmissions, 5);
}

TEST_F(Link, RepairsAHoleWithoutWaitingForTheTimer) {
  connect();
  lose_frames(5, 2);
  a_.mail.plan(kB, 16);
  ASSERT_TRUE(settle(ResendTimeout::kMin / 2));
  EXPECT_EQ(a_.counters().retransmissions, 2);
}

TEST_F(Link, RepairsALostTailAfterOneTimeout) {
  connect();
  step = 100us;
  lose_frames(1, 50);
  a_.mail.plan(kB, 50);
  ASSERT_TRUE(settle(2 * ResendTimeout::kMin));
  EXPECT_EQ(a_.counters().retransmissions, 50);
}

TEST_F(Link, AcknowledgesWhileTheEngineHoldsThePoolAndOnceTheReserveIsBack) {
  connect();
  FrameQueue pool;
  while (Frame* const frame = b_.pools.send.acquire()) pool.push(frame);
  {
    FrameQueue reserve;
    while (Frame* const frame = b_.pools.reserve.acquire()) reserve.push(frame);
    a_.mail.plan(kB, 3);
    EXPECT_FALSE(settle(5ms));
    EXPECT_LE(b_.endpoint->next_deadline(), network.now + 1ms);
  }
  EXPECT_TRUE(settle(5ms));
}

TEST_F(Link, NamesTheNextTimer) {
  EXPECT_EQ(a_.endpoint->next_deadline(), kNever);
  connect();
  run_for(30ms);
  EXPECT_GT(a_.endpoint->next_deadline(), network.now + 50ms);
  a_.endpoint->send(kB, a_.endpoint->pool().acquire());
  a_.endpoint->flush(network.now);
  EXPECT_LT(a_.endpoint->next_deadline(), network.now + 2 * ResendTimeout::kMin);
}

TEST_F(Link, CountsAndIgnoresStrays) {
  connect();
  const LinkHeader good{.sender_incarnation = 2, .receiver_incarnation = 1};
  const std::vector<std::function<void(LinkHeader&)>> spoilers = {
      [](LinkHeader& header) { header.magic = 0; },
      [](LinkHeader& header) { header.version = 2; },
      [](LinkHeader& header) { header.kind = PacketKind{99}; },
      [](LinkHeader& header) { header.kind = PacketKind::welcome; },
      [](LinkHeader& header) { header.flags = 0x8000; },
      [](LinkHeader& header) { header.sender_incarnation = 0; },
      [](LinkHeader& header) { header.receiver_incarnation = 77; },
      [](LinkHeader& header) { header.ack = 2; },
      [](LinkHeader& header) { header.sequence = kWindowFrames; }};
  for (const auto& spoil : spoilers) {
    LinkHeader header = good;
    spoil(header);
    inject_to_a(header);
  }
  network.carry(kB, kA, PacketBytes(kLinkHeaderBytes - 1));
  // A late hello from an earlier process is answered, and ends nothing.
  inject_to_a({.kind = PacketKind::hello, .sender_incarnation = 55},
              std::as_bytes(std::span(&kFingerprint, 1)));
  run_for(5ms);
  EXPECT_EQ(a_.counters().strays, spoilers.size() + 1);
  b_.mail.plan(kA, 20);
  ASSERT_TRUE(settle());
  expect_clean_delivery(a_, 20);
}

}  // namespace
}  // namespace millrace::net
