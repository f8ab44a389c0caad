// When the file channel commits, and what it remembers, on a simulated disk.
#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

using channel::History;
using channel::kBlockBytes;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr channel::LogLimits kRealLimits{.segment_bytes = 64 * kMiB, .capacity_bytes = 1024 * kMiB};

class FileChannel : public ::testing::Test {
 protected:
  History history(const channel::Setup& setup = setup_for()) {
    return Rig(disk, setup).channel->history();
  }
  /// A clean run that puts `texts` and consumes the first `consumed`.
  void run(const Texts& texts, size_t consumed, bool finished) {
    Rig rig(disk);
    rig.put_all(texts);
    rig.consume(consumed);
    rig.close(finished);
  }

  SimulatedDisk disk;
};

TEST_F(FileChannel, WhatArrivesDuringACommitFormsTheNext) {
  Rig rig(disk);
  for (const char* text : {"a", "b", "c"}) {
    rig.put(text);
    rig.flush();
  }
  EXPECT_THAT(rig.take(), IsEmpty());
  rig.writer->renew(rig.out);
  EXPECT_THAT(rig.out.renewed, ElementsAre(0, 1, 2));
  rig.wait([&] { return !rig.out.acked.empty(); });
  EXPECT_THAT(rig.out.acked, ElementsAre(0));
  rig.wait([&] { return rig.out.acked.size() > 1; });
  EXPECT_THAT(rig.out.acked, ElementsAre(0, 1, 2));
}

TEST_F(FileChannel, ACommitWaitsForAnExpectedNoteWhileThereIsRoom) {
  {
    Rig rig(disk);
    rig.writer->expect_note(true);
    rig.put("a");
    rig.flush();
    rig.settle();
    EXPECT_THAT(rig.out.acked, IsEmpty());
    rig.writer->store("source", "1");
    rig.writer->expect_note(false);
    rig.flush();
    rig.wait([&] { return !rig.out.acked.empty(); });

    rig.writer->expect_note(true);
    rig.put_all(numbered(1, kTinyLimits.chunk_bytes));
  }
  EXPECT_THAT(history().notes, ElementsAre(Pair("source", "1")));
}

TEST_F(FileChannel, FullStagingPausesInputUntilTheDiskCatchesUp) {
  Rig rig(disk);
  while (!rig.context.paused && rig.puts < 100) rig.put(std::string(1000, 'x'));
  EXPECT_LT(rig.puts * 1000, 2 * kTinyLimits.chunk_bytes);
  rig.settle();
  EXPECT_FALSE(rig.context.paused);
}

TEST_F(FileChannel, ReadersThatKeepUpNeverReadTheDisk) {
  Rig rig(disk);
  for (const std::string& text : numbered(100, 1000)) {
    rig.put_all({text});
    ASSERT_THAT(rig.consume(1), ElementsAre(text));
  }
  EXPECT_EQ(disk.bytes_read(), 0);
}

TEST_F(FileChannel, AnUnackedTupleBoundsTheBytesThatAreLeased) {
  run(numbered(200, 3000), 0, false);
  Rig rig(disk);
  size_t leased = 0;
  for (int turn = 0; turn < 100; ++turn) {
    for (const Emitted& tuple : rig.take()) {
      if (leased++ > 0) rig.readers[0]->ack(tuple.message.id.value());
    }
    rig.settle();
  }
  EXPECT_GT(leased, 1);
  EXPECT_LE(leased * 3000, channel::Log::kWindowChunks * kTinyLimits.chunk_bytes);
  rig.readers[0]->ack(0);
  EXPECT_EQ(rig.drain().size(), 200 - leased);
}

TEST_F(FileChannel, ProgressIsStoredSoonWithoutACommitForEachAck) {
  {
    Rig rig(disk, setup_for(), kRealLimits);
    rig.put_all(numbered(101), 101);
    rig.finish();
    const uint64_t written = disk.bytes_written();
    for (int i = 0; i < 100; ++i) {
      rig.consume(1);
      disk.poll();
    }
    rig.settle();
    rig.settle();
    EXPECT_LE(disk.bytes_written() - written, 2 * kBlockBytes);
  }
  disk.crash(CrashKind::power_cut);
  EXPECT_THAT(Rig(disk).drain(), ElementsAre("100"));
}

