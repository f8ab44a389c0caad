// The `udp` spout on numbered feeds, and the `udp` sink.
#include <fmt/core.h>

#include <deque>

#include "engine/api/feeds.h"
#include "tests/engine/components/packets/support.h"

namespace millrace::components::test {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

/// What a test has put on one address of a FakePort, or what a sink has.
struct Wire {
  std::deque<std::pair<std::string, Duration>> arriving;
  Texts sent;
  size_t room = SIZE_MAX;
  DatagramSender::Tally tally;
};

class FakeFeed final : public Feed {
 public:
  explicit FakeFeed(Wire& wire) : wire_(wire) {}

  std::optional<FeedPacket> next() override {
    lent_.assign(lent_.size(), '!');
    if (wire_.arriving.empty()) return std::nullopt;
    lent_ = wire_.arriving.front().first;
    const Duration received = wire_.arriving.front().second;
    wire_.arriving.pop_front();
    return FeedPacket{as_bytes(lent_), nullptr, received};
  }
  uint64_t take_drops() override { return 0; }
  void stop() override {}
  bool is_drained() const override { return wire_.arriving.empty(); }

 private:
  Wire& wire_;
  std::string lent_;
};

class FakeSender final : public DatagramSender {
 public:
  explicit FakeSender(Wire& wire) : wire_(wire) {}

  size_t max_payload_bytes() const override { return 8; }
  bool try_send(Bytes payload) override {
    if (wire_.sent.size() == wire_.room) return false;
    wire_.sent.emplace_back(as_text(payload));
    return true;
  }
  Tally tally() override { return wire_.tally; }

 private:
  Wire& wire_;
};

class ViaPort : public ::testing::Test, public FeedPort {
 protected:
  ViaPort() { context.ports["feed"] = this; }

  std::unique_ptr<Feed> open_feed(UdpAddress address, uint32_t source) override {
    opened.push_back(fmt::format("{:x}:{} {:x}", address.ipv4, address.port, source));
    return std::make_unique<FakeFeed>(wires[address.port]);
  }
  std::unique_ptr<DatagramSender> open_sender(UdpAddress to, uint8_t time_to_live) override {
    opened.push_back(fmt::format("{:x}:{} {}", to.ipv4, to.port, time_to_live));
    return std::make_unique<FakeSender>(wires[to.port]);
  }

  std::map<uint16_t, Wire> wires;
  Texts opened;
  FakeContext context;
};

class UdpFeeds : public ViaPort {
 protected:
  void open(const std::string& options = "") {
    spout = configure("udp", "via: feed, address: 1, address_b: 2, sequence: u8, " + options)
                .make_spout();
    spout->open(context);
  }
  /// A datagram for each letter, which is its number.
  void arrive(uint16_t port, std::string_view letters, Duration time = {}) {
    for (const char letter : letters) wires[port].arriving.emplace_back(std::string{letter}, time);
  }
  Next after(Duration time) {
    context.advance(time);
    return spout->next(out);
  }
  /// Each datagram's letter, and a - for each gap.
  std::string letters() const {
    std::string all;
    for (const Emitted& tuple : out.emitted) {
      const bool is_gap = tuple.message.route.stream != StreamId{};
      all += is_gap ? "-" : as_text(tuple.values().front().as_bytes());
    }
    return all;
  }

