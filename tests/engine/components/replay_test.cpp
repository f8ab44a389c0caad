// Untracked spouts, started again from their checkpoints at random points.
#include <fmt/core.h>
#include <sys/stat.h>

#include <random>

#include "net/reactor.h"
#include "tests/engine/components/packets/captures.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

using namespace millrace::testing;

class Replay : public ::testing::TestWithParam<uint64_t> {
 protected:
  struct Task {
    Task(const TaskFactory& factory, uint32_t index, uint32_t count,
         const std::optional<std::string>& note)
        : context([](net::Doorbell& bell) { return net::make_plain_reactor(bell); }),
          spout(factory.make_spout()) {
      context.index = index;
      context.count = count;
      context.position = note;
      context.tracked = false;
      context.promise = Guarantee::exactly_once;
      context.outputs = {"default", "gaps", "errors"};
      spout->open(context);
      spout->activate();
    }
    ~Task() { context.io().shut_down(); }

    /// Returns whether it is exhausted.
    bool run(size_t turns, size_t room) {
      out.capacity = room;
      for (; turns > 0 && out.has_room(); --turns) {
        if (spout->next(out) == Next::exhausted) return true;
        context.io().poll();
        context.advance(3ms);
      }
      return false;
    }

    void take_tuples(Texts& to) const {
      for (const Emitted& tuple : out.emitted) {
        to.push_back(
            fmt::format("{}:{}", static_cast<int>(tuple.message.route.stream), tuple.payload));
      }
    }

    FakeContext context;
    RecordingSpoutCollector out;
    std::unique_ptr<Spout> spout;
  };

  /// A checkpoint comes at any turn: also while it waits, skips, or is exhausted.
  Texts with_restarts(const TaskFactory& factory, uint32_t index, uint32_t count, size_t most) {
    Texts tuples;
    std::optional<std::string> note;
    for (size_t ends = 0; ends < 2 && tuples.size() < most;) {
      Task task(factory, index, count, note);
      const size_t room = std::min(most - tuples.size(), random() % 12);
      if (task.run(random() % 2 == 0 ? random() % 8 : 1000, room)) ++ends;
      task.take_tuples(tuples);
      task.spout->prepare_commit(1, note.emplace());
    }
    return tuples;
  }