TEST_F(FileChannel, ConsumedSegmentsAreRemovedDuringARun) {
  Rig rig(disk);
  rig.put_all(numbered(200, 3000));
  EXPECT_GT(disk.used_bytes(), 200 * 3000);
  rig.consume(200);
  rig.settle();
  EXPECT_LE(disk.used_bytes(), 2 * kTinyLimits.segment_bytes);
}

TEST_F(FileChannel, RecoveryReadsOnlyTheEndOfTheLog) {
  Rig(disk).put_all(numbered(200, 3000));
  const uint64_t before = disk.bytes_read();
  EXPECT_TRUE(history().started);
  EXPECT_LE(disk.bytes_read() - before, 3 * kTinyLimits.segment_bytes);
}

TEST_F(FileChannel, ASmallRunWritesLittle) {
  Rig rig(disk, setup_for(), kRealLimits);
  rig.put_all({"a"});
  rig.settle();
  EXPECT_LT(disk.bytes_written(), kMiB);
}

TEST_F(FileChannel, IsStartedOnceAnythingIsCommitted) {
  run({}, 0, false);
  EXPECT_FALSE(history().started);
  EXPECT_THAT(disk.names(), IsEmpty());
  run({"a"}, 0, false);
  EXPECT_TRUE(history().started);
  EXPECT_FALSE(history().finished);
}

TEST_F(FileChannel, StaysFinishedWithItsNotesUntilThereIsAPut) {
  {
    Rig rig(disk);
    rig.writer->store("input", "words.txt");
    rig.put_all(numbered(50, 3000));
    rig.drain();
    rig.close(true);
  }
  EXPECT_EQ(disk.used_bytes(), kBlockBytes);
  for (const bool finished : {true, false}) {
    channel::open_file_channel(setup_for(), disk.directory(), kTinyLimits)->close(finished);
    run({}, 0, finished);
    EXPECT_TRUE(history().finished);
    EXPECT_THAT(history().notes, ElementsAre(Pair("input", "words.txt")));
  }
  Rig(disk).put_all({"more"});
  EXPECT_FALSE(history().finished);
}

TEST_F(FileChannel, RemembersWhoHasConsumedSinceARunFinished) {
  run({"a", "b"}, 0, false);
  EXPECT_THAT(history().consumed, ElementsAre(false));
  run({}, 1, false);
  run({"c"}, 0, false);
  EXPECT_THAT(history(setup_for({"new", "out"})).consumed, ElementsAre(false, true));
  run({}, 2, true);
  EXPECT_THAT(history().consumed, ElementsAre(false));
}

TEST_F(FileChannel, ACleanStopGivesBackWhatAnUntrackedReaderDidNotEmit) {
  {
    Rig rig(disk, setup_for(), kTinyLimits, false);
    rig.put_all({"a", "b", "c"}, 3);
    rig.consume(1);
    rig.close(false);
  }
  EXPECT_THAT(Rig(disk, setup_for(), kTinyLimits, false).drain(), ElementsAre("b", "c"));
}

TEST_F(FileChannel, ANewReaderStartsAtTheOldestKeptRecordAndALostOneIsReported) {
  run({"a", "b", "c"}, 1, false);
  ::testing::internal::CaptureStderr();
  Rig rig(disk, setup_for({"new"}));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("'out' no longer reads"), HasSubstr("the 2 tuples")));
  EXPECT_THAT(rig.drain(), ElementsAre("b", "c"));
}

TEST_F(FileChannel, WithoutReadersItKeepsEverything) {
  Rig(disk, setup_for({})).put_all(numbered(30, 3000));
  EXPECT_EQ(Rig(disk).drain(), numbered(30, 3000));
}

TEST_F(FileChannel, OtherFieldsAreRefusedUntilNothingIsLeftToRead) {
  run({"a"}, 0, false);
  channel::Setup renamed = setup_for();
  renamed.fields = {"line"};
  EXPECT_THAT(fatal_error_of([&] { history(renamed); }),
              AllOf(HasSubstr("job.yaml:7: "), HasSubstr("('text')"), HasSubstr("('line')"),
                    HasSubstr("--fresh")));
  run({}, 1, false);
  Rig(disk, renamed).put_all({"b"});
  EXPECT_THAT(Rig(disk, renamed).drain(), ElementsAre("b"));
}

TEST_F(FileChannel, NotesHaveALimit) {
  Rig rig(disk);
  EXPECT_THAT(
      fatal_error_of([&] { rig.writer->store("key", std::string(channel::kMaxStateBytes, 'x')); }),
      HasSubstr("the limit is 1048576"));
}

}  // namespace
}  // namespace millrace::testing
