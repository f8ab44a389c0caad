// The link through thousands of seeded faults, and through models of a congested switch.
#include "tests/net/link_simulation.h"

#include <utility>

namespace millrace::net {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kShards = 10;
constexpr uint64_t kSeedsPerShard = 1000;

/// Returns the addresses of all cores, on two or three nodes.
template <typename Mail>
std::vector<CoreAddress> draw_world(BasicSimulation<Mail>& world) {
  const auto chance = [&](uint64_t steps, double step) {
    return static_cast<double>(world.draw(steps)) * step;
  };
  const Duration delay = std::array<Duration, 4>{3us, 50us, 1ms, 20ms}[world.draw(4)];
  world.network.faults = {.loss = chance(7, 0.05),
                          .duplication = chance(3, 0.1),
                          .corruption = chance(3, 0.02),
                          .delay = delay,
                          .jitter = world.draw(3) * delay};
  world.turn = delay / 4;
  world.frames_per_turn = 1 + world.draw(100);
  if (world.draw(2) == 0) world.settings.secret = "a secret";
  if (world.draw(4) == 0) world.settings.packets_per_key_log2 = 5;
  if (world.draw(5) != 0) return {kA, kB};
  return {kA, {0, 1}, {1, 5}, {2, 255}};
}

template <typename Mail>
void draw_partitions(BasicSimulation<Mail>& world) {
  for (uint64_t left = world.draw(3); left > 0; --left) {
    const Instant begin = world.network.now + world.draw(30) * world.network.faults.delay;
    const Duration length = 1ms * (1U << world.draw(11));
    const auto from = static_cast<uint16_t>(world.draw(2));
    world.network.cut(from, 1 - from, begin, length);
    if (world.draw(2) == 0) world.network.cut(1 - from, from, begin, length);
  }
}

class LinkSeeds : public testing::TestWithParam<uint64_t> {
 protected:
  template <typename Mail>
  static void for_each_seed(const std::function<void(BasicSimulation<Mail>&)>& scenario) {
    const uint64_t first = GetParam() * kSeedsPerShard;
    for (uint64_t seed = first; seed < first + kSeedsPerShard && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      BasicSimulation<Mail> world(seed);
      scenario(world);
    }
  }
};

uint64_t frames_dropped(Simulation& world) {
  return world.network.packets_lost(link::PacketKind::data) + world.totals().overflows;
}

void deliver_through_faults(Simulation& world) {
  const std::vector<CoreAddress> addresses = draw_world(world);
  const uint64_t most_frames = world.draw(10) == 0 ? 600 : 60;
  std::map<CoreAddress, uint64_t> expected;
  uint64_t streams = 0;
  for (const CoreAddress address : addresses) {
    Simulation::Core& core = world.start(address, address.node + 1U);
    for (const CoreAddress to : addresses) {
      if (to.node == address.node || (address != kA && world.draw(3) == 0)) continue;
      const uint64_t frames = 1 + world.draw(most_frames);
      core.mail.plan(to, frames);
      expected[to] += frames;
      ++streams;
    }
    if (world.draw(4) == 0) world.run_for(world.draw(70) * 1ms);
  }
  draw_partitions(world);
  ASSERT_TRUE(world.settle());
  for (const auto& core : world.cores) expect_clean_delivery(core, expected[core.address]);

  // Unless the path reorders, only a probe may resend a frame that was not dropped. A probe is owed
  // to a lost frame or ack, but a few may come before the round trip is known.
  const LinkCounters totals = world.totals();
  const uint64_t dropped = frames_dropped(world);
  const bool reorders = world.network.faults.jitter > 0ms;
  EXPECT_LE(totals.retransmissions - totals.tail_probes,
            dropped + (reorders ? totals.frames_sent : 0));
  EXPECT_LE(totals.tail_probes,
            dropped + world.network.packets_lost(link::PacketKind::ack) + 4 * streams);
}

TEST_P(LinkSeeds, DeliverEachFrameOnceAndInOrder) {
  struct Tally {
    uint64_t frames = 0;
    uint64_t resent = 0;
    uint64_t dropped = 0;
  };
  std::array<Tally, 2> by_reordering{};
  for_each_seed<Correspondent>([&](Simulation& world) {
    deliver_through_faults(world);
    Tally& tally = by_reordering[world.network.faults.jitter > 0ms ? 1 : 0];
    tally.frames += world.totals().frames_sent;
    tally.resent += world.totals().retransmissions;
    tally.dropped += frames_dropped(world);
  });
  for (const Tally& tally : by_reordering) {
    std::printf("%lu frames, %lu dropped, %lu resent\n", tally.frames, tally.dropped, tally.resent);
  }
  // Most of these transfers end before their reordering has been measured.
  EXPECT_LE(by_reordering[0].resent, by_reordering[0].dropped * 105 / 100);
  EXPECT_LE(by_reordering[1].resent, by_reordering[1].dropped * 170 / 100);
}

/// Frames that name both processes, so that one which crosses a restart shows.
class StampedMail final : public Receiver {
 public:
  static constexpr uint64_t kFrames = 20;