  millrace::testing::RecordingSpoutCollector out;
  std::unique_ptr<Spout> spout;
};

TEST_F(UdpFeeds, FeedBTakesAfterA) {
  configure("udp",
            "via: feed, address: '232.0.0.1:1', source: 10.0.0.7, "
            "address_b: '232.0.0.2:2', sequence: u8")
      .make_spout()
      ->open(context);
  EXPECT_THAT(opened, ElementsAre("e8000001:1 a000007", "e8000002:2 a000007"));
}

TEST_F(UdpFeeds, AUnicastFeedBTakesNoSourceFromA) {
  configure("udp",
            "via: feed, address: '232.0.0.1:1', source: 10.0.0.7, address_b: 2, sequence: u8")
      .make_spout()
      ->open(context);
  EXPECT_THAT(opened, ElementsAre("e8000001:1 a000007", "0:2 0"));
  EXPECT_THAT(problems("udp", "address: '239.1.1.1:1', interface: lo, address_b: 2, sequence: u8"),
              IsEmpty());
}

TEST_F(UdpFeeds, AreBytesByDefault) {
  open();
  arrive(1, "\t\n");
  arrive(2, "\t");
  after(0s);
  EXPECT_EQ(letters(), "\t\n");
}

TEST_F(UdpFeeds, WarnOfANumberThatDoesNotCount) {
  open();
  arrive(1, "ABCDEFGHIJKLMNOP");
  arrive(2, "ABCDEFGHIJKLMNOP");
  EXPECT_EQ(logged_by([&] { after(0s); }), "");
  arrive(1, std::string(20, 'P'));
  EXPECT_THAT(logged_by([&] { after(0s); }), HasSubstr("byte order and offset of `sequence`"));
  arrive(1, "P");
  EXPECT_EQ(logged_by([&] { after(0s); }), "");
}

TEST_F(UdpFeeds, ABacklogMakesNoGap) {
  open();
  arrive(1, "ABD", 1ms);
  arrive(2, "C", 2ms);
  arrive(1, "EG", 900ms);
  arrive(2, "F", 901ms);
  for (out.capacity = 1; out.capacity < 10; ++out.capacity) after(10s);
  EXPECT_EQ(letters(), "ABCDEFG");
  EXPECT_EQ(metrics_of(context)["from_b"], 2);
}

TEST_F(UdpFeeds, WakesToGiveUpAGapAndReplaysIt) {
  open("timestamp: true, format: line");
  arrive(1, "AB", 1s);
  arrive(1, "D", 2s);
  after(0s);
  after(1ms);
  EXPECT_EQ(context.wake, context.now() + 50ms);
  after(49ms);
  EXPECT_EQ(letters(), "AB");
  after(1ms);
  out.emitted.erase(out.emitted.begin());
  spout->fail(out.emitted.at(1).message.id.value());
  after(0s);
  EXPECT_THAT(transcript(out),
              ElementsAre(R"(["B",1000000000])", "1[67,1]", R"(["D",2000000000])", "1[67,1]"));
}

TEST_F(UdpFeeds, AStopWaitsForNoGap) {
  open();
  arrive(1, "ABD");
  EXPECT_TRUE(spout->begin_stop());
  EXPECT_EQ(after(0s), Next::exhausted);
  EXPECT_EQ(letters(), "AB-D");
}

TEST_F(UdpFeeds, EndsAtASilenceOnlyAfterTheFirstDatagram) {
  open("end_when_idle: 2s, gap_wait: 1min");
  EXPECT_EQ(after(1h), Next::waiting);
  EXPECT_EQ(after(1h), Next::waiting);
  arrive(1, "ABD");
  after(0s);
  after(1ms);
  EXPECT_EQ(after(1999ms), Next::waiting);
  EXPECT_EQ(after(1ms), Next::exhausted);
  EXPECT_EQ(letters(), "AB-D");
}

TEST_F(UdpFeeds, EndsWithTheSessionOnceAllBeforeItHasCome) {
  open("message_count: u8 at 1, end_of_session: true");
  wires[1].arriving = {{"A\1", {}}, {"B\1", {}}, {"D\xFF", {}}};
  EXPECT_EQ(after(0s), Next::waiting);
  wires[2].arriving = {{"C\1", {}}};
  EXPECT_EQ(after(0s), Next::exhausted);
  EXPECT_EQ(letters(), "A\1B\1C\1");
}

TEST(UdpOptions, CheckRefusesWhatWouldBeIgnoredOrWrong) {
  const std::string group = "address: '239.1.1.1:1', ";
  for (const auto& [options, problem] :
       Cases{{"address: 1, address_b: 2", "`address_b` needs `sequence`"},
             {"address: 1, gap_wait: 1s", "`gap_wait` needs `sequence`"},
             {"address: 1, address_b: 1, sequence: u8", "feeds A and B are the same"},
             {"address: 1, sequence: u32", "has no byte order"},
             {"address: 1, sequence: seq", "such as `u32be at 4`"},
             {"address: '232.0.0.1:1', address_b: '232.0.0.1:1', source: 10.0.0.1, "
              "source_b: 10.0.0.2, via: feed, sequence: u8",
              "differ only in their source"},
             {"address: 1, sequence: i8", "no plain unsigned integer"},
             {"address: 1, sequence: u16be, message_count: u8 at 1", "overlaps"},
             {"address: 1, sequence: u8, reorder_wait: 1s", "longer than `gap_wait`"},
             {"address: 1, sequence: u8, parallelism: 2", "needs a single task"},
             {"address: 1, interface: lo", "is for a multicast group"},
             {"address: '239.1.1.1:0'", "has the port 0"},
             {group + "tasks: 2", "needs a single task"},
             {group + "source: '10.0.0.1:5'", "not one host's address"},
             {group + "source: '::1'", "another IP version"},
             {group + "interface_b: lo", "needs `address_b`"},
             {group + "via: feed, interface: lo", "which `via` bypasses"},
             {"address: 1, via: feed, receive_buffer: 1MiB", "which `via` bypasses"},
             {"address: '[::1]:1', via: feed", "speak IPv4"}}) {
    EXPECT_THAT(problems("udp", options), only_problem(problem)) << options;
  }
  EXPECT_THAT(problems("udp", "address: 1, via: feed", {{"line"}}), only_problem("names no host"));
  EXPECT_THAT(fatal_error([&] { SpoutTask(configure("udp", group + "interface: lo0")); }),
              HasSubstr("t.yaml:2: this machine has no interface 'lo0'; did you mean 'lo'?"));
}

class UdpSink : public ViaPort {
 protected:
  UdpSink() {
    context.add_input({"line"});
    bolt->prepare(context, out);
  }
  void execute(const Value& value, uint64_t root) {
    bolt->execute(FakeTuple(context.streams[0], {value}, root), out);
  }

