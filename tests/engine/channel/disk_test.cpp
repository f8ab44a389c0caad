// The file channel on real file systems.
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>

#include <fstream>
#include <thread>

#include "net/reactor.h"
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
    setup.options = options;
    return open_built_in("file", setup, data);
  }

  /// Runs `body` on a thread that alone sees a new file system at `data`. False if that is denied.
  bool with_mount(const char* type, const char* settings, const std::function<void()>& body) {
    fs::create_directories(data);
    bool mounted = false;
    std::thread([&] {
      mounted = unshare(CLONE_NEWNS) == 0 &&
                mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                mount(type, data.c_str(), type, 0, settings) == 0;
      if (!mounted) return;
      EXPECT_NO_THROW(body());
      umount2(data.c_str(), MNT_DETACH);
    }).join();
    return mounted;
  }

  Options options{{"job.yaml", 7}};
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
  for (const auto& file : fs::directory_iterator(data / "journal")) {
    if (file.path().extension() == ".seg") bytes += file.file_size();
  }
  EXPECT_EQ(bytes, channel::kBlockBytes);
}

TEST_F(RealDisk, ASegmentThatIsOutOfReachIsNotTakenForLost) {
  const Texts texts = numbered(10, 100);
  Rig(open()).put_all(texts);
  fs::path segment;
  for (const auto& file : fs::directory_iterator(data / "journal")) {
    if (file.path().extension() == ".seg" && (segment.empty() || file.path() < segment))
      segment = file.path();
  }
  const fs::path moved = directory.path / "moved";
  fs::rename(segment, moved);
  for (const fs::path& target : {directory.path / "not mounted", segment}) {
    fs::create_symlink(target, segment);
    const std::string error = fatal_error_of([&] { open(); });
    EXPECT_THAT(error, HasSubstr("cannot follow the link '" + segment.string()));
    EXPECT_THAT(error, HasSubstr("mount the disk"));
    fs::remove(segment);
  }
  fs::create_symlink(moved, segment);
  EXPECT_EQ(Rig(open()).drain(), texts);
}

TEST_F(RealDisk, ABrokenLinkThatIsNotItsOwnStopsNothing) {
  const Texts texts = numbered(10, 100);
  Rig(open()).put_all(texts);
  fs::create_symlink(directory.path / "gone", data / "journal" / "latest");
  fs::create_symlink("loop", data / "journal" / "loop");
  EXPECT_EQ(Rig(open()).drain(), texts);
}

// The simulated disk takes this for granted.
TEST_F(RealDisk, EveryWriteIsSynced) {
  const auto own = channel::open_directory(data, "journal", {});
  EXPECT_EQ(own->open_flags() & O_DSYNC, O_DSYNC);
  EXPECT_EQ(fcntl(own->open("file", channel::Access::write).fd(), F_GETFL) & O_DSYNC, O_DSYNC);
}

TEST_F(RealDisk, WorksWithoutIoUring) {
  net::Doorbell doorbell;
  const std::unique_ptr<net::Reactor> io = net::make_plain_reactor(doorbell);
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

TEST_F(RealDisk, EveryDirectoryIsLockedOnceWhateverItsRoles) {
  const fs::path other = directory.path / "other";
  options.set("dirs", Texts{directory.path / "second"});
  options.set("checkpoint_dir", (data / ".").string());
  options.set("backup_checkpoint_dir", other.string());
  const auto first = open();
  for (const fs::path& parent : {data, directory.path / "second", other}) {
    EXPECT_TRUE(channel::is_locked(parent / "journal")) << parent;
  }
}

TEST_F(RealDisk, AFullDiskPushesBackAndHealsByItself) {
  const QuietLog quiet;
  options.set("min_free_space", int64_t{0});
  const bool ran = with_mount("tmpfs", "size=4m", [&] {
    const Texts texts = numbered(12000, 1000);
    Rig rig(open());
    Texts taken;
    size_t stalls = 0;
    rig.wait([&] {
      for (int i = 0; i < 50 && !rig.context.paused && rig.puts < texts.size(); ++i) {
        rig.put(texts[rig.puts]);
      }
      rig.flush();
      rig.context.advance(std::chrono::milliseconds(20));
      const bool is_full = rig.context.paused && fs::space(data).available < kMiB / 2;
      if (is_full || rig.puts == texts.size()) {
        stalls += is_full ? 1 : 0;
        std::ranges::move(rig.consume(rig.out.acked.size() - taken.size()),
                          std::back_inserter(taken));
      }
      return taken.size() == texts.size();
    });
    EXPECT_GE(stalls, 2);
    EXPECT_TRUE(taken == texts);
    rig.close(true);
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
