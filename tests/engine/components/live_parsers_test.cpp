#include <random>

#include "engine/components/sockets/socket_address.h"
#include "tests/engine/components/live_models.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

/// Checks `holds` of many texts, each a choice from `starts`, several from `pieces` and one from
/// `ends`.
void check_random_texts(bool (*holds)(std::string_view), const Texts& starts, const Texts& pieces,
                        const Texts& ends, size_t most_pieces) {
  std::mt19937 random(1);
  const auto any_of = [&](const Texts& texts) { return texts[random() % texts.size()]; };
  for (int round = 0; round < 20'000; ++round) {
    std::string text = any_of(starts);
    for (size_t left = random() % (most_pieces + 1); left > 0; --left) text += any_of(pieces);
    text += any_of(ends);
    ASSERT_TRUE(holds(text)) << ::testing::PrintToString(text);
  }
}

TEST(LiveParsers, AnyExpressionIsRefusedOrSound) {
  check_random_texts(
      expression_is_sound,
      {"", "sequence(", "int(", "double(", "choice(", "key(", "zipf(", "text(", "now", "int ("},
      {"1", "0", "1,", "-9223372036854775808,", "9223372036854775807", "-1e308,", "1e308", "0.5",
       ",", " ", "'", "\"", "a", "(", "-", "_"},
      {")", ")", ""}, 3);
}

TEST(LiveParsers, LinesDoNotDependOnHowTheyArrive) {
  Texts starts;
  for (const char limit : {'\0', '\3', '\10', '\177'}) {
    for (const char read : {'\0', '\1', '\6', '\177'}) starts.push_back({limit, read});
  }
  check_random_texts(splitter_matches_model, starts,
                     {"a", "bcd", "\n", "\r", "\r\n", "\xEF\xBB\xBF", "\xEF", std::string(1, '\0')},
                     {""}, 30);
}

TEST(LiveParsers, AnyAddressIsRefusedOrReadsBack) {
  check_random_texts(address_round_trips, {"", "[", "[::", "[::ffff:", "127.0.", "localhost"},
                     {"1", "0.1", "224.0.0.1", "ff02", ":", "::", "]", ".", " "},
                     {"", ":80", "]:65535", "]:0", ":65536"}, 3);
}

TEST(LiveParsers, AnAddressWithNoHostIsOnLoopback) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"9000", "127.0.0.1:9000"},
      {":9000", "127.0.0.1:9000"},
      {"localhost:9000", "127.0.0.1:9000"},
      {"0.0.0.0:65535", "0.0.0.0:65535"},
      {"[0:0::1]:1", "[::1]:1"},
      {"[::ffff:127.0.0.2]:5", "127.0.0.2:5"}};
  for (const auto& [written, meant] : cases) {
    EXPECT_EQ(std::get<SocketAddress>(SocketAddress::parse(written)).to_string(), meant);
  }
}

TEST(LiveParsers, CheckExplainsABadAddress) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"localhost", "does not end with a port"}, {"65536", "does not end with a port"},
      {"-1", "does not end with a port"},        {"[::1]", "does not end with a port"},
      {"::1:80", "IPv6 host in brackets"},       {"my-host:80", "not a numeric address"},
      {"127.1:80", "not a numeric address"}};
  for (const std::string type : {"tcp", "udp"}) {
    for (const auto& [address, problem] : cases) {
      EXPECT_THAT(problems(type, "address: '" + address + "'"),
                  ElementsAre(AllOf(HasSubstr("t.yaml:2: the address"), HasSubstr(problem))));
    }
  }
  EXPECT_THAT(problems("tcp", "address: '239.1.1.1:80'"),
              ElementsAre(HasSubstr("is a multicast group")));
}

}  // namespace
}  // namespace millrace::components::test
