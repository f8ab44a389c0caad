// examples/feed-bars.yaml, against bars that the test works out itself.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "tests/end_to_end/namespaces.h"
#include "tests/engine/components/packets/captures.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kOpening = 1'700'000'000 * kSecond;
/// Few enough for any default buffer to hold them all, however long the receiver is kept waiting.
constexpr size_t kLiveDatagrams = 150;

/// Open, high, low, close and volume, by start and symbol.
using Bars = std::map<std::pair<uint64_t, std::string>, std::array<double, 5>>;

/// A session, and a capture of it in which each feed lacks about a fifth of the datagrams.
class Market {
 public:
  explicit Market(size_t datagrams) {
    for (size_t index = 0; index < datagrams; ++index) {
      const uint64_t count = 1 + random_() % 8;
      const uint64_t fate = random_() % 5;
      const bool is_lost_on_both = index == datagrams / 2;
      std::string datagram = header(count);
      for (uint64_t left = count; left > 0; --left) datagram += message(!is_lost_on_both);
      if (fate != 0 && !is_lost_on_both) send(0, datagram);
      if (fate != 1 && !is_lost_on_both) send(1, datagram);
      if (is_lost_on_both) missed = count;
      number_ += count;
    }
    for (const unsigned feed : {0, 1}) send(feed, header(0xFFFF));
    std::sort(frames.begin(), frames.end(),
              [](const Captured& a, const Captured& b) { return a.nanoseconds < b.nanoseconds; });
  }

  std::vector<Captured> frames;
  Bars bars;
  uint64_t missed = 0;

 private:
  std::string header(uint64_t count) const {
    return "SESSION001" + big(number_, 8) + big(count, 2);
  }

  std::string message(bool arrives) {
    if (random_() % 6 == 0) return big(5, 2) + "Quote";
    time_ += random_() % 3 * kSecond / 100;
    const std::string symbol = fmt::format("S{}", random_() % 7);
    const uint64_t ticks = 900'000 + random_() % 200'000;
    const uint64_t size = 1 + random_() % 1000;
    const double price = static_cast<double>(ticks) / 10'000;
    if (arrives) {
      auto& bar = bars.try_emplace({time_ / kSecond * kSecond, symbol},
                                   Bars::mapped_type{price, price, price, price, 0})
                      .first->second;
      bar = {bar[0], std::max(bar[1], price), std::min(bar[2], price), price,
             bar[4] + static_cast<double>(size)};
    }
    return big(25, 2) + "T" + big(time_, 8) + fmt::format("{:8}", symbol) + big(ticks, 4) +
           big(size, 4);
  }

