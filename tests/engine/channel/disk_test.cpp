// The file channel on real file systems.
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>

#include <fstream>
#include <thread>

#include "tests/engine/channel/rig.h"

namespace millrace::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class RealDisk : public ::testing::Test {
 protected:
  std::unique_ptr<channel::Channel> open(std::string name = "journal") {
    channel::Setup setup = setup_for();
    setup.name = std::move(name);
    return open_built_in("file", setup, data);
  }

  /// Runs `body` on a thread that alone sees a new file system at `data`. False if that is denied.
  bool with_mount(const char* type, const char* options, const std::function<void()>& body) {
    fs::create_directories(data);
    bool mounted = false;
    std::thread([&] {
      mounted = unshare(CLONE_NEWNS) == 0 &&
                mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                mount(type, data.c_str(), type, 0, options) == 0;
      if (!mounted) return;
      EXPECT_NO_THROW(body());
      umount2(data.c_str(), MNT_DETACH);
    }).join();
    return mounted;
  }

  TemporaryDirectory directory;
  fs::path data = directory.path / "not" / "there";
};

TEST_F(RealDisk, ARestartGoesOnWhereTheReaderStopped) {
  Texts texts = numbered(3000, 1000);
  texts[1500] = std::string(kMaxTupleBytes, 'x');
  {
    Rig rig(open());
    rig.put_all(texts, 500);
    rig.consume(1000);
    rig.close(false);
  }
  Rig rig(open());
  EXPECT_TRUE(rig.drain() == Texts(texts.begin() + 1000, texts.end()));
  rig.close(true);
  uintmax_t bytes = 0;
  for (const auto& file : fs::directory_iterator(data / "journal")) bytes += file.file_size();
  EXPECT_EQ(bytes, channel::kBlockBytes);
}

TEST_F(RealDisk, WorksWithoutIoUring) {
  net::Doorbell doorbell;
  const std::unique_ptr<Io> io = net::make_plain_reactor(doorbell);
  const Texts texts = numbered(3000, 1000);
  Rig(*io, open()).put_all(texts, 500);
  EXPECT_TRUE(Rig(open()).drain() == texts);
}

TEST_F(RealDisk, ChannelsThatShareADirectoryKeepApart) {
  const Texts names = {"a", "..", "../a", "%2E."};
  std::vector<std::unique_ptr<Rig>> rigs;
  for (const std::string& name : names) {
    rigs.push_back(std::make_unique<Rig>(open(name)));
    rigs.back()->put_all({name});
  }
  rigs.clear();
  for (const std::string& name : names) EXPECT_THAT(Rig(open(name)).drain(), ElementsAre(name));
  EXPECT_EQ(std::distance(fs::directory_iterator(data), {}), names.size());
}

TEST_F(RealDisk, ASecondRunIsRefused) {
  const auto first = open();
  EXPECT_THAT(fatal_error_of([&] { open(); }),
              AllOf(HasSubstr("job.yaml:7: "), HasSubstr("journal' is in use by another run")));
}

TEST_F(RealDisk, RecoveryWaitsForASegmentThatIsStillBeingWritten) {
  Rig(open()).put_all({"a"});
  std::vector<FileDescriptor> held;
  for (const auto& file : fs::directory_iterator(data / "journal")) {
    if (file.path().extension() != ".seg") continue;
    held.emplace_back(::open(file.path().c_str(), O_RDONLY));
    ASSERT_EQ(flock(held.back().get(), LOCK_EX), 0);
  }
  std::atomic<bool> released = false;
  const std::jthread holder([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    released = true;
    held.clear();
  });
  Rig rig(open());
  EXPECT_TRUE(released);
  EXPECT_THAT(rig.drain(), ElementsAre("a"));
}

TEST_F(RealDisk, ADirectoryThatCannotBeMadeIsAnError) {
  std::ofstream(directory.path / "not") << "a file";
  EXPECT_THAT(fatal_error_of([&] { open(); }),
              AllOf(HasSubstr("job.yaml:7: cannot create"), HasSubstr("set 'dir'")));
}

TEST_F(RealDisk, AFullDiskIsFatalAndLosesNothing) {
  const bool ran = with_mount("tmpfs", "size=6m", [&] {
    std::ofstream(data / "ballast") << std::string(2 * kMiB, 'x');
    size_t acked = 0;
    {
      Rig rig(open());
      EXPECT_THAT(fatal_error_of([&] { rig.put_all(numbered(8000, 1000), 50); }),
                  AllOf(HasSubstr("job.yaml:7: cannot write"),
                        HasSubstr(".seg': No space left on device; free some space")));
      acked = rig.out.acked.size();
    }
    fs::remove(data / "ballast");
    Rig rig(open());
    const Texts kept = rig.drain();
    rig.close(true);
    EXPECT_GT(acked, 1000);
    EXPECT_GE(kept.size(), acked);
    EXPECT_TRUE(kept == numbered(kept.size(), 1000));
  });
  if (!ran) GTEST_SKIP() << "mounting a small file system needs root";
}

TEST_F(RealDisk, WithoutDirectIoWritesAreStillSynced) {
  const bool ran = with_mount("ramfs", "", [&] {
    const Texts texts = numbered(3000, 1000);
    Rig(open()).put_all(texts, 500);
    EXPECT_TRUE(Rig(open()).drain() == texts);
    EXPECT_EQ(channel::open_directory(data, "journal", {})->open_flags() & (O_DIRECT | O_DSYNC),
              O_DSYNC);
  });
  if (!ran) GTEST_SKIP() << "mounting a file system without direct I/O needs root";
}

}  // namespace
}  // namespace millrace::testing
