// What the file channel does with a log that is torn or damaged.
#include "engine/channel/inspect.h"
#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

using channel::kBlockBytes;
using channel::kCommitHeaderBytes;
using channel::kLogRecordHeaderBytes;
using ::testing::AllOf;
using ::testing::HasSubstr;

/// Two segments of eight one-block commits and a third with four, each of three tuples, left by a
/// process that was killed.
class DamagedLog : public ::testing::TestWithParam<bool> {
 protected:
  static constexpr size_t kPerCommit = 3;

  DamagedLog() {
    open()->put_all(texts, kPerCommit);
    names = disk.segments();
  }

  channel::Disks disks(SimulatedDisk& on) { return disks_on(on, 1, GetParam() ? kSecrets[0] : ""); }
  std::unique_ptr<Rig> open(const Texts& readers = {"out"}) {
    return std::make_unique<Rig>(disk, disks(disk), setup_for(readers));
  }
  size_t record_bytes() const {
    return kLogRecordHeaderBytes + FakeTuple::encode({Value(texts[0])}).size() +
           (GetParam() ? channel::kTagBytes : 0);
  }
  /// In its segment.
  size_t offset_of(size_t record) const {
    return record / kPerCommit % 8 * kBlockBytes + kCommitHeaderBytes +
           record % kPerCommit * record_bytes();
  }
  void edit(const std::string& name, const std::function<void(std::string&)>& change) {
    std::string bytes = disk.contents(name);
    change(bytes);
    disk.set_contents(name, bytes);
  }
  void flip(const std::string& name, size_t offset) {
    edit(name, [&](std::string& bytes) { bytes.at(offset) ^= 1; });
  }
  void zero(const std::string& name, size_t offset, size_t count) {
    edit(name, [&](std::string& bytes) { bytes.replace(offset, count, count, '\0'); });
  }
  void expect_delivery(const Texts& expected, double lost, double damaged) {
    const auto rig = open();
    EXPECT_EQ(rig->drain(), expected);
    EXPECT_EQ(rig->metric("lost_tuples"), lost);
    EXPECT_EQ(rig->metric("damaged_commits"), damaged);
  }
  /// Calls `trial` with each offset of a range, and the disk as it is now.
  void for_each_byte(size_t first, size_t count, const std::function<void(size_t)>& trial) {
    SimulatedDisk before;
    before.copy_from(disk);
    for (size_t offset = first; offset < first + count && !HasFailure(); ++offset) {
      SCOPED_TRACE(offset);
      trial(offset);
      disk.copy_from(before);
    }
  }

  QuietLog log;
  SimulatedDisk disk;
  Texts texts = numbered(60, 200, 10);
  Texts names;
};

INSTANTIATE_TEST_SUITE_P(, DamagedLog, ::testing::Bool(),
                         [](const auto& tested) { return tested.param ? "encrypted" : "plain"; });

TEST_P(DamagedLog, ATornTailIsCutWholeAndIsNoFault) {
  zero(names[2], 3 * kBlockBytes + 512, 512);
  open()->put_all({"instead"});
  EXPECT_THAT(log.text(), HasSubstr("cut an unfinished commit"));
  texts.resize(57);
  texts.emplace_back("instead");
  expect_delivery(texts, 0, 0);
}

TEST_P(DamagedLog, Scenario7TheLastSegmentIsCutAtEachByteOfItsLastRecord) {
  for_each_byte(offset_of(59), record_bytes(), [&](size_t offset) {
    edit(names[2], [&](std::string& bytes) { bytes.resize(offset); });
    expect_delivery(without(texts, 59), 1, 1);
  });
}

TEST_P(DamagedLog, Scenario7EachByteOfAnEarlierRecordIsFlipped) {
  for (const size_t record : {28, 58}) {
    for_each_byte(offset_of(record), record_bytes(), [&](size_t offset) {
      flip(names[record / 24], offset);
      expect_delivery(without(texts, record), 1, 1);
    });
  }
}

TEST_P(DamagedLog, ADamagedHeaderOrStateCostsNoTuple) {
  for (const size_t record : {0, 30, 57}) {
    const auto trial = [&](size_t offset) {
      flip(names[record / 24], offset);
      expect_delivery(texts, 0, 1);
    };
    for_each_byte(offset_of(record) - kCommitHeaderBytes, kCommitHeaderBytes, trial);
    if (record != 57) for_each_byte(offset_of(record + 2) + record_bytes(), 8, trial);
  }
}

