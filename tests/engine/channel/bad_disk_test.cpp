// What the file channel does with a disk that fails or is full.
#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

using channel::kBlockBytes;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(FailingDisk, AFailedWriteOrSyncIsFinalAndARestartLosesNothing) {
  const QuietLog quiet;
  for (uint64_t step = 0; step < 40; ++step) {
    SimulatedDisk disk(step);
    const Texts texts = numbered(40, 3000);
    size_t acked = 0;
    {
      Rig rig(disk, disks_on(disk, 2));
      disk.fail_after(step, EIO);
      EXPECT_THAT(fatal_error_of([&] { rig.put_all(texts); }),
                  AllOf(HasSubstr("job.yaml:7: cannot "), HasSubstr("'sim"),
                        HasSubstr("Input/output error; check the disk")));
      acked = std::exchange(rig.out.acked, {}).size();
      rig.put("late");
      rig.flush();
      rig.settle();
      EXPECT_THAT(rig.out.acked, IsEmpty());
      EXPECT_THAT(fatal_error_of([&] { rig.close(true); }), HasSubstr("Input/output error"));
    }
    const Texts kept = Rig(disk, disks_on(disk, 2)).drain();
    EXPECT_GE(kept.size(), acked);
    EXPECT_EQ(kept, numbered(kept.size(), 3000));
  }
}

TEST(FailingDisk, IsNotBlamedForALimitOnThreads) {
  const QuietLog quiet;
  SimulatedDisk disk(0);
  Rig rig(disk, disks_on(disk, 1));
  disk.fail_after(0, ECANCELED);
  EXPECT_THAT(fatal_error_of([&] { rig.put_all(numbered(40, 3000)); }), HasSubstr("ulimit -u"));
}

class FullDisk : public ::testing::Test {
 protected:
  /// Puts until it is held back, and returns what it put.
  Texts fill(Rig& rig) {
    Texts texts;
    for (rig.settle(); !rig.context.paused && texts.size() < 1000; rig.settle()) {
      texts.push_back(numbered(1, 3000, rig.puts).front());
      rig.put(texts.back());
      rig.flush();
    }
    return texts;
  }

  QuietLog log;
  SimulatedDisk disk;
  channel::LogLimits limits = kTinyLimits;
};

TEST_F(FullDisk, PushesBackAndHealsAsItDrainsEvenIfOneSegmentFillsIt) {
  limits.segment_bytes = kMiB;
  for (const uint64_t min_free_bytes : {size_t{0}, 20 * kKiB}) {
    limits.min_free_bytes = min_free_bytes;
    Rig rig(disk, setup_for(), limits);
    disk.set_free_bytes(100 * kKiB);
    for (int round = 0; round < 3; ++round) {
      const Texts texts = fill(rig);
      ASSERT_THAT(texts.size(), AllOf(::testing::Gt(10), ::testing::Lt(30)));
      EXPECT_GE(disk.directory()->free_bytes() + kBlockBytes, min_free_bytes);
      Texts taken = rig.consume(rig.out.acked.size() + texts.size() - rig.puts);
      for (int i = 0; i < 3; ++i) rig.settle();
      EXPECT_FALSE(rig.context.paused);
      for (std::string& text : rig.consume(texts.size() - taken.size())) taken.push_back(text);
      ASSERT_EQ(taken, texts);
    }
    EXPECT_THAT(log.text(), AllOf(HasSubstr("takes no puts"), HasSubstr("has disk space again")));
    rig.close(false);
  }
}

TEST_F(FullDisk, ItStartsDrainsAndStopsOnOne) {
  const Texts texts = numbered(30, 3000);
  {
    Rig rig(disk);
    rig.put_all(texts);
    rig.close(false);
  }
  for (const bool tracked : {true, false}) {
    disk.set_free_bytes(0);
    Rig rig(disk, setup_for(), limits, tracked);
    EXPECT_EQ(rig.consume(3), numbered(3, 3000, tracked ? 0 : 3));
    rig.close(false);
  }
  Rig rig(disk);
  EXPECT_EQ(rig.drain(), without(texts, 0, 6));
  rig.settle();
  rig.settle();
  EXPECT_GT(disk.directory()->free_bytes(), 3 * kTinyLimits.segment_bytes);
}

TEST_F(FullDisk, OtherDirectoriesGoOn) {
  Rig rig(disk, disks_on(disk, 2));
  disk.set_free_bytes(0, 1);
  const Texts texts = numbered(30, 3000);
  rig.put_all(texts);
  EXPECT_EQ(disk.segment_bytes(1), 0);
  EXPECT_EQ(rig.drain(), texts);
}

TEST_F(FullDisk, AStopThatCannotStoreItsLastPutsFailsOrRefusesThem) {
  for (const bool has_keep_alive : {false, true}) {
    if (has_keep_alive) limits.keep_alive = std::chrono::hours(1);
    Rig rig(disk, setup_for(), limits);
    disk.set_free_bytes(0);
    fill(rig);
    rig.writer->begin_stop();
    EXPECT_THAT(fatal_error_of([&] { rig.settle(); }),
                HasSubstr(has_keep_alive ? "no error" : "No space left on device"));
    EXPECT_EQ(rig.out.failed.size(), has_keep_alive ? 1 : 0);
  }
}

class FullDiskWithCheckpoints : public FullDisk {
 protected:
  FullDiskWithCheckpoints() {
    disk.set_free_bytes(150 * kKiB);
    rig.checkpoint(1);
  }

  Rig make_rig() {
    limits.min_free_bytes = 40 * kKiB;
    channel::Setup setup = setup_for();
    setup.has_checkpoints = true;
    return Rig(disk, setup, limits, false);
  }

  Rig rig = make_rig();
};

TEST_F(FullDiskWithCheckpoints, ABarrierGetsPastPutsThatWaitForTheSpaceThatItWillFree) {
  rig.consume(fill(rig).size());
  rig.settle();
  ASSERT_TRUE(rig.context.paused);
  std::string note;
  rig.readers[0]->prepare_commit(2, note);
  rig.put_all({"ahead of the barrier"});
  rig.writer->prepare_commit(2, note, rig.out);
  EXPECT_TRUE(rig.context.paused);
  rig.readers[0]->commit(2);
  rig.settle();
  rig.settle();
  EXPECT_FALSE(rig.context.paused);
}

TEST_F(FullDiskWithCheckpoints, ACheckpointThatWouldFreeNothingLeavesTheLastSpaceAlone) {
  const size_t backlog = fill(rig).size();
  rig.consume(1);
  std::string note;
  rig.readers[0]->prepare_commit(2, note);
  rig.settle();
  EXPECT_TRUE(rig.context.paused);
  rig.consume(backlog - 1);
  rig.settle();
  EXPECT_FALSE(rig.context.paused);
}

}  // namespace
}  // namespace millrace::testing
