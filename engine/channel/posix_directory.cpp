#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <thread>

#include "alloc/clock.h"
#include "alloc/log.h"
#include "engine/channel/directory.h"
#include "net/file_descriptor.h"

namespace millrace::channel {
namespace {

namespace fs = std::filesystem;
using net::FileDescriptor;

constexpr const char* kLockName = "lock";
constexpr auto kLockPatience = std::chrono::seconds(2);
constexpr auto kLockRetry = std::chrono::milliseconds(5);

/// One path component, different for each name.
std::string escaped(std::string_view name) {
  std::string result;
  for (const char c : name) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       c == '_' || c == '-' || (c == '.' && !result.empty());
    result += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

FileDescriptor open_as_directory(const fs::path& path) {
  return FileDescriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

class PosixDirectory final : public Directory {
 public:
  PosixDirectory(const std::string& path, const Location& where) : Directory(path, where) {
    std::error_code error;
    fs::create_directories(path, error);
    if (error) fail_io("create", {}, error.value());
    directory_ = open_as_directory(path);
    check(directory_.get(), "open", nullptr);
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

  std::vector<Entry> list() override {
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator it(path_of(), error), end; !error && it != end;
         it.increment(error)) {
      struct stat status{};
      if (stat(it->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
      entries.push_back({it->path().filename(), static_cast<uint64_t>(status.st_size)});
    }
    if (error) fail_io("list", {}, error.value());
    return entries;
  }

  File open(const char* name) override {
    File file(*this, openat(fd(), name, O_RDWR | O_CREAT | open_flags(), kFileMode));
    check(file.fd(), "open", name);
    names_[file.fd()] = name;
    lock(file.fd(), name);
    if (!direct_) {
      // After a failed sync, the page cache can hold bytes that the disk does not.
      sync(file);
      posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
    }
    return file;
  }

  size_t read(const File& file, MutableBytes into, uint64_t offset) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t result = TEMP_FAILURE_RETRY(
          pread(file.fd(), &into[done], into.size() - done, static_cast<off_t>(offset + done)));
      check(result, "read", file);
      done += static_cast<size_t>(result);
      if (result == 0 || (direct_ && done % kBlockBytes != 0)) break;
    }
    return done;
  }

  void write(const File& file, Bytes from, uint64_t offset) override {
    for (size_t done = 0; done < from.size();) {
      const ssize_t result = TEMP_FAILURE_RETRY(
          pwrite(file.fd(), &from[done], from.size() - done, static_cast<off_t>(offset + done)));
      check(result, "write", file);
      if (result == 0) fail_io("write", names_[file.fd()], EIO);
      done += static_cast<size_t>(result);
    }
  }

  void truncate(const File& file, uint64_t bytes) override {
    check(ftruncate(file.fd(), static_cast<off_t>(bytes)), "truncate", file);
  }
  void sync(const File& file) override { check(fsync(file.fd()), "sync", file); }
  void remove(const char* name) override { check(unlinkat(fd(), name, 0), "remove", name); }
  void sync_entries() override { check(fsync(fd()), "sync", nullptr); }

 private:
  void close(int fd) noexcept override { ::close(fd); }

  void check(ssize_t result, std::string_view verb, const char* name) {
    if (result < 0) fail_io(verb, name == nullptr ? "" : name, errno);
  }
  void check(ssize_t result, std::string_view verb, const File& file) {
    const int error = errno;
    if (result < 0) fail_io(verb, names_[file.fd()], error);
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

  /// Makes the path to the directory durable. What cannot be opened, or lies on another file
  /// system, was not made by us.
  void sync_ancestors() {
    struct stat own{};
    check(fstat(fd(), &own), "open", nullptr);
    std::error_code ignored;
    for (fs::path path = fs::canonical(path_of(), ignored); path.has_relative_path();) {
      path = path.parent_path();
      const FileDescriptor parent = open_as_directory(path);
      struct stat status{};
      if (fstat(parent.get(), &status) != 0 || status.st_dev != own.st_dev) return;
      check(fsync(parent.get()), "sync the path to", nullptr);
    }
  }

  void probe_direct_io() {
    direct_ = fcntl(lock_.get(), F_SETFL, O_DIRECT) == 0;
    if (direct_) return;
    log::warn_once("O_DIRECT",
                   fmt::format("'{}' does not allow direct I/O, so the file channel syncs through "
                               "the page cache, which is slower; set 'dir' to a directory on ext4 "
                               "or XFS, in a container by mounting a volume",
                               path_of()));
  }

  FileDescriptor directory_;
  FileDescriptor lock_;
  bool direct_ = false;
  std::map<int, std::string> names_;  // By descriptor, for messages.
};

}  // namespace

std::unique_ptr<Directory> open_directory(const std::string& parent, std::string_view channel,
                                          const Location& where) {
  return std::make_unique<PosixDirectory>(fs::path(parent) / escaped(channel), where);
}

}  // namespace millrace::channel