TEST_P(DamagedLog, StaleBlocksDoNotBringBackRecordsThatWereCut) {
  const std::string stale = disk.contents(names[2]);
  disk.erase(names[2]);
  disk.erase("checkpoint-1");
  disk.erase("checkpoint-2");
  open()->put_all({"instead"});
  edit(names[1], [&](std::string& bytes) { bytes += stale; });
  texts.resize(48);
  texts.emplace_back("instead");
  expect_delivery(texts, 0, 1);
}

TEST_P(DamagedLog, AWipedSectorCostsOnlyTheTuplesInIt) {
  zero(names[1], 2 * kBlockBytes, 512);
  expect_delivery(without(texts, 30, 2), 2, 1);
}

TEST_P(DamagedLog, DamageIsSetAsideAndReportedOnce) {
  flip(names[0], offset_of(4) + 20);
  const std::string damaged = disk.contents(names[0]).substr(kBlockBytes, kBlockBytes);
  for (const double count : {1, 0}) {
    const auto rig = open({"out", "other"});
    for (const size_t reader : {0, 1}) {
      size_t taken = 0;
      rig->wait([&] { return (taken += rig->take(reader).size()) > 4; });
    }
    rig->settle();
    EXPECT_EQ(rig->metric("lost_tuples"), count);
    EXPECT_EQ(rig->metric("damaged_commits"), count);
    const auto names_it = AllOf(HasSubstr("job.yaml:7: 'sim/" + names[0] + "' is damaged"),
                                HasSubstr("offset 4096"), HasSubstr("lost 1 tuple, from record 4"));
    EXPECT_EQ(::testing::Value(log.text(), names_it), count == 1);
  }
  disk.crash(CrashKind::power_cut);
  EXPECT_EQ(disk.contents(names[0] + ".4096.damaged"), damaged);
}

TEST_P(DamagedLog, LostAndShortenedSegmentsAreCounted) {
  disk.erase(names[0]);
  edit(names[1], [](std::string& bytes) { bytes.resize(7 * kBlockBytes); });
  expect_delivery(without(without(texts, 45, 3), 0, 24), 27, 0);
}

TEST_P(DamagedLog, TheCheckpointShowsThatTheNewestFilesAreLost) {
  open();
  disk.erase(names[2]);
  open()->put_all({"later"});
  texts.resize(48);
  texts.emplace_back("later");
  expect_delivery(texts, 12, 0);
}

TEST_P(DamagedLog, OncePutsPauseTheLastIsNotTakenForATornTail) {
  const Texts more = numbered(3, 200, 70);
  {
    const auto rig = open();
    rig->put_all(more, 3);
    rig->settle();
    rig->settle();
  }
  zero(disk.segments().at(3), 0, 512);
  texts.push_back(more[2]);
  expect_delivery(texts, 2, 1);
}

TEST_P(DamagedLog, ABadCheckpointFallsBackToTheBackupAndThenToAScan) {
  const auto with_backup = [&] {
    channel::Disks both = disks(disk);
    both.backup = disk.directory(1);
    return std::make_unique<Rig>(disk, std::move(both));
  };
  with_backup();
  disk.erase(names[2]);
  texts.resize(48);
  flip("checkpoint-1", 100);
  disk.erase("checkpoint-2");
  SimulatedDisk before;
  before.copy_from(disk);
  {
    const auto rig = with_backup();
    EXPECT_THAT(log.text(), HasSubstr("'sim/checkpoint-1' is torn or damaged"));
    EXPECT_EQ(rig->drain(), texts);
    EXPECT_EQ(rig->metric("lost_tuples"), 12);
  }
  disk.copy_from(before);
  disk.set_contents("checkpoint-backup", "noise", 1);
  EXPECT_EQ(with_backup()->drain(), texts);
  EXPECT_THAT(log.text(), HasSubstr("has no intact checkpoint"));
}

