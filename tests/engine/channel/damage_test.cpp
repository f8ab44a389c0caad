// What the file channel does with a log that is torn or damaged, and with a disk that fails.
#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

using channel::kBlockBytes;
using channel::kCommitHeaderBytes;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Two full segments of eight one-block commits, and a third with four.
class DamagedLog : public ::testing::Test {
 protected:
  DamagedLog() {
    Rig(disk).put_all(texts);
    names = disk.names();
  }

  void edit(size_t segment, const std::function<void(std::string&)>& change) {
    std::string bytes = disk.contents(names.at(segment));
    change(bytes);
    disk.set_contents(names[segment], bytes);
  }
  void flip(size_t segment, size_t offset) {
    edit(segment, [&](std::string& bytes) { bytes.at(offset) ^= 1; });
  }
  /// Changes the commit that starts `segment`, and gives it valid checksums again.
  void forge(size_t segment, size_t offset, char value) {
    edit(segment, [&](std::string& bytes) {
      bytes[offset] = value;
      auto* const start = reinterpret_cast<std::byte*>(bytes.data());
      const size_t body_bytes = size_t{load<uint32_t>(start + 44)} + load<uint32_t>(start + 48);
      store(start + 52, channel::crc32c({start + kCommitHeaderBytes, body_bytes}));
      store(start + 60, channel::crc32c({start, 60}));
    });
  }
  std::string error() {
    return fatal_error_of([&] { Rig(disk).drain(); });
  }
  auto names_damage(size_t segment, size_t offset) {
    return AllOf(HasSubstr("job.yaml:7: 'sim/" + names[segment] + "' is damaged at offset " +
                           std::to_string(offset) + ":"),
                 HasSubstr("--fresh"));
  }

  SimulatedDisk disk;
  Texts texts = numbered(20, 100);
  Texts names;
};

TEST_F(DamagedLog, ATornTailIsCutAndTheLogGoesOn) {
  flip(2, 3 * kBlockBytes + 100);
  texts.back() = "instead";
  Rig(disk).put_all({texts.back()});
  EXPECT_EQ(Rig(disk).drain(), texts);
}

TEST_F(DamagedLog, ABadBodyBeforeTheTailIsFatalAndNothingIsCut) {
  flip(2, kBlockBytes + 100);
  EXPECT_THAT(error(), names_damage(2, kBlockBytes));
  flip(2, kBlockBytes + 100);
  EXPECT_EQ(Rig(disk).drain(), texts);
}

TEST_F(DamagedLog, AWipedCommitBeforeTheTailIsFatal) {
  edit(2, [](std::string& bytes) { std::fill_n(bytes.begin(), kBlockBytes, 0); });
  EXPECT_THAT(error(), names_damage(2, 0));
}

TEST_F(DamagedLog, ATornCommitProvesThatTheSegmentBeforeItWasWhole) {
  edit(2, [](std::string& bytes) { bytes.resize(kCommitHeaderBytes + 1); });
  flip(1, 7 * kBlockBytes + 100);
  EXPECT_THAT(error(), names_damage(1, 7 * kBlockBytes));
}

TEST_F(DamagedLog, ACleanStopLeavesNoPutAtTheTail) {
  {
    Rig rig(disk);
    rig.put_all({"last"});
    rig.close(false);
  }
  names = disk.names();
  flip(3, kCommitHeaderBytes + 5);
  EXPECT_THAT(error(), names_damage(3, 0));
}

TEST_F(DamagedLog, DamageInAnOlderSegmentIsFatalWhenItIsRead) {
  flip(1, 2 * kBlockBytes + 100);
  EXPECT_THAT(error(), names_damage(1, 2 * kBlockBytes));
  flip(0, 5 * kBlockBytes + 20);
  EXPECT_THAT(error(), names_damage(0, 5 * kBlockBytes));
}

TEST_F(DamagedLog, AShortenedSegmentIsFatal) {
  edit(0, [](std::string& bytes) { bytes.resize(7 * kBlockBytes + 10); });
  EXPECT_THAT(error(), names_damage(0, 7 * kBlockBytes));
  edit(0, [](std::string& bytes) { bytes.resize(7 * kBlockBytes); });
  EXPECT_THAT(error(), names_damage(0, 7 * kBlockBytes));
}

TEST_F(DamagedLog, AMissingSegmentIsFatal) {
  disk.erase(names[1]);
  EXPECT_THAT(error(), HasSubstr("has lost segment 0000000000000002"));
  disk.erase(names[0]);
  EXPECT_THAT(error(), HasSubstr("has lost segment 0000000000000001"));
}

TEST_F(DamagedLog, AFinishedChannelDoesNotPassForANewOne) {
  {
    Rig rig(disk);
    rig.drain();
    rig.close(true);
  }
  names = disk.names();
  flip(0, 70);
  EXPECT_THAT(error(), names_damage(0, 0));
}

TEST_F(DamagedLog, AMalformedTupleIsFatalDespiteItsChecksum) {
  forge(0, kCommitHeaderBytes + 4, '\xff');
  EXPECT_THAT(error(), AllOf(names_damage(0, 0), HasSubstr("malformed tuple")));
}

TEST_F(DamagedLog, AnotherVersionIsRefused) {
  forge(2, 4, 2);
  EXPECT_THAT(error(), HasSubstr("is in format version 2"));
}

TEST_F(DamagedLog, FreshRemovesOnlyTheChannelsOwnFiles) {
  flip(2, 100);
  disk.set_contents("notes.seg", "mine");
  channel::Setup setup = setup_for();
  setup.fresh = true;
  EXPECT_FALSE(channel::open_file_channel(setup, disk.directory(), kTinyLimits)->history().started);
  EXPECT_EQ(disk.names(), Texts{"notes.seg"});
}

TEST(FailingDisk, AFailedWriteIsFinalAndARestartLosesNothing) {
  for (uint64_t step = 0; step < 40; ++step) {
    SimulatedDisk disk(step);
    const Texts texts = numbered(40, 3000);
    size_t acked = 0;
    {
      Rig rig(disk);
      disk.fail_after(step, ENOSPC);
      EXPECT_THAT(fatal_error_of([&] { rig.put_all(texts); }),
                  AllOf(HasSubstr("job.yaml:7: cannot "), HasSubstr("'sim"),
                        HasSubstr("No space left on device; free some space")));
      acked = std::exchange(rig.out.acked, {}).size();
      rig.put("late");
      rig.flush();
      rig.settle();
      EXPECT_THAT(rig.out.acked, IsEmpty());
      EXPECT_THAT(fatal_error_of([&] { rig.close(true); }), HasSubstr("No space left"));
    }
    const Texts kept = Rig(disk).drain();
    EXPECT_GE(kept.size(), acked);
    EXPECT_EQ(kept, numbered(kept.size(), 3000));
  }
}

}  // namespace
}  // namespace millrace::testing
