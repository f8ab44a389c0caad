#include "engine/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <climits>
#include <filesystem>
#include <system_error>

#include "net/directory_sync.h"
#include "topo/diagnostics.h"

namespace millrace {

namespace fs = std::filesystem;

void throw_file_error(std::string_view verb, const std::string& path) {
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", verb, topo::in_quotes(path)));
}

FileDescriptor open_file(const std::string& path, int flags) {
  // Without O_NONBLOCK, a pipe that has taken a file's name would never open.
  FileDescriptor file(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
  if (!file.is_open()) throw_file_error((flags & O_CREAT) != 0 ? "create" : "open", path);
  return file;
}

struct stat stat_of(const FileDescriptor& file, const std::string& path) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw_file_error("examine", path);
  return status;
}

std::optional<struct stat> find_file(const std::string& path) {
  if (struct stat status{}; stat(path.c_str(), &status) == 0) return status;
  const bool has_impossible_name = errno == ENAMETOOLONG && path.size() < PATH_MAX;
  if (errno != ENOENT && errno != ENOTDIR && !has_impossible_name)
    throw_file_error("examine", path);
  return std::nullopt;
}

Duration modified_at(const struct stat& status) {
  return std::chrono::seconds(status.st_mtim.tv_sec) + Duration(status.st_mtim.tv_nsec);
}

void read_at(const FileDescriptor& file, const std::string& path, uint64_t offset, size_t bytes,
             std::string& into) {
  into.resize(bytes);
  size_t size = 0;
  while (size < bytes) {
    const ssize_t got =
        pread(file.get(), &into[size], bytes - size, static_cast<off_t>(offset + size));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_file_error("read", path);
    if (got > 0) size += static_cast<size_t>(got);
  }
  into.resize(size);
}

std::optional<std::string> read_whole_file(const std::string& path, size_t max_bytes) {
  if (access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  const FileDescriptor file = open_file(path, O_RDONLY);
  const auto size = static_cast<size_t>(stat_of(file, path).st_size);
  errno = EFBIG;
  if (size > max_bytes) throw_file_error("read", path);
  std::string contents;
  read_at(file, path, 0, size, contents);
  return contents;
}

void write_at(const FileDescriptor& file, const std::string& path, uint64_t offset,
              std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) throw_file_error("write", path);
    bytes.remove_prefix(static_cast<size_t>(put));
    offset += static_cast<uint64_t>(put);
  }
}

void sync_directory(const std::string& path) {
  const FileDescriptor directory = open_file(path.empty() ? "." : path, O_RDONLY | O_DIRECTORY);
  if (fsync(directory.get()) != 0 && errno != EINVAL) throw_file_error("sync", path);
}

void make_directory(const std::string& path) {
  std::error_code error;
  if (path.empty() || fs::is_directory(path, error)) return;
  fs::create_directories(path, error);
  errno = error ? error.value() : net::sync_path_to(path);
  if (errno != 0) throw_file_error("create", path);
}

void replace_file(const std::string& path, std::string_view contents) {
  const fs::path parent = fs::path(path).parent_path();
  const std::string draft = parent / fmt::format(".{}.new", fs::path(path).filename().string());
  make_directory(parent);
  try {
    const FileDescriptor file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    write_at(file, draft, 0, contents);
    if (fdatasync(file.get()) != 0) throw_file_error("sync", draft);
    if (rename(draft.c_str(), path.c_str()) != 0) throw_file_error("replace", path);
  } catch (const std::system_error&) {
    unlink(draft.c_str());
    throw;
  }
  sync_directory(parent);
}

std::vector<DirectoryEntry> list_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) throw_file_error("list", path);
  std::vector<DirectoryEntry> entries;
  while (true) {
    errno = 0;
    const dirent* const entry = readdir(directory.get());
    if (entry == nullptr && errno != 0) throw_file_error("list", path);
    if (entry == nullptr) return entries;
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    entries.push_back({std::string(name), entry->d_ino, entry->d_type != DT_REG});
  }
}

}  // namespace millrace
