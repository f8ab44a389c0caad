#include <fcntl.h>

#include <climits>
#include <cstdio>
#include <system_error>

#include "engine/base/files.h"
#include "engine/components/hdfs/file_system.h"

namespace millrace::hdfs {
namespace {

std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

void sync(const FileDescriptor& file, const std::string& path) {
  if (fdatasync(file.get()) != 0) throw_file_error("sync", path);
}

std::optional<uint64_t> length_of(const std::string& path) {
  if (path.size() >= PATH_MAX) return std::nullopt;  // It cannot have been created.
  const std::optional<struct stat> status = find_file(path);
  return status ? std::optional<uint64_t>(status->st_size) : std::nullopt;
}

class LocalFileSystem final : public FileSystem {
 public:
  bool create(const std::string& path) override try {
    make_directory(directory_of(path));
    const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file.is_open() && errno == EEXIST) return false;
    if (!file.is_open()) throw_file_error("create", path);
    sync_directory(directory_of(path));
    return true;
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::filename_too_long ||
        error.code() == std::errc::not_a_directory || error.code() == std::errc::file_exists)
      throw BadPath(error.what());
    throw;
  }

  void append(const std::string& path, uint64_t length, std::string_view bytes) override {
    const FileDescriptor file = open_file(path, O_WRONLY);
    try {
      write_at(file, path, length, bytes);
      sync(file, path);
    } catch (const std::system_error&) {
      // After a sync that failed, the page cache may show bytes that the disk will never have.
      if (ftruncate(file.get(), static_cast<off_t>(length)) != 0) throw_file_error("shorten", path);
      throw;
    }
  }

  std::optional<uint64_t> settled_length(const std::string& path) override {
    const std::optional<uint64_t> length = length_of(path);
    // A process may have died between a write and its sync.
    if (length > 0U) sync(open_file(path, O_RDONLY), path);
    return length;
  }

  void truncate(const std::string& path, uint64_t length) override {
    const FileDescriptor file = open_file(path, O_WRONLY);
    if (ftruncate(file.get(), static_cast<off_t>(length)) != 0) throw_file_error("shorten", path);
    sync(file, path);
  }

  bool rename(const std::string& from, const std::string& to) override {
    if (directory_of(to) != directory_of(from)) make_directory(directory_of(to));
    int result = renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
    // NFS and most FUSE mounts do not take the flag.
    if (result != 0 && errno == EINVAL) {
      if (length_of(to)) return false;
      result = std::rename(from.c_str(), to.c_str());
    }
    if (result != 0 && errno == EEXIST) return false;
    if (result != 0 && errno != ENOENT) throw_file_error("rename", from);
    if (result == 0) sync_directory(directory_of(to));
    return true;
  }

  void remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) throw_file_error("remove", path);
  }

  std::optional<std::string> read(const std::string& path) override {
    return read_whole_file(path, kMaxReadBytes);
  }
};

}  // namespace

std::unique_ptr<FileSystem> make_local_file_system() { return std::make_unique<LocalFileSystem>(); }

}  // namespace millrace::hdfs
