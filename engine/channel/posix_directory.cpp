#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <filesystem>
#include <thread>

#include "alloc/clock.h"
#include "alloc/log.h"
#include "engine/channel/directory.h"
#include "engine/channel/store.h"
#include "net/directory_sync.h"
#include "net/file_descriptor.h"

namespace millrace::channel {
namespace {

namespace fs = std::filesystem;
using net::FileDescriptor;

constexpr const char* kLockName = "lock";
constexpr auto kLockPatience = std::chrono::seconds(2);
constexpr auto kLockRetry = std::chrono::milliseconds(5);

int or_errno(int result) { return result < 0 ? -errno : result; }

class PosixDirectory final : public Directory {
 public:
  PosixDirectory(const std::string& path, Access access, const Location& where)
      : Directory(path, where) {
    std::error_code error;
    if (access == Access::write) fs::create_directories(path, error);
    if (error) fail_io("create", {}, error.value());
    directory_ = FileDescriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    check(directory_.get(), "open", nullptr);
    if (access == Access::read) return;
    // The lock file is made last, so it shows that an earlier run got through this.
    if (faccessat(fd(), kLockName, F_OK, 0) != 0) sync_ancestors();
    lock_ = FileDescriptor(openat(fd(), kLockName, O_RDWR | O_CREAT | O_CLOEXEC, kFileMode));
    check(lock_.get(), "create", kLockName);
    lock(lock_.get(), kLockName);
    probe_direct_io();
  }

  int fd() const override { return directory_.get(); }
  int open_flags() const override { return O_CLOEXEC | O_DSYNC | (direct_ ? O_DIRECT : 0); }

  // A killed process's io_uring writes can outlive its lock on the directory, but each holds its
  // own file open, and so holds this lock.
  void guard(const File& file) override {
    if (flock(file.fd(), LOCK_EX | LOCK_NB) != 0) fail_io("lock a segment in", {}, errno);
  }

  std::string resolved_path() const override {
    std::error_code ignored;
    return fs::canonical(path_of(), ignored);
  }

  uint64_t free_bytes() override {
    struct statvfs status{};
    check(fstatvfs(fd(), &status), "find the free space of", nullptr);
    // A file system with no size, such as ramfs, has no limit either.
    return status.f_blocks == 0 ? UINT64_MAX : status.f_bavail * status.f_frsize;
  }

  std::vector<Entry> list() override {
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator it(path_of(), error), end; !error && it != end;
         it.increment(error)) {
      const std::string name = it->path().filename();
      if (const std::optional<uint64_t> bytes = size_of(name)) entries.push_back({name, *bytes});
    }
    if (error) fail_io("list", {}, error.value());
    return entries;
  }

 private:
  /// Nothing if it is no file, or has just been removed. A part of the log that is behind a link to
  /// a disk that is not mounted must not pass for gone: recovery would cut the log there.
  std::optional<uint64_t> size_of(const std::string& name) {
    struct stat status{};
    if (fstatat(fd(), name.c_str(), &status, 0) == 0) {
      return S_ISREG(status.st_mode) ? std::optional<uint64_t>(status.st_size) : std::nullopt;
    }
    const int error = errno;
    const bool is_link =
        fstatat(fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
    if (!is_link && error != ENOENT) fail_io("examine", name, error);
    if (is_link && is_part_of_a_log(name)) {
      fail(fmt::format("cannot follow the link '{}': {}", path_of(name),
                       std::generic_category().message(error)),
           "mount the disk that it leads to, or mend the link");
    }
    return std::nullopt;
  }

  int try_open(const char* name, Access access) override {
    if (access == Access::read) return or_errno(openat(fd(), name, O_RDONLY | open_flags()));
    const FileDescriptor file(openat(fd(), name, O_RDWR | O_CREAT | open_flags(), kFileMode));
    if (file.get() < 0) return -errno;
    lock(file.get(), name);
    if (!direct_) {
      // After a failed sync, the page cache can hold bytes that the disk does not.
      check(fsync(file.get()), "sync", name);
      posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
    return or_errno(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));  // It shares the lock.
  }

  int64_t try_read(int fd, MutableBytes into, uint64_t offset) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t result = TEMP_FAILURE_RETRY(
          pread(fd, &into[done], into.size() - done, static_cast<off_t>(offset + done)));
      if (result < 0) return -errno;
      done += static_cast<size_t>(result);
      if (result == 0 || (direct_ && done % kBlockBytes != 0)) break;
    }
    return static_cast<int64_t>(done);
  }

  int try_write(int fd, Bytes from, uint64_t offset, const Site& /*site*/) override {
    for (size_t done = 0; done < from.size();) {
      const ssize_t result = TEMP_FAILURE_RETRY(
          pwrite(fd, &from[done], from.size() - done, static_cast<off_t>(offset + done)));
      if (result <= 0) return result < 0 ? -errno : -EIO;
      done += static_cast<size_t>(result);
    }
    return 0;
  }

  int try_truncate(int fd, uint64_t bytes) override {
    return or_errno(ftruncate(fd, static_cast<off_t>(bytes)));
  }
  int try_sync(int fd, const Site& /*site*/) override { return or_errno(fsync(fd)); }
  int try_remove(const char* name) override { return or_errno(unlinkat(fd(), name, 0)); }
  void close(int fd) noexcept override { ::close(fd); }

  void check(int result, std::string_view verb, const char* name) {
    if (result < 0) fail_io(verb, name == nullptr ? "" : name, errno);
  }

  void lock(int file, const char* name) {
    const Instant deadline = Clock::now() + kLockPatience;
    while (flock(file, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) fail_io("lock", name, errno);
      if (Clock::now() >= deadline) {
        fail(fmt::format("'{}' is in use by another run", path_of()),
             "stop that run, or give this channel another 'dir'");
      }
      std::this_thread::sleep_for(kLockRetry);
    }
  }

  void sync_ancestors() {
    if (const int error = net::sync_path_to(path_of())) fail_io("sync the path to", {}, error);
  }

  void probe_direct_io() {
    direct_ = fcntl(lock_.get(), F_SETFL, O_DIRECT) == 0;
    if (direct_) return;
    logging::warn_once(
        "O_DIRECT", fmt::format("'{}' does not allow direct I/O, so the file channel syncs through "
                                "the page cache, which is slower; set 'dir' to a directory on ext4 "
                                "or XFS, in a container by mounting a volume",
                                path_of()));
  }

  FileDescriptor directory_;
  FileDescriptor lock_;
  bool direct_ = false;
};

}  // namespace

std::string directory_name(std::string_view channel) {
  std::string result;
  for (const char c : channel) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       c == '_' || c == '-' || (c == '.' && !result.empty());
    result += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

std::unique_ptr<Directory> open_directory(const std::string& parent, std::string_view channel,
                                          const Location& where) {
  return open_own_directory(fs::path(parent) / directory_name(channel), Access::write, where);
}

std::unique_ptr<Directory> open_own_directory(const std::string& path, Access access,
                                              const Location& where) {
  if (access == Access::read && ::access(path.c_str(), F_OK) != 0 && errno == ENOENT)
    return nullptr;
  return std::make_unique<PosixDirectory>(path, access, where);
}

bool is_locked(const std::string& path) {
  const FileDescriptor lock(::open((fs::path(path) / kLockName).c_str(), O_RDONLY | O_CLOEXEC));
  return lock.get() >= 0 && flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace millrace::channel
