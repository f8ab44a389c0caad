// The link's behaviour, one situation at a time.
#include <gmock/gmock.h>

#include "tests/net/link_simulation.h"

namespace millrace::net {
namespace {

using namespace std::chrono_literals;
using link::PacketKind;
using link::SessionHeader;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Duration kRoundTrip = 1ms;

SessionHeader header_of(const PacketBytes& packet) { return load<SessionHeader>(packet.data()); }

/// Two cores, with the secret that is the parameter.
class Link : public testing::TestWithParam<std::string>, public Simulation {
 protected:
  Link() {
    settings.secret = GetParam();
    network.faults.delay = kRoundTrip / 2;
    sizes.frame_capacity = 1416;
    a_ = &start(kA, 1);
    b_ = &start(kB, 2);
  }

  /// Long enough for the round trip to be known well.
  void connect() {
    for (int frame = 0; frame < 20; ++frame) {
      a_->mail.plan(kB, 1);
      ASSERT_TRUE(settle());
    }
  }

  void restart_b(uint64_t incarnation) {
    kill(kB.node);
    b_ = &start(kB, incarnation);
  }

  /// Loses the next so many packets that carry this frame from A, counted from the next to be sent.
  void lose_frame(uint32_t offset, int times) {
    const uint64_t sequence = a_->counters().frames_sent + offset;
    network.filter = [=](CoreAddress from, CoreAddress, PacketBytes& packet) mutable {
      const SessionHeader header = header_of(packet);
      return from != kA || header.prefix.kind != PacketKind::data || header.sequence != sequence ||
             times-- <= 0;
    };
  }

  /// How much longer than one round trip it takes to have the frames acknowledged.
  double extra_round_trips_to_send(uint64_t frames) {
    const Instant began = network.now;
    a_->mail.plan(kB, frames);
    EXPECT_TRUE(settle());
    return (network.now - began) / (1.0 * kRoundTrip) - 1;
  }

  bool run_until_both_report() {
    return run_until([&] { return !a_->mail.events().empty() && !b_->mail.events().empty(); }, 60s);
  }