  // Feed B is 3 ms behind.
  void send(unsigned feed, const std::string& datagram) {
    frames.push_back({ethernet_frame(ipv4_packet(udp_packet(7701 + feed, datagram),
                                                 {.destination = 0xEFFF4D01 + feed})),
                      kOpening + number_ * 20'000 + uint64_t{feed} * 3'000'000});
  }

  std::mt19937_64 random_{4};
  uint64_t number_ = 1;
  uint64_t time_ = kOpening;
};

Bars bars_of(const std::string& jsonl) {
  Bars bars;
  std::istringstream lines(jsonl);
  for (std::string line; std::getline(lines, line);) {
    const nlohmann::json row = nlohmann::json::parse(line);
    const Bars::mapped_type bar{row.at("open"), row.at("high"), row.at("low"), row.at("close"),
                                row.at("volume")};
    EXPECT_TRUE(bars.try_emplace({row.at("window_start"), row.at("symbol")}, bar).second) << line;
  }
  return bars;
}

std::string replaced(std::string text, const std::string& part, const std::string& with) {
  return text.replace(text.find(part), part.size(), with);
}

const std::string kKernelSpout = "type: udp\n    interface: ${interface:-lo}";

std::string node_with_port(const std::string& address) {
  return fmt::format(
      "nodes:\n  host:\n    ports:\n      wire: {{device: 'net_af_packet0,iface=eth0', address: "
      "{}}}\n",
      address);
}

using FeedBarsOffline = Sandbox;

TEST_F(FeedBarsOffline, AreExactFromACapture) {
  const Market market(50'000);
  write("feed.pcap", capture_file(market.frames, {.is_pcapng = true}));
  write("t.yaml", replaced(read("feed-bars.yaml"), kKernelSpout, "type: pcap\n    path: ${input}"));
  EXPECT_EQ(bars_of(must("millrace run t.yaml --set input=feed.pcap")), market.bars);
  EXPECT_EQ(bars_of(must("gzip <feed.pcap | gzip -dc | millrace run t.yaml --set input=-")),
            market.bars);
}

class FeedBars : public Namespaces {
 protected:
  /// Runs the topology `receiver` on the host "desk" to its end, and `senders` once it listens.
  void receive(const std::string& receiver, size_t feeds, const std::string& senders) {
    write("log", "");
    Job job(directory,
            fmt::format("exec on-desk millrace run {} --report report.json >out 2>log", receiver));
    const auto is_listening = [&] {
      return run("grep -c 'listens on' log").out == fmt::format("{}\n", feeds);
    };
    ASSERT_TRUE(eventually([&] { return !is_running(job.pid()) || is_listening(); }));
    ASSERT_TRUE(is_listening()) << read("log");
    must(senders);
    EXPECT_EQ(job.wait(), 0) << read("log");
  }

  /// `sending` and `receiving` are the option that says which way datagrams take.
  void expect_exact_bars(const std::string& sending, const std::string& receiving) {
    const bool sends_by_port = sending.starts_with("via");
    const bool receives_by_port = receiving.starts_with("via");
    plug("exchange", {.address = sends_by_port ? "" : "10.77.0.1/24"});
    plug("desk", {.address = receives_by_port ? "" : "10.77.0.2/24"});
    const Market market(kLiveDatagrams);
    write("feed.pcap", capture_file(market.frames));
    write("send.yaml", fmt::format(R"(
spouts:
  a: {{type: pcap, path: feed.pcap, address: 7701, format: bytes, speed: 1}}
  b: {{type: pcap, path: feed.pcap, address: 7702, format: bytes, speed: 1}}
bolts:
  to_a: {{type: udp, from: a, address: '239.255.77.1:7701', {0}}}
  to_b: {{type: udp, from: b, address: '239.255.77.2:7702', {0}}}
{1})",
                                   sending, sends_by_port ? node_with_port("10.77.0.1") : ""));
    write("t.yaml", replaced(read("feed-bars.yaml"), kKernelSpout, "type: udp\n    " + receiving) +
                        (receives_by_port ? node_with_port("10.77.0.2") : ""));
    receive("t.yaml --set gap_wait=20s", 2, "on-exchange millrace run send.yaml");
    EXPECT_EQ(bars_of(read("out")), market.bars);
    const std::string report = nlohmann::json::parse(read("report.json")).dump();
    EXPECT_THAT(report, HasSubstr(fmt::format("\"missed\":{}", market.missed)));
  }
};

TEST_F(FeedBars, AreExactThroughTheKernel) {
  expect_exact_bars("interface: eth0", "interface: 10.77.0.2");
}

TEST_F(FeedBars, AreExactThroughADpdkPort) { expect_exact_bars("interface: eth0", "via: wire"); }

TEST_F(FeedBars, AreExactFromADpdkSender) { expect_exact_bars("via: wire", "interface: eth0"); }

TEST_F(FeedBars, HoldEveryTradeOfTheExampleSender) {
  add_host("desk");
  const std::string settings = "--set count=200 --set step_ns=50000000";
  receive("feed-bars.yaml --set gap_wait=20s", 2,
          "on-desk millrace run feed-sender.yaml " + settings);
  const std::string sender = read("feed-sender.yaml");
  write("sizes.yaml", sender.substr(0, sender.find("bolts:")) +
                          "bolts: {out: {type: write, from: trades, path: '-', format: jsonl}}");
  double volume = 0;
  std::istringstream trades(must("millrace run sizes.yaml " + settings));
  for (std::string line; std::getline(trades, line);) {
    volume += nlohmann::json::parse(line).at("size").get<double>();
  }
  EXPECT_GT(volume, 0);
  for (const auto& [key, bar] : bars_of(read("out"))) volume -= bar[4];
  EXPECT_EQ(volume, 0);
}

class Datagrams : public FeedBars {
 protected:
  /// A command that sends one line.
  std::string send(const std::string& host, const std::string& options,
                   const std::string& nodes = "") {
    const std::string file = fmt::format("send{}.yaml", ++senders_);
    write(file, fmt::format("spouts: {{in: {{type: lines, path: '-'}}}}\n"
                            "bolts: {{out: {{type: udp, from: in, {}}}}}\n{}",
                            options, nodes));
    return fmt::format("echo from {0} | on-{0} millrace run {1}\n", host, file);
  }
  void write_receiver(const std::string& options, const std::string& nodes = "") {
    write("t.yaml", fmt::format("spouts: {{in: {{type: udp, end_when_idle: 100ms, {}}}}}\n"
                                "bolts: {{out: {{type: write, from: in, path: '-'}}}}\n{}",
                                options, nodes));
  }

 private:
  int senders_ = 0;
};

TEST_F(Datagrams, ASourceSpecificGroupHearsOneHost) {
  plug("exchange", {.address = "10.77.0.1/24"});
  plug("desk", {.address = "10.77.0.2/24"});
  plug("stranger", {.address = "10.77.0.3/24"});
  const std::string group = "address: '232.1.1.1:7700', interface: eth0";
  write_receiver(group + ", source: 10.77.0.1");
  const std::string first = send("stranger", group);
  receive("t.yaml", 1, first + send("exchange", group));
  EXPECT_EQ(read("out"), "from exchange\n");
}

TEST_F(Datagrams, CrossFromOneDpdkPortToAnother) {
  plug("exchange");
  plug("desk");
  write_receiver("via: wire, address: 7700, peer: true", node_with_port("10.77.0.2"));
  receive("t.yaml", 1,
          send("exchange", "via: wire, address: '10.77.0.2:7700'", node_with_port("10.77.0.1")));
  EXPECT_THAT(read("out"), ::testing::StartsWith("from exchange\t10.77.0.1:"));
}

TEST_F(Datagrams, EveryInterfaceMeansBroadcastsButNoGroups) {
  plug("exchange", {.address = "10.77.0.1/24"});
  plug("desk", {.address = "10.77.0.2/24"});
  for (const char* const all : {"0.0.0.0", "[::]"}) {
    write_receiver(fmt::format("address: '{}:7700'", all));
    // Every host is a member of this group.
    const std::string first = send("exchange", "address: '224.0.0.1:7700', interface: eth0");
    receive("t.yaml", 1, first + send("exchange", "address: '10.77.0.255:7700'"));
    EXPECT_EQ(read("out"), "from exchange\n") << all;
  }
}

// Were the sink to wait for ARP, this would take half an hour.
TEST_F(Datagrams, AHostThatIsDownHoldsNothingUp) {
  plug("exchange", {.address = "10.77.0.1/24"});
  write("t.yaml",
        "spouts: {in: {type: lines, path: '-'}}\n"
        "bolts: {out: {type: udp, from: in, address: '10.77.0.9:7700'}}");
  must("seq 200000 | on-exchange timeout -s KILL 50 millrace run t.yaml");
}

TEST_F(Datagrams, AGroupWithNoRouteAsksForAnInterface) {
  add_host("desk");
  write_receiver("address: '239.1.1.1:7700'");
  for (const std::string& script :
       {std::string("on-desk millrace run t.yaml"), send("desk", "address: '239.1.1.1:7700'")}) {
    const Result result = run(script);
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.err, HasSubstr("; set `interface` to"));
  }
}

}  // namespace
}  // namespace millrace::testing
