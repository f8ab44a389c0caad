#include <fmt/core.h>

#include "tests/engine/components/packets/support.h"

namespace millrace::components::test {
namespace {

using millrace::testing::capture_file;
using millrace::testing::Captured;
using millrace::testing::CaptureStyle;
using millrace::testing::ethernet_frame;
using millrace::testing::ipv4_packet;
using millrace::testing::Ipv4Header;
using millrace::testing::ipv6_packet;
using millrace::testing::udp_packet;

constexpr uint64_t kMillisecond = 1'000'000;

std::string frame(const std::string& text, uint16_t port = 9000, const Ipv4Header& header = {}) {
  return ethernet_frame(ipv4_packet(udp_packet(port, text), header));
}

class Pcap : public ::testing::Test {
 protected:
  SpoutTask& start(const std::string& file, const std::string& options = "") {
    return start_at(scratch.write("c.pcap", file), options);
  }
  SpoutTask& start_at(const std::string& path, const std::string& options = "",
                      const std::optional<std::string>& position = {}) {
    task.emplace(configure("pcap", fmt::format("path: '{}', format: line, {}", path, options)), 0,
                 1, position);
    task->context.outputs = {"default", "gaps", "errors"};
    return *task;
  }
  Texts replay(const std::string& file, const std::string& options = "") {
    start(file, options);
    return finish();
  }
  Texts finish() {
    EXPECT_TRUE(
        task->context.run_until([&] { return task->spout->next(task->out) == Next::exhausted; }));
    return transcript(task->out);
  }