  millrace::testing::RecordingCollector out;
  std::unique_ptr<Bolt> bolt =
      configure("udp", "via: feed, address: '239.0.0.1:1'", {{"line"}}).make_bolt();
  Wire& wire = wires[1];
};

TEST_F(UdpSink, AcksOnlyWhatTheDeviceTook) {
  EXPECT_THAT(opened, ElementsAre("ef000001:1 1"));
  wire.room = 1;
  execute("a", 1);
  execute("b", 2);
  EXPECT_TRUE(context.paused);
  EXPECT_EQ(bolt->flush(out), Progress::waiting);
  wire.room = 2;
  wire.tally.settled = 1;
  EXPECT_EQ(bolt->flush(out), Progress::waiting);
  bolt->renew(out);
  EXPECT_THAT(out.renewed, ElementsAre(1, 2));
  EXPECT_THAT(out.acked, IsEmpty());
  wire.tally.settled = 2;
  EXPECT_EQ(bolt->flush(out), Progress::done);
  EXPECT_FALSE(context.paused);
  EXPECT_THAT(wire.sent, ElementsAre("a", "b"));
  EXPECT_THAT(out.acked, ElementsAre(1, 2));
}

TEST_F(UdpSink, FailsWhatWasRefusedAfterAPause) {
  execute("a", 1);
  wire.tally = {1, 1, ENETUNREACH};
  EXPECT_EQ(bolt->flush(out), Progress::waiting);
  context.advance(100ms);
  EXPECT_EQ(bolt->flush(out), Progress::done);
  EXPECT_THAT(out.failed, ElementsAre(1));
  EXPECT_THAT(out.errors, only_problem("cannot send to 239.0.0.1:1: Network is unreachable"));
  execute("a", 2);
  wire.tally.settled = 2;
  bolt->flush(out);
  EXPECT_THAT(out.acked, ElementsAre(2));
}

TEST_F(UdpSink, SendsWhatIsNoDatagramToErrors) {
  execute("123456789", 1);
  execute(5, 2);
  EXPECT_THAT(transcript(out), ElementsAre(HasSubstr("has 9 bytes, and a datagram holds 8"),
                                           HasSubstr("has the type int32")));
  EXPECT_THAT(out.acked, ElementsAre(1, 2));
  EXPECT_THAT(wire.sent, IsEmpty());
}

void send_through_kernel(BoltTask& sink, const std::string& text, uint64_t root) {
  sink.execute({text}, root);
  EXPECT_TRUE(sink.context.run_until([&] { return sink.bolt->flush(sink.out) == Progress::done; }));
}

TEST(UdpOnLoopback, CarriesADatagramWithItsReceiveTime) {
  const auto wall_clock = [] {
    return std::chrono::system_clock::now().time_since_epoch().count();
  };
  ListeningTask spout(configure("udp", "address: 0, timestamp: true"));
  BoltTask sink("udp", "ttl: 3, field: b, address: " + spout.port, {{"b"}});
  const int64_t before = wall_clock();
  send_through_kernel(sink, "hello", 1);
  EXPECT_THAT(spout.read(1), ElementsAre("hello"));
  EXPECT_THAT(spout.out.emitted.at(0).values().at(1).as_int(),
              AllOf(::testing::Ge(before), ::testing::Le(wall_clock())));
}

TEST(UdpOnLoopback, MergesTwoUnicastFeeds) {
  ListeningTask spout(
      configure("udp", "address: 0, address_b: 0, sequence: u8, gap_wait: 1min, format: line"));
  const Sender a(SOCK_DGRAM, spout.port);
  const Sender b(SOCK_DGRAM, std::to_string(spout.metric("port_b")));
  for (const char* const text : {"A", "B", "D"}) a.send(text);
  for (const char* const text : {"A", "C", "D", "E"}) b.send(text);
  EXPECT_THAT(spout.stop(), ElementsAre("A", "B", "C", "D", "E"));
}

TEST(UdpOnLoopback, AClosedPortIsWarnedOfAndFailsNothing) {
  // A connected socket keeps its port, and turns away all senders but its peer.
  const Sender closed(SOCK_DGRAM, "9");
  BoltTask sink("udp", fmt::format("address: '{}'", closed.address()), {{"line"}});
  EXPECT_THAT(logged_by([&] {
                for (uint64_t root = 1; root <= 20; ++root) send_through_kernel(sink, "x", root);
              }),
              HasSubstr("nothing listens on UDP"));
  EXPECT_EQ(sink.out.acked.size(), 20);
}

}  // namespace
}  // namespace millrace::components::test