  /// Returns how many tuples there are, on each stream.
  std::map<char, size_t> check(const std::string& type, const std::string& options, uint32_t tasks,
                               size_t most = SIZE_MAX) {
    std::map<char, size_t> counts;
    const TaskFactory factory = configure(type, options);
    for (uint32_t index = 0; index < tasks; ++index) {
      Task whole(factory, index, tasks, {});
      whole.run(100'000, most);
      Texts expected;
      whole.take_tuples(expected);
      EXPECT_EQ(with_restarts(factory, index, tasks, most), expected) << index << " of " << tasks;
      for (const std::string& tuple : expected) ++counts[tuple.front()];
    }
    return counts;
  }

  /// Four files of random pieces, of which one may be empty. Returns the options that name them.
  std::string files_of(const std::string& head, const Texts& pieces) {
    for (int file = 0; file < 4; ++file) {
      std::string text = random() % 3 == 0 ? "\xEF\xBB\xBF" + head : head;
      for (int piece = 0; piece < 40; ++piece) {
        text += fmt::format(fmt::runtime(pieces[random() % pieces.size()]), 100 * file + piece);
      }
      if (random() % 2 == 0) text.pop_back();
      scratch.write(fmt::format("in{}", file), file == 2 && random() % 2 == 0 ? "" : text);
    }
    return fmt::format("path: '{}', rate: {}", scratch.path("in*"), random() % 2 * 1000);
  }

  uint32_t any_tasks() { return 1 + random() % 5; }

  Scratch scratch;
  std::mt19937_64 random{GetParam()};
};

TEST_P(Replay, Lines) {
  const std::string options = files_of("", {"{}\n", "\n", "line {}\r\n", "x\n"});
  EXPECT_GT(check("lines", options, any_tasks())['0'], 100);
}

TEST_P(Replay, Csv) {
  const std::string options =
      files_of("n,text\n", {"{},plain\n", "{},\"two\nlines\"\r\n", "{},\"a\n\n1,b\n\"\n", "\n",
                            "bad{},x\n", "{},x,y,z\n", "{},\"stray\n", "{},cr\r"});
  auto counts = check("csv", options + ", fields: {n: int, text: string}", any_tasks());
  EXPECT_GT(counts['0'], 20);
  EXPECT_GT(counts['1'], 5);
}

TEST_P(Replay, Jsonl) {
  const std::string options = files_of("", {"{{\"n\": {}}}\n", "\n", "{{\"n\": {}\r\n"});
  auto counts = check("jsonl", options + ", fields: {n: int}", any_tasks());
  EXPECT_GT(counts['0'], 20);
  EXPECT_GT(counts['1'], 20);
}

TEST_P(Replay, Generate) {
  const std::string options = fmt::format(
      "fields: {{n: sequence, i: 'int(1, 99)', z: 'zipf(50, 1.1)', t: text(5)}}, rate: {}",
      random() % 2 * 1000);
  EXPECT_EQ(check("generate", options + ", count: 101", any_tasks())['0'], 101);
  EXPECT_EQ(check("generate", options + ", count: 2", 5)['0'], 2);
  EXPECT_EQ(check("generate", options, 3, 40)['0'], 120);
}

TEST_P(Replay, PcapOfTwoFeeds) {
  uint64_t number = 1;
  for (const char* file : {"in0", "in1"}) {
    std::vector<Captured> frames;
    for (const uint64_t end = number + 40; number < end; ++number) {
      for (const uint16_t port : {9000, 9001}) {
        if (random() % 3 == 0) continue;
        const uint64_t sent = number + random() % 2;
        const std::string text = big(sent, 4) + fmt::format("\na{0}\nb{0}", sent);
        frames.push_back({ethernet_frame(ipv4_packet(udp_packet(port, text))), number * 1'000'000,
                          random() % 6 == 0 ? 44 : SIZE_MAX});
      }
    }
    scratch.write(file, capture_file(frames));
  }
  auto counts = check("pcap",
                      fmt::format("path: '{}', format: lines, timestamp: true, address: 9000, "
                                  "address_b: 9001, sequence: u32be at 0, gap_wait: 3ms, speed: {}",
                                  scratch.path("in*"), random() % 2),
                      1);
  EXPECT_GT(counts['0'], 100);
  EXPECT_GT(counts['1'], 0);
  EXPECT_GT(counts['2'], 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Replay, ::testing::Range<uint64_t>(0, 6));

TEST(NoReplay, APathThatIsAPipeFailsAtOpen) {
  const Scratch scratch;
  const std::string fifo = scratch.path("fifo");
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  for (const auto& [type, rest] :
       std::map<std::string, std::string>{{"lines", ""},
                                          {"pcap", ""},
                                          {"csv", "fields: {n: int}"},
                                          {"jsonl", "fields: {n: int}"}}) {
    FakeContext context;
    context.promise = Guarantee::exactly_once;
    const TaskFactory factory = configure(type, fmt::format("path: '{}', {}", fifo, rest));
    EXPECT_THAT(fatal_error([&] { factory.make_spout()->open(context); }),
                HasSubstr("t.yaml:2: 'task' cannot be exactly-once: '" + fifo + "' is a pipe"));
  }
}

TEST(NoReplay, EachSourceAndSinkSaysWhy) {
  for (const std::string type : {"lines", "pcap", "csv", "jsonl"}) {
    const std::string rest = type == "csv" || type == "jsonl" ? ", fields: {n: int}" : "";
    EXPECT_EQ(obstacle(type, "path: in" + rest), "");
    EXPECT_EQ(obstacle(type, "path: '-'" + rest), "standard input cannot be read again");
  }
  EXPECT_EQ(obstacle("generate", "seed: 1"), "");
  EXPECT_THAT(obstacle("tcp", "address: 9000"), HasSubstr("sender"));
  EXPECT_THAT(obstacle("udp", "address: 9000"), HasSubstr("received again"));
  EXPECT_THAT(obstacle("udp", "address: 9000", {{"a"}}), HasSubstr("send its datagrams again"));
  EXPECT_EQ(obstacle("discard", "tasks: 1", {{"a"}}), "");
  EXPECT_EQ(obstacle("write", "path: out", {{"a"}}), "");
  EXPECT_THAT(obstacle("write", "path: /dev/stdout", {{"a"}}), HasSubstr("stream"));
  EXPECT_THAT(obstacle("write", "path: out, sync: false", {{"a"}}), HasSubstr("power cut"));
}

}  // namespace
}  // namespace millrace::components::test
