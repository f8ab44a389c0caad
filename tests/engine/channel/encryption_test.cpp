// The file channel with keys.
#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

using channel::kBlockBytes;
using channel::kCommitHeaderBytes;
using channel::kLogRecordHeaderBytes;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Encryption, HidesTuplesNotesAndFieldsAndNeverRepeatsItself) {
  SimulatedDisk disk;
  channel::Setup setup = setup_for();
  setup.fields = {"secret field"};
  std::set<std::string> ciphertexts;
  for (int run = 0; run < 3; ++run) {
    setup.fresh = true;  // So that record numbers repeat.
    Rig rig(disk, disks_on(disk, 1, kSecrets[0]), setup);
    rig.writer->store("secret key", "secret note");
    rig.put_all({"secret tuple", "secret tuple"});
    rig.close(false);
    for (const std::string& name : disk.names()) {
      EXPECT_THAT(disk.contents(name), Not(HasSubstr("secret"))) << name;
    }
    for (const size_t commit : {size_t{0}, kBlockBytes}) {
      ciphertexts.insert(disk.contents(disk.segments()[0])
                             .substr(commit + kCommitHeaderBytes + kLogRecordHeaderBytes, 13));
    }
  }
  EXPECT_EQ(ciphertexts.size(), 6);
}

TEST(Encryption, AMissingOrWrongKeyIsRefusedAndChangesNothing) {
  SimulatedDisk disk;
  Rig(disk, disks_on(disk, 1, kSecrets[0])).put_all({"a", "b"});
  const std::string key = channel::key_name(disks_on(disk, 1, kSecrets[0]).keys.active());
  const QuietLog quiet;
  for (const bool has_checkpoint : {true, false}) {
    if (!has_checkpoint) {
      disk.erase("checkpoint-1");
      disk.erase("checkpoint-2");
    }
    const Texts names = disk.names();
    const uint64_t written = disk.bytes_written();
    for (const std::string_view secret : {std::string_view(), kSecrets[1]}) {
      EXPECT_THAT(fatal_error_of([&] { Rig(disk, disks_on(disk, 1, secret)).drain(); }),
                  AllOf(HasSubstr("job.yaml:7: "), HasSubstr(key), HasSubstr("'old_keys'")));
    }
    EXPECT_EQ(disk.names(), names);
    EXPECT_EQ(disk.bytes_written(), written);
  }
  EXPECT_EQ(Rig(disk, disks_on(disk, 1, kSecrets[0])).drain(), (Texts{"a", "b"}));
}

TEST(Encryption, AnOldKeyIsNeededUntilWhatItSealedIsConsumed) {
  const QuietLog log;
  SimulatedDisk disk;
  Rig(disk).put_all({"plain"});
  Rig(disk, disks_on(disk, 1, kSecrets[0])).put_all({"first"});
  EXPECT_THAT(log.text(), HasSubstr("not encrypted"));
  {
    channel::Disks rotated = disks_on(disk, 1, kSecrets[1]);
    rotated.keys.add_old(kSecrets[0]);
    Rig rig(disk, std::move(rotated));
    rig.put_all({"second", "third"});
    EXPECT_EQ(rig.consume(3), (Texts{"plain", "first", "second"}));
    rig.settle();
    rig.put_all({"fourth"});
    rig.consume(2);
    rig.close(false);
  }
  EXPECT_THAT(disk.names(), Not(Contains(EndsWith(".damaged"))));
  Rig rig(disk, disks_on(disk, 1, kSecrets[1]));
  rig.put_all({"fifth"});
  EXPECT_EQ(rig.drain(), Texts{"fifth"});
}

}  // namespace
}  // namespace millrace::testing