  explicit StampedMail(Endpoint& endpoint) : endpoint_(endpoint) {}

  uint64_t incarnation = 0;
  std::map<CoreAddress, uint64_t> sent;  // To the present process there. Lists whom to write to.
  std::map<CoreAddress, uint64_t> received;
  uint64_t restarts = 0;

  void send_some(size_t limit) {
    for (auto& [to, count] : sent) {
      const uint64_t addressee = endpoint_.incarnation_of(to.node);
      for (size_t left = limit; left > 0 && count < (addressee != 0 ? kFrames : 1); --left) {
        Frame* const frame = endpoint_.pool().acquire();
        frame->size = sizeof(Stamp);
        store(frame->data, Stamp{incarnation, addressee, count++});
        endpoint_.send(to, frame);
      }
    }
  }

  bool all_sent_and_acknowledged() const {
    const auto is_sent = [](const auto& each) { return each.second == kFrames; };
    return endpoint_.all_acknowledged() && std::all_of(sent.begin(), sent.end(), is_sent);
  }

  void on_frame(CoreAddress from, Frame* frame) override {
    const auto stamp = load<Stamp>(FramePtr(frame)->data);
    EXPECT_EQ(stamp.from, known_.try_emplace(from.node, stamp.from).first->second);
    EXPECT_EQ(stamp.from, endpoint_.incarnation_of(from.node));
    EXPECT_TRUE(stamp.to == incarnation || (stamp.to == 0 && stamp.number == 0));
    EXPECT_EQ(stamp.number, received[from]++);
  }

  void on_peer(uint16_t node, PeerEvent event, std::string_view detail) override {
    ASSERT_EQ(event, PeerEvent::restarted) << detail;
    // The test numbers processes in order of birth.
    EXPECT_LT(std::exchange(known_[node], endpoint_.incarnation_of(node)),
              endpoint_.incarnation_of(node));
    ++restarts;
    for (auto& [address, count] : sent) {
      if (address.node == node) count = received[address] = 0;
    }
  }

 private:
  struct Stamp {
    uint64_t from;
    uint64_t to;
    uint64_t number;
  };

  Endpoint& endpoint_;
  std::map<uint16_t, uint64_t> known_;
};

/// Restarts nodes at random, while an eavesdropper replays all that it has seen, lost or not.
class RestartScenario {
 public:
  explicit RestartScenario(BasicSimulation<StampedMail>& world)
      : world_(world), addresses_(draw_world(world)) {
    world.network.filter = [this](CoreAddress from, CoreAddress to, PacketBytes& bytes) {
      recording_.push_back({from, to, bytes});
      return true;
    };
  }

  void run() {
    const uint16_t nodes = addresses_.back().node + 1;
    for (uint16_t node = 0; node < nodes; ++node) start(node);
    for (uint64_t left = 1 + world_.draw(3); left > 0; --left) {
      world_.run_for(world_.network.faults.delay * (1U << world_.draw(7)));
      start(static_cast<uint16_t>(world_.draw(nodes)));
      replay(40);
    }
    draw_partitions(world_);
    ASSERT_TRUE(world_.run_until([&] { return has_everyone_heard_everything(); }));

    const auto progress = [&] {
      uint64_t sum = world_.totals().frames_received;
      for (const auto& core : world_.cores) sum += core.mail.restarts;
      return sum;
    };
    const uint64_t before = progress();
    replay(100);
    world_.run_for(30 * world_.network.faults.delay);
    EXPECT_EQ(progress(), before);
    ASSERT_TRUE(world_.settle());
    for (const auto& core : world_.cores) EXPECT_EQ(core.pools.frames_in_use(), 0);
  }

 private:
  struct Recorded {
    CoreAddress from;
    CoreAddress to;
    PacketBytes bytes;
  };

  void start(uint16_t node) {
    world_.kill(node);
    incarnations_[node] = ++births_;
    for (const CoreAddress address : addresses_) {
      if (address.node != node) continue;
      StampedMail& mail = world_.start(address, births_).mail;
      mail.incarnation = births_;
      for (const CoreAddress to : addresses_) {
        if (to.node != node) mail.sent[to] = mail.received[to] = 0;
      }
    }
  }

  void replay(size_t packets) {
    for (; packets > 0; --packets) {
      const Recorded& old = recording_[world_.draw(recording_.size())];
      world_.network.inject(old.from, old.to, old.bytes,
                            world_.network.now + world_.draw(20) * world_.network.faults.delay);
    }
  }