  Scratch scratch;
  std::optional<SpoutTask> task;
};

TEST_F(Pcap, ReadsEveryFormatOfFile) {
  // Past 2038, where a signed count of seconds ends.
  const std::vector<Captured> frames{{frame("one"), 2'200'000'000'123'456'789}};
  for (unsigned bits = 0; bits < 8; ++bits) {
    const CaptureStyle style{1, (bits & 1U) != 0, (bits & 2U) != 0, (bits & 4U) != 0};
    EXPECT_THAT(replay(capture_file(frames, style), "peer: true, timestamp: true"),
                ElementsAre(fmt::format(R"(["one","10.0.0.7:4000",2200000000123456{}])",
                                        style.has_nanoseconds ? "789" : "000")))
        << bits;
  }
}

TEST_F(Pcap, LeavesPayloadsUnchangedByDefault) {
  const std::string path = scratch.write("c.pcap", capture_file({{frame("\1\r\n")}}));
  task.emplace(configure("pcap", fmt::format("path: '{}'", path)));
  EXPECT_THAT(finish(), ElementsAre(R"(["AQ0K"])"));
}

TEST_F(Pcap, ReadsEveryLinkType) {
  const std::string udp = udp_packet(9000, "it");
  const std::string ipv4 = ipv4_packet(udp, {.options = big(0x01010100, 4)});
  const std::string ipv6 = ipv6_packet(little(17, 8) + udp, 0);
  for (const auto& [link, bytes] : std::vector<std::pair<uint32_t, std::string>>{
           {1, ethernet_frame(ipv4 + "padding")},
           {1, ethernet_frame(ipv6, 0x86DD)},
           {1, ethernet_frame(big(0x00058100, 4) + big(0x00060800, 4) + ipv4, 0x88A8)},
           {113, big(0x0800, 16) + ipv4},
           {276, big(0x86DD, 2) + big(0, 18) + ipv6},
           {101, ipv6},
           {228, ipv4},
           {0, little(2, 4) + ipv4},
           {108, big(24, 4) + ipv6}}) {
    EXPECT_THAT(replay(capture_file({{bytes}}, {link})), ElementsAre(R"(["it"])")) << link;
  }
  EXPECT_THAT(fatal_error([&] { replay(capture_file({}, {105})); }),
              HasSubstr("has the link type IEEE802_11"));
}

TEST_F(Pcap, SelectsByAddressAndCountsTheRest) {
  const std::string file = capture_file({{frame("wanted")},
                                         {frame("port", 9001)},
                                         {frame("host", 9000, {.destination = 0xEF010102})},
                                         {frame("sender", 9000, {.source = 0x0A000008})},
                                         {frame("tcp", 9000, {.protocol = 6})},
                                         {ethernet_frame("arp", 0x0806)},
                                         {frame("first", 9000, {.fragment = 0x2000})},
                                         {frame("later", 1234, {.fragment = 0x0010})}});
  EXPECT_THAT(start(file).read(), ElementsAre("wanted", "port", "host", "sender"));
  EXPECT_THAT(start(file, "address: 9000").read(), ElementsAre("wanted", "host", "sender"));
  EXPECT_THAT(start(file, "address: '239.1.1.1:9000', source: 10.0.0.7").read(),
              ElementsAre("wanted"));
  auto metrics = metrics_of(task->context);
  EXPECT_EQ(metrics["ignored"], 5);
  EXPECT_EQ(metrics["fragments"], 2);
  EXPECT_THAT(logged_by([&] { replay(file, "address: '10.9.9.9:1'"); }), HasSubstr("found no UDP"));
}

TEST_F(Pcap, NamesTruncatedPacketsAndACutOffFile) {
  for (const bool is_pcapng : {false, true}) {
    const std::string file = capture_file(
        {{frame("a")}, {frame("truncated"), 0, 44}, {frame("b")}, {frame("lost")}}, {1, is_pcapng});
    EXPECT_THAT(replay(file.substr(0, file.size() - 40)),
                ElementsAre(R"(["a"])", HasSubstr(R"(,2,"it is truncated to 44 of its 51 bytes)"),
                            R"(["b"])", HasSubstr(R"(,4,"the capture is cut off)")));
    EXPECT_THAT(task->out.errors,
                ElementsAre(HasSubstr("c.pcap: packet 2"), HasSubstr("packet 4")));
  }
}

TEST_F(Pcap, RefusesWhatIsNoCapture) {
  const std::string good = capture_file({{frame("a")}});
  for (const auto& [file, problem] : std::vector<std::pair<std::string, std::string>>{
           {"ts,symbol,price\n", "is not a pcap or pcapng capture"},
           {"x", "is not a pcap or pcapng capture"},
           {"\x1F\x8B\x08 and more", "gzip -dc"},
           {std::string(good).replace(6, 1, "\2"), "is not of pcap version 2.4"},
           {good.substr(0, 20), "is cut off in its header"},
           {good + std::string(40, 'x'), "cannot be read after 1 packets"}}) {
    EXPECT_THAT(fatal_error([&, &file = file] { replay(file); }),
                AllOf(HasSubstr("t.yaml:2:"), HasSubstr("c.pcap"), HasSubstr(problem)));
  }
}

TEST_F(Pcap, ReadsTheFilesOfAGlobInTurn) {
  const std::vector<Captured> many(5000, {frame(std::string(100, 'x'))});
  scratch.write("1.pcap", capture_file(many));
  scratch.write("2.pcap", capture_file({{frame("last")}}, {.is_pcapng = true}));
  const Texts texts = start_at(scratch.path("*.pcap")).read();
  EXPECT_EQ(texts.size(), 5001);
  EXPECT_EQ(texts.back(), "last");
}

TEST_F(Pcap, EmitsEachPacketOfAPipeAsItComes) {
  const Pipe pipe;
  const std::string file = capture_file({{frame("a")}, {frame("b")}});
  start_at(Pipe::path_of(pipe.reader));
  pipe.send(file.substr(0, file.size() - 1));
  EXPECT_THAT(task->read(1), ElementsAre("a"));
  EXPECT_THAT(task->read_for(20ms), ElementsAre("a"));
  pipe.send("b");
  EXPECT_THAT(task->read(2), ElementsAre("a", "b"));
  EXPECT_TRUE(task->spout->begin_stop());
  EXPECT_THAT(task->read(), ElementsAre("a", "b"));
}

TEST_F(Pcap, KeepsTheCapturesPace) {
  start(capture_file({{frame("a"), 5000 * kMillisecond}, {frame("b"), 5100 * kMillisecond}}),
        "speed: 2");
  const Instant began = task->context.now();
  task->read(1);
  task->context.advance(49ms);
  EXPECT_THAT(task->read_for(5ms), ElementsAre("a"));
  EXPECT_EQ(task->context.wake, began + 50ms);
  task->context.advance(10ms);
  EXPECT_THAT(task->read(), ElementsAre("a", "b"));
  EXPECT_EQ(task->out.emitted[1].message.due, began + 50ms);
}

TEST_F(Pcap, ArbitratesByTheCapturesClockReplaysAndResumes) {
  const std::string options = "address: 1, address_b: 2, sequence: u8";
  const std::string file = capture_file({{frame("A", 1)},
                                         {frame("B", 1)},
                                         {frame("A", 2)},
                                         {frame("D", 1), 1 * kMillisecond},
                                         {frame("C", 2), 40 * kMillisecond},
                                         {frame("F", 1), 100 * kMillisecond},
                                         {frame("E", 2), 200 * kMillisecond},
                                         {frame("H", 1), 200 * kMillisecond}});
  const Texts all{R"(["A"])", R"(["B"])", R"(["C"])", R"(["D"])",
                  "1[69,1]",  R"(["F"])", "1[71,1]",  R"(["H"])"};
  EXPECT_EQ(replay(file, options), all);
  for (const size_t acked : {0, 1, 2, 3, 5}) task->spout->ack(task->id_of(acked));
  task->spout->fail(task->id_of(4));
  EXPECT_EQ(finish().back(), "1[69,1]");

  start_at(scratch.path("c.pcap"), options, task->position(PositionOf::settled));
  EXPECT_EQ(finish(), Texts(all.begin() + 4, all.end()));
}

TEST(Capture, ReadsAlikeHoweverDamagedAndCut) {
  std::mt19937_64 random(1);
  const std::vector<Captured> frames{
      {frame("one")},
      {ethernet_frame(ipv6_packet(little(17, 8) + udp_packet(1, "two"), 44), 0x86DD)}};
  for (unsigned round = 0; round < 10'000; ++round) {
    const std::string file = capture_file(frames, {1, round % 2 == 0, true, round % 3 == 0});
    ASSERT_TRUE(capture_reads_alike_in_any_pieces(mutated(file, random))) << "round " << round;
  }
}

}  // namespace
}  // namespace millrace::components::test