TEST_P(DamagedLog, ARecordThatIsChangedWithItsChecksumIsStillDamage) {
  edit(names[0], [&](std::string& bytes) {
    const MutableBytes record(reinterpret_cast<std::byte*>(&bytes[offset_of(1)]), record_bytes());
    // Without a key, only a malformed tuple can be noticed.
    record[kLogRecordHeaderBytes + (GetParam() ? 50 : 1)] ^= std::byte{1};
    const channel::Salt salt = channel::parse_segment_name(names[0]).value().salt;
    store(record.data(), channel::crc32c(record.subspan(4), load<uint32_t>(&salt[8])) ^ 16U);
  });
  const auto keyless = channel::inspect(disks_on(disk));
  keyless->walk({.on_lost = [&](const channel::LostRecords&) { EXPECT_FALSE(GetParam()); }});
  expect_delivery(without(texts, 1), 1, 1);
}

TEST_P(DamagedLog, InspectionShowsDamageWithoutKeysOrWritesAndRepairSettlesIt) {
  flip(names[1], offset_of(25) + 20);
  const auto findings = [&] {
    std::string found;
    const auto inspector = channel::inspect(disks_on(disk));
    size_t records = 0;
    inspector->walk({[&](const channel::StoredCommit& commit) {
                       if (commit.is_damaged) found += commit.is_set_aside ? "kept " : "damaged ";
                     },
                     [&](const channel::StoredRecord& record) {
                       EXPECT_EQ(record.payload.has_value(), !GetParam());
                       ++records;
                     },
                     [&](const channel::LostRecords& lost) {
                       found +=
                           std::to_string(lost.first) + (lost.is_counted ? " counted " : " lost ");
                     }});
    EXPECT_EQ(inspector->summary().missing_keys.size(), GetParam() ? 1 : 0);
    return found + std::to_string(records);
  };
  const uint64_t written = disk.bytes_written();
  EXPECT_EQ(findings(), "damaged 25 lost 59");
  EXPECT_EQ(disk.bytes_written(), written);
  EXPECT_EQ(channel::repair(disks(disk)).lost_records, 1);
  EXPECT_EQ(findings(), "kept 25 counted 59");
  expect_delivery(without(texts, 25), 0, 0);
}

TEST_P(DamagedLog, FreshRemovesOnlyTheLog) {
  disk.set_contents("notes.seg", "mine");
  channel::Setup setup = setup_for();
  setup.fresh = true;
  EXPECT_FALSE(channel::open_file_channel(setup, disk.directory(), kTinyLimits)->history().started);
  EXPECT_EQ(disk.segments(), Texts{"notes.seg"});
}

TEST(SeededDamage, NeverCostsARecordThatItMissedNorInventsOne) {
  const QuietLog quiet;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    SimulatedDisk disk(seed);
    const size_t directories = 1 + seed % 3;
    Texts texts;
    for (size_t i = 0; i < 60; ++i) texts.push_back(numbered(1, 20 + random() % 2500, i).front());
    {
      Rig rig(disk, disks_on(disk, directories));
      rig.put_all(texts, 1 + random() % 8);
      rig.close(false);
    }
    std::string all;
    for (size_t i = 0; i < directories; ++i) {
      for (const std::string& name : disk.segments(i)) {
        std::string bytes = disk.contents(name, i);
        for (int hits = 0; hits < 2; ++hits) {
          const size_t at = random() % bytes.size();
          const size_t count =
              std::min<size_t>(1 + random() % (1U << random() % 14), bytes.size() - at);
          bytes.replace(at, count, count, random() % 2 == 0 ? '\0' : '\xa5');
        }
        const std::string before = disk.contents(name, i);
        // A record is intact if its header and its text are both as they were.
        for (const std::string& text : texts) {
          const std::string payload = FakeTuple::encode({Value(text)});
          const size_t at = before.find(payload) - kLogRecordHeaderBytes;
          const size_t size = kLogRecordHeaderBytes + payload.size();
          if (at < before.size() && before.compare(at, size, bytes, at, size) == 0) all += payload;
        }
        disk.set_contents(name, bytes, i);
      }
    }
    const size_t lost = std::erase_if(texts, [&](const std::string& text) {
      return all.find(FakeTuple::encode({Value(text)})) == std::string::npos;
    });
    Rig rig(disk, disks_on(disk, directories));
    ASSERT_TRUE(rig.drain() == texts) << "seed " << seed;
    ASSERT_EQ(rig.metric("lost_tuples"), lost) << "seed " << seed;
  }
}

}  // namespace
}  // namespace millrace::testing