  bool has_everyone_heard_everything() const {
    for (const auto& core : world_.cores) {
      for (const auto& [from, count] : core.mail.received) {
        const bool is_current =
            core.endpoint->incarnation_of(from.node) == incarnations_[from.node];
        if (!is_current || count != StampedMail::kFrames) return false;
      }
    }
    return true;
  }

  BasicSimulation<StampedMail>& world_;
  std::vector<CoreAddress> addresses_;
  std::vector<Recorded> recording_;
  std::array<uint64_t, 3> incarnations_{};
  uint64_t births_ = 0;
};

TEST_P(LinkSeeds, AcceptNothingStaleAcrossRestarts) {
  for_each_seed<StampedMail>([](auto& world) { RestartScenario(world).run(); });
}

INSTANTIATE_TEST_SUITE_P(Thousand, LinkSeeds, testing::Range(uint64_t{0}, kShards));

/// Cores of node 0 send to one of node 1, through a port that takes a microsecond a packet.
struct Transfer {
  static constexpr uint64_t kFrames = 100'000;

  uint16_t senders = 1;
  Faults faults{.delay = 10us};
  int64_t queue_packets = 1000;

  struct Result {
    double utilisation;  // The share of the port's time that carried new frames.
    double resent;       // As a share of the frames.
    double fairness;     // Halfway through, the slowest sender's part of an equal share.
    uint64_t slowdowns;
  };

  Result run() const {
    Simulation world;
    world.network.faults = faults;
    world.network.bottleneck = {.per_packet = 1us, .queue_packets = queue_packets};
    const Simulation::Core& sink = world.start(kB, 2);
    const uint64_t share = kFrames / senders;
    for (uint16_t core = 0; core < senders; ++core) world.start({0, core}, 1).mail.plan(kB, share);
    EXPECT_TRUE(world.run_until([&] { return sink.mail.received() > 0; }));
    const Instant began = world.network.now;
    EXPECT_TRUE(world.run_until([&] { return sink.mail.received() >= kFrames / 2; }));
    uint64_t least = share;
    for (auto core = ++world.cores.begin(); core != world.cores.end(); ++core) {
      least = std::min(least, core->counters().frames_sent);
    }
    EXPECT_TRUE(world.settle());
    expect_clean_delivery(sink, kFrames);
    const Result result{.utilisation = 1.0 * kFrames * 1us / (world.network.now - began),
                        .resent = static_cast<double>(world.totals().retransmissions) / kFrames,
                        .fairness = 2 * static_cast<double>(least) / static_cast<double>(share),
                        .slowdowns = world.totals().slowdowns};
    std::printf("utilisation %.3f, resent %.4f, fairness %.2f, %lu slowdowns\n", result.utilisation,
                result.resent, result.fairness, result.slowdowns);
    return result;
  }
};

TEST(LinkCongestion, CostsNothingWhileThereIsNone) {
  const auto result = Transfer{}.run();
  EXPECT_GT(result.utilisation, 0.99);
  EXPECT_EQ(result.resent, 0);
  EXPECT_EQ(result.slowdowns, 0);
}

TEST(LinkCongestion, IsNotMistakenForRandomLoss) {
  for (const double loss : {0.01, 0.05}) {
    const auto result = Transfer{.faults = {.loss = loss, .delay = 10us}}.run();
    EXPECT_GT(result.utilisation, loss < 0.02 ? 0.8 : 0.6);
    EXPECT_LT(result.resent, 1.3 * loss);
  }
}

TEST(LinkCongestion, ShrinksTheWindowToFitAShortQueue) {
  const auto result = Transfer{.queue_packets = 32}.run();
  EXPECT_GT(result.slowdowns, 0);
  EXPECT_GT(result.utilisation, 0.85);
  EXPECT_LT(result.resent, 0.02);
}

TEST(LinkCongestion, SharesAPortAmongManySenders) {
  const auto result = Transfer{.senders = 16, .queue_packets = 128}.run();
  EXPECT_GT(result.utilisation, 0.85);
  EXPECT_LT(result.resent, 0.15);
  EXPECT_GT(result.fairness, 0.2);
}

TEST(LinkCongestion, LetsCoresThatStartTogetherAllConnect) {
  EXPECT_GT((Transfer{.senders = 50, .queue_packets = 128}.run().fairness), 0);
}

TEST(LinkReordering, CausesFewResendsOnceMeasured) {
  const auto result = Transfer{.faults = {.delay = 10us, .jitter = 50us}}.run();
  EXPECT_GT(result.utilisation, 0.9);
  EXPECT_LT(result.resent, 0.002);
}

}  // namespace
}  // namespace millrace::net