  Core* a_;
  Core* b_;
};

INSTANTIATE_TEST_SUITE_P(PlainAndKeyed, Link, testing::Values("", "a secret"));

TEST_P(Link, RepairsHolesInOneRoundTrip) {
  connect();
  lose_frame(5, 1);
  EXPECT_LT(extra_round_trips_to_send(16), 1.2);
  EXPECT_EQ(a_->counters().retransmissions, 1);
  EXPECT_EQ(a_->counters().tail_probes, 0);

  network.filter = [](CoreAddress, CoreAddress, PacketBytes& packet) {
    const SessionHeader header = header_of(packet);
    return header.sequence % 2 == 1 || header.flags != 0 || header.prefix.kind != PacketKind::data;
  };
  EXPECT_LT(extra_round_trips_to_send(100), 1.2);
  EXPECT_EQ(a_->counters().retransmissions, 51);
  expect_clean_delivery(*b_, 136);
}

TEST_P(Link, RepairsALostLastFrameByAProbe) {
  connect();
  lose_frame(0, 1);
  EXPECT_LT(extra_round_trips_to_send(1), 1.4);
  EXPECT_EQ(a_->counters().tail_probes, 1);
}

TEST_P(Link, ASlowHandshakeIsNotTakenForALongRoundTrip) {
  network.cut(kA.node, kB.node, network.now + kRoundTrip / 2, 500ms);
  a_->mail.plan(kB, 1);
  ASSERT_TRUE(settle());
  lose_frame(0, 1);
  EXPECT_LT(extra_round_trips_to_send(1), 2.5);
}

TEST_P(Link, RepairsALostResendInAnotherRoundTrip) {
  connect();
  lose_frame(5, 2);
  EXPECT_LT(extra_round_trips_to_send(16), 2.5);
  EXPECT_EQ(a_->counters().retransmissions, 2);
}

TEST_P(Link, RepairsALostAckByAProbe) {
  connect();
  network.cut(kB.node, kA.node, network.now, kRoundTrip);
  EXPECT_LT(extra_round_trips_to_send(16), 1.4);
  EXPECT_EQ(b_->counters().duplicates, 1);
}

TEST_P(Link, FollowsShortAndLongRoundTrips) {
  for (const Duration delay : {Duration(5us), Duration(30ms)}) {
    network.faults.delay = delay;
    const uint64_t resent = a_->counters().retransmissions;
    for (int round = 0; round < 5; ++round) connect();
    EXPECT_LE(a_->counters().retransmissions - resent, 20);
    lose_frame(0, 1);
    EXPECT_LT((extra_round_trips_to_send(1) + 1) * kRoundTrip, 4.8 * delay + 130us);
  }
}

TEST_P(Link, ADescheduledPeerCostsAFewProbes) {
  network.faults.delay = 5us;
  connect();
  b_->paused = true;
  a_->mail.plan(kB, 400);
  run_for(50ms);
  EXPECT_EQ(a_->counters().frames_sent, 20 + kWindowFrames);
  b_->paused = false;
  ASSERT_TRUE(settle());
  EXPECT_LE(a_->counters().retransmissions, 6);
  EXPECT_EQ(a_->counters().slowdowns, 0);
}

TEST_P(Link, RequestsAndResponsesCarryEachOthersAcks) {
  connect();
  const uint64_t before = network.packets_sent();
  for (uint64_t round = 1; round <= 20; ++round) {
    a_->mail.plan(kB, 1);
    ASSERT_TRUE(run_until([&] { return b_->mail.received() == 20 + round; }));
    b_->mail.plan(kA, 1);
    ASSERT_TRUE(run_until([&] { return a_->mail.received() == round; }));
  }
  EXPECT_EQ(network.packets_sent() - before, 40);
}

TEST_P(Link, AcknowledgesWhileTheEngineHoldsThePoolAndOnceTheReserveIsBack) {
  connect();
  FrameQueue pool;
  while (Frame* const frame = b_->pools.send.acquire()) pool.push(frame);
  {
    FrameQueue reserve;
    while (Frame* const frame = b_->pools.reserve.acquire()) reserve.push(frame);
    a_->mail.plan(kB, 3);
    EXPECT_FALSE(settle(5ms));
  }
  EXPECT_TRUE(settle(kRoundTrip));
}

TEST_P(Link, WaitsForAPeerLongPastTheTimeout) {
  EXPECT_EQ(a_->endpoint->next_deadline(), kNever);
  network.cut(kA.node, kB.node, network.now, 60s);
  a_->mail.plan(kB, 1000);
  run_for(60s);
  ASSERT_TRUE(settle(100ms));
  expect_clean_delivery(*b_, 1000);
  expect_clean_delivery(*a_, 0);
}

TEST_P(Link, ReportsSilenceAndItsEndAndDropsNothing) {
  connect();
  run_for(30s);
  b_->paused = true;
  a_->mail.plan(kB, 1000);
  run_for(9700ms);
  EXPECT_THAT(a_->mail.losses(), IsEmpty());
  run_for(600ms);
  EXPECT_THAT(a_->mail.losses(), ElementsAre("1: it was silent for 10s"));
  run_for(30s);
  b_->paused = false;
  ASSERT_TRUE(settle(1s));
  EXPECT_THAT(a_->mail.events(), ElementsAre(PeerEvent::silent, PeerEvent::back));
  expect_clean_delivery(*b_, 1020);
}

TEST_P(Link, ReportsOneCoreThatIsCutOffWhileOthersAreHeard) {
  constexpr CoreAddress kOther{1, 3};
  connect();
  const Core& other = start(kOther, 2);
  for (const uint64_t frames : {5, 10}) {  // Before it was ever reached, and after.
    network.filter = [&](CoreAddress from, CoreAddress to, PacketBytes&) {
      return from != kOther && to != kOther;
    };
    a_->mail.plan(kOther, 5);
    run_for(15s);
    EXPECT_THAT(a_->mail.losses(), testing::Contains(HasSubstr("its core 3 was silent for 10s")));
    EXPECT_EQ(a_->mail.events().size() % 2, 1);
    network.filter = nullptr;
    ASSERT_TRUE(settle(1s));
    EXPECT_EQ(other.mail.received(), frames);
  }
  EXPECT_THAT(a_->mail.events(),
              ElementsAre(PeerEvent::silent, PeerEvent::back, PeerEvent::silent, PeerEvent::back));
}

TEST_P(Link, ReplayedPacketsGetNoAnswerAndKeepNoDeadPeerAlive) {
  settings.peer_timeout = 1s;
  cores.clear();
  a_ = &start(kA, 1);
  b_ = &start(kB, 2);
  std::vector<PacketBytes> recording;
  network.filter = [&](CoreAddress from, CoreAddress, PacketBytes& packet) {
    if (from == kB) recording.push_back(packet);
    return true;
  };
  b_->mail.plan(kA, 1);
  ASSERT_TRUE(settle());
  kill(kB.node);
  const auto replay = [&] {
    for (const PacketBytes& packet : recording) network.inject(kB, kA, packet, network.now);
    run_for(10us);
  };
  const uint64_t packets_sent = network.packets_sent();
  replay();
  EXPECT_EQ(network.packets_sent(), packets_sent);
  EXPECT_EQ(a_->counters().duplicates, recording.size());
  for (int round = 0; round < 15; ++round) {
    run_for(100ms);
    replay();
  }
  EXPECT_THAT(a_->mail.events(), ElementsAre(PeerEvent::silent));
}

TEST_P(Link, ItsOwnPauseIsNotThePeersSilence) {
  connect();
  b_->paused = true;
  run_for(500ms);
  network.now += 1h;
  run_for(1s);
  EXPECT_THAT(a_->mail.losses(), IsEmpty());
}

TEST_P(Link, FindsANewProcessThatHasNothingToSay) {
  connect();
  restart_b(3);
  a_->mail.plan(kB, 300);
  ASSERT_TRUE(settle(1s));
  EXPECT_THAT(a_->mail.events(), ElementsAre(PeerEvent::restarted));
  EXPECT_EQ(a_->endpoint->incarnation_of(kB.node), 3);
  a_->mail.plan(kB, 5);
  ASSERT_TRUE(settle());
  expect_clean_delivery(*b_, 5);
}

TEST_P(Link, ExpectingAnotherProcessDropsFramesWithoutAnEvent) {
  connect();
  restart_b(3);
  a_->mail.plan(kB, 300);
  run_for(10ms);
  a_->endpoint->expect(kB.node, 2);
  EXPECT_EQ(a_->endpoint->unacknowledged_frames(kB), 300);
  a_->endpoint->expect(kB.node, 3);
  EXPECT_TRUE(a_->endpoint->all_acknowledged());
  EXPECT_EQ(a_->pools.frames_in_use(), 0);
  b_->mail.plan(kA, 5);
  ASSERT_TRUE(settle());
  expect_clean_delivery(*a_, 5);
  expect_clean_delivery(*b_, 0);
}

TEST_P(Link, FramesForAnExpectedProcessNeverReachAnother) {
  a_->endpoint->expect(kB.node, 77);
  a_->mail.plan(kB, 5);
  ASSERT_TRUE(settle());
  EXPECT_THAT(a_->mail.events(), ElementsAre(PeerEvent::restarted));
  expect_clean_delivery(*b_, 0);
}

TEST_P(Link, GoesOnWithALiveProcessAfterExpectingAnOlderOne) {
  connect();
  a_->endpoint->expect(kB.node, 77);
  b_->mail.plan(kA, 50);
  ASSERT_TRUE(settle(1s));
  EXPECT_THAT(a_->mail.events(), ElementsAre(PeerEvent::restarted));
  EXPECT_EQ(a_->mail.received(), 50);
  EXPECT_EQ(a_->mail.damaged(), 0);
}

TEST_P(Link, GivesUpOnALiveProcessWhoseFramesItHasDropped) {
  connect();
  a_->mail.plan(kB, 5);
  run_for(kRoundTrip / 4);
  a_->endpoint->expect(kB.node, 77);
  ASSERT_TRUE(run_until_both_report());
  for (const Core& core : cores) EXPECT_THAT(core.mail.events(), ElementsAre(PeerEvent::unusable));
}

TEST_P(Link, AWithheldAnswerGoesStale) {
  std::vector<PacketBytes> withheld;
  network.filter = [&](CoreAddress from, CoreAddress, PacketBytes& packet) {
    if (from == kB) withheld.push_back(packet);
    return from != kB;
  };
  a_->mail.plan(kB, 1);
  run_for(100ms);
  kill(kB.node);
  run_for(2s);
  ASSERT_THAT(withheld, testing::Not(IsEmpty()));
  for (const PacketBytes& packet : withheld) network.inject(kB, kA, packet, network.now);
  run_for(1s);
  EXPECT_EQ(a_->endpoint->incarnation_of(kB.node), 0);
}

TEST_P(Link, BothSidesLearnOfADifferentTopologyThroughLoss) {
  network.faults.loss = 0.3;
  ++settings.fingerprint;
  restart_b(3);
  a_->mail.plan(kB, 10);
  ASSERT_TRUE(run_until_both_report());
  a_->mail.plan(kB, 10);
  ASSERT_TRUE(settle());
  for (const Core& core : cores) {
    EXPECT_THAT(core.mail.events(), ElementsAre(PeerEvent::unusable));
    EXPECT_THAT(core.mail.losses(), ElementsAre(HasSubstr("different topology")));
    EXPECT_EQ(core.mail.received(), 0);
  }
}

TEST_P(Link, BothSidesLearnOfADifferentVersion) {
  settings.version = 9;
  restart_b(3);
  a_->mail.plan(kB, 1);
  ASSERT_TRUE(run_until_both_report());
  EXPECT_THAT(a_->mail.losses(), ElementsAre(HasSubstr("speaks version 9")));
  EXPECT_THAT(b_->mail.losses(), ElementsAre(HasSubstr("speaks version 2")));
}

TEST_P(Link, ALaterProcessWithAnotherTopologyIsOnlyTurnedAway) {
  connect();
  ++settings.fingerprint;
  restart_b(3);
  b_->mail.plan(kA, 1);
  run_for(5s);
  EXPECT_THAT(b_->mail.events(), ElementsAre(PeerEvent::unusable));
  --settings.fingerprint;
  restart_b(4);
  run_for(1s);
  EXPECT_THAT(a_->mail.events(), ElementsAre(PeerEvent::turned_away, PeerEvent::restarted));
}

TEST_P(Link, AnotherKeyOrNoneChangesNothingButIsHintedAt) {
  for (const std::string secret : {"", "a secret", "another secret"}) {
    if (secret == GetParam()) continue;
    settings.secret = secret;
    restart_b(3);
    b_->mail.plan(kA, 1);
    network.filter = [](CoreAddress from, CoreAddress, PacketBytes&) {
      EXPECT_NE(from, kA);
      return true;
    };
    run_for(20s);
    EXPECT_EQ(a_->endpoint->next_deadline(), kNever);
    EXPECT_EQ(a_->endpoint->incarnation_of(kB.node), 0);
  }
  EXPECT_THAT(a_->mail.events(), AllOf(testing::SizeIs(4), testing::Each(PeerEvent::turned_away)));
  EXPECT_THAT(a_->mail.losses(), testing::Each(HasSubstr("the same `key` file")));
}

TEST_P(Link, BothSidesLearnWhichSizesThePathDrops) {
  connect();
  network.faults.loss = 0.1;
  network.filter = [](CoreAddress, CoreAddress, PacketBytes& packet) {
    return 28 + packet.size() <= 1400;
  };
  Frame* const frame = a_->endpoint->pool().acquire();
  frame->size = frame->capacity;
  a_->endpoint->send(kB, frame);
  const Instant began = network.now;
  ASSERT_TRUE(run_until_both_report());
  EXPECT_LT(network.now - began, 8s);
  for (const Core& core : cores) {
    EXPECT_THAT(core.mail.events(), ElementsAre(PeerEvent::unusable));
    EXPECT_THAT(core.mail.losses(),
                ElementsAre(AllOf(HasSubstr(GetParam().empty() ? "1488 bytes" : "1500 bytes"),
                                  HasSubstr("set `mtu` to 1400 or less"))));
  }
}

TEST_P(Link, AFrameThatKeepsGettingLostIsNotBlamedOnItsSize) {
  connect();
  network.faults.loss = 0.3;
  lose_frame(0, 1'000'000);
  a_->mail.plan(kB, 1);
  for (int second = 0; second < 120; second += 3) {
    network.cut(second % 2, 1 - second % 2, network.now + second * 1s, 1s);
  }
  run_for(120s);
  network.filter = nullptr;
  ASSERT_TRUE(settle());
  expect_clean_delivery(*a_, 0);
  expect_clean_delivery(*b_, 21);
}

TEST_P(Link, CountsAndDropsEveryDamagedOrRepeatedPacket) {
  std::vector<PacketBytes> packets;
  network.filter = [&](CoreAddress from, CoreAddress, PacketBytes& packet) {
    if (from == kA) packets.push_back(packet);
    return true;
  };
  a_->mail.plan(kB, 1);
  ASSERT_TRUE(settle());
  network.filter = nullptr;
  uint64_t damaged = 0;
  for (const PacketBytes& packet : packets) {
    for (size_t at = 0; at < packet.size(); ++at, damaged += 2) {
      PacketBytes flipped = packet;
      flipped[at] ^= std::byte{0x10};
      network.inject(kA, kB, flipped, network.now);
      network.inject(kA, kB, {packet.data(), packet.data() + at}, network.now);
    }
    network.inject({0, 1}, kB, packet, network.now);  // From another core.
    ++damaged;
  }
  network.inject(kA, kB, packets.back(), network.now);
  run_for(5ms);
  EXPECT_EQ(b_->counters().strays + b_->counters().corrupt, damaged);
  EXPECT_EQ(b_->counters().duplicates, 1);
  expect_clean_delivery(*b_, 1);
}

TEST_P(Link, AnAbsentPeerDoesNotKeepTheReorderBuffer) {
  connect();
  lose_frame(0, 1'000'000);
  a_->mail.plan(kB, kWindowFrames);
  run_for(10ms);
  EXPECT_EQ(b_->pools.receive.frames_in_use(), kWindowFrames - 1);
  a_->paused = true;
  run_for(1s);
  EXPECT_EQ(b_->pools.receive.frames_in_use(), 0);
  network.filter = nullptr;
  a_->paused = false;
  ASSERT_TRUE(settle(1s));
  expect_clean_delivery(*b_, 20 + kWindowFrames);
}

TEST_P(Link, HoldsBoundedFramesForManyConnectionsWithHoles) {
  network.filter = [until = network.now + 50ms, this](CoreAddress, CoreAddress,
                                                      PacketBytes& packet) {
    const SessionHeader header = header_of(packet);
    return header.prefix.kind != PacketKind::data || header.sequence != 0 || network.now > until;
  };
  for (uint16_t core = 1; core <= 3; ++core) start({0, core}, 1).mail.plan(kB, 300);
  ASSERT_TRUE(settle());
  EXPECT_GT(b_->counters().overflows, 0);
  expect_clean_delivery(*b_, 900);
}

}  // namespace
}  // namespace millrace::net
