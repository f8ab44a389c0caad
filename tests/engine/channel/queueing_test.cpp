// What every channel promises, on the real reactor and a real directory.
#include "alloc/arena.h"
#include "engine/channel/reader.h"
#include "tests/engine/channel/rig.h"
#include "tests/engine/counting_collector.h"

namespace millrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class AnyChannel : public ::testing::TestWithParam<const char*> {
 protected:
  std::unique_ptr<channel::Channel> open(Texts readers = {"out"}, int64_t capacity = 64 * kMiB) {
    channel::Setup setup = setup_for(std::move(readers));
    setup.options.set("capacity", capacity);
    return open_built_in(GetParam(), setup, directory_.path);
  }

 private:
  TemporaryDirectory directory_;
};

INSTANTIATE_TEST_SUITE_P(, AnyChannel, ::testing::Values("memory", "file"),
                         [](const auto& tested) { return std::string(tested.param); });

TEST_P(AnyChannel, EachReaderGetsEverythingInOrder) {
  Rig rig(open({"fast", "slow"}));
  Texts all;
  for (size_t round = 0; round < 12; ++round) {
    const Texts texts = numbered(1000, 1000, all.size());
    rig.put_all(texts, 300);
    ASSERT_TRUE(rig.consume(texts.size(), 0) == texts);
    all.insert(all.end(), texts.begin(), texts.end());
  }
  EXPECT_TRUE(rig.drain(1) == all);
  EXPECT_THAT(rig.drain(0), IsEmpty());
}

TEST_P(AnyChannel, IsExhaustedOnlyOnceTheWriterHasFinished) {
  Rig rig(open());
  rig.put_all({"a"});
  EXPECT_EQ(rig.take().size(), 1);
  EXPECT_EQ(rig.last_next, Next::waiting);
  rig.finish();
  EXPECT_LE(rig.context.wake, rig.context.now());
  EXPECT_THAT(rig.take(), IsEmpty());
  EXPECT_EQ(rig.last_next, Next::exhausted);

  rig.readers[0]->fail(0);
  EXPECT_THAT(rig.drain(), ElementsAre("a"));
}

TEST_P(AnyChannel, ReplaysFailedTuplesFirstAndInOrder) {
  Rig rig(open());
  rig.put_all({"a", "b", "c", "d", "e"}, 5);
  ASSERT_EQ(rig.take(0, 4).size(), 4);
  rig.readers[0]->fail(3);
  rig.readers[0]->ack(2);
  rig.readers[0]->fail(0);
  rig.readers[0]->fail(1);
  EXPECT_THAT(rig.drain(), ElementsAre("a", "b", "d", "e"));
}

TEST_P(AnyChannel, PutsWaitAtCapacityUntilTheSlowestReaderAcks) {
  Rig rig(open({"fast", "slow"}, 20 * kKiB));
  const Texts texts = numbered(3, 7 * kKiB);
  rig.put_all(texts);
  EXPECT_TRUE(rig.context.paused);
  rig.consume(3, 0);
  ASSERT_EQ(rig.take(1).size(), 3);
  rig.readers[1]->ack(1);
  EXPECT_TRUE(rig.context.paused);
  rig.readers[1]->ack(0);
  EXPECT_FALSE(rig.context.paused);
  EXPECT_THAT(rig.out.failed, IsEmpty());
}

TEST_P(AnyChannel, TheLargestTuplePassesTheSmallestCapacity) {
  Rig rig(open({"out"}, 1));
  for (const std::string& text : {std::string(kMaxTupleBytes, 'x'), std::string(), {"small"}}) {
    rig.put_all({text});
    EXPECT_TRUE(rig.consume(1) == Texts{text});
  }
}

TEST_P(AnyChannel, UntrackedTuplesAreConsumedAsTheyAreEmitted) {
  Rig rig(open({"out"}, 1), false);
  for (const std::string& text : numbered(3)) {
    rig.put_all({text});
    EXPECT_TRUE(rig.context.paused);
    EXPECT_THAT(rig.consume(1), ElementsAre(text));
    EXPECT_FALSE(rig.context.paused);
  }
  EXPECT_THAT(rig.drain(), IsEmpty());
}

TEST_P(AnyChannel, LeasesAreBoundedWhileTheOldestIsUnacked) {
  Rig rig(open());
  rig.put_all(numbered(channel::Reader::kMaxLeases + 5), 20000);
  ASSERT_EQ(rig.take(0, 1).size(), 1);
  rig.consume(channel::Reader::kMaxLeases - 1);
  EXPECT_THAT(rig.take(), IsEmpty());
  rig.readers[0]->ack(0);
  EXPECT_EQ(rig.drain().size(), 5);
}

TEST_P(AnyChannel, OnlyTheMemoryChannelDrainsOnAStop) {
  Rig rig(open());
  EXPECT_EQ(rig.readers[0]->begin_stop(), GetParam() == std::string_view("memory"));
}

TEST_P(AnyChannel, TheSteadyStateDoesNotAllocate) {
  if (!uses_jemalloc()) GTEST_SKIP() << "only jemalloc counts allocations";
  constexpr uint64_t kPerTurn = 200;
  Rig rig(open({"fast", "slow"}));
  const std::string payload = FakeTuple::encode({Value(std::string(1000, 'x'))});
  const uint64_t root = 1;
  const Lineage lineage{.roots = reinterpret_cast<const std::byte*>(&root), .root_count = 1};
  std::array<CountingCollector, 2> taken;
  uint64_t puts = 0;
  const auto catch_up = [&](size_t reader) {
    return rig.context.run_until([&] {
      uint64_t id = taken[reader].count;
      rig.readers[reader]->next(taken[reader]);
      while (id < taken[reader].count) rig.readers[reader]->ack(id++);
      return id == puts;
    });
  };
  // Long enough to fill several segments, and to send the slow reader to the disk.
  const auto lap = [&] {
    for (int turn = 0; turn < 60; ++turn) {
      for (uint64_t i = 0; i < kPerTurn; ++i, ++puts) {
        rig.writer->execute(Tuple(rig.context.streams[0], 1, as_bytes(payload), lineage, 1),
                            rig.out);
      }
      rig.writer->store("source", turn % 2 == 0 ? "a position of some length" : "another");
      rig.flush();
      if (!catch_up(0)) return false;
      rig.out.acked.clear();
    }
    return catch_up(1);
  };
  ASSERT_TRUE(lap());
  const uint64_t before = bytes_allocated_by_this_thread();
  const bool completed = lap();
  EXPECT_EQ(bytes_allocated_by_this_thread(), before);
  EXPECT_TRUE(completed);
  EXPECT_EQ(rig.writer->staging_copies(), puts);
}

}  // namespace
}  // namespace millrace::testing
