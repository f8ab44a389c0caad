// With the reactor, the only way by which the log reaches a disk. Tests simulate both.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/api/error.h"
#include "engine/channel/format.h"

namespace millrace::channel {

/// One channel's locked directory. Its calls block, and throw FatalError. Buffers, sizes and
/// offsets are whole blocks.
class Directory {
 public:
  struct Entry {
    std::string name;
    uint64_t bytes = 0;
  };

  /// An open file, whose descriptor the reactor understands.
  class File {
   public:
    File() = default;
    File(Directory& directory, int fd) : directory_(&directory), fd_(fd) {}
    File(File&& other) noexcept : directory_(other.directory_), fd_(std::exchange(other.fd_, -1)) {}
    File& operator=(File&& other) noexcept {
      std::swap(directory_, other.directory_);
      std::swap(fd_, other.fd_);
      return *this;
    }
    ~File() {
      if (is_open()) directory_->close(fd_);
    }

    int fd() const { return fd_; }
    bool is_open() const { return fd_ >= 0; }

   private:
    Directory* directory_ = nullptr;
    int fd_ = -1;
  };

  static constexpr unsigned kFileMode = 0666;

  Directory(std::string path, Location where) : path_(std::move(path)), where_(std::move(where)) {}
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;
  virtual ~Directory() = default;

  virtual int fd() const = 0;
  /// What to open segments with, beside the access mode.
  virtual int open_flags() const = 0;
  /// Makes `open`, in any process, wait until this file is closed and its writes have ended.
  virtual void guard(const File& file) = 0;

  virtual std::vector<Entry> list() = 0;
  /// Creates the file if it is missing.
  virtual File open(const char* name) = 0;
  /// Short only at the end of the file.
  virtual size_t read(const File& file, MutableBytes into, uint64_t offset) = 0;
  virtual void write(const File& file, Bytes from, uint64_t offset) = 0;
  virtual void truncate(const File& file, uint64_t bytes) = 0;
  virtual void sync(const File& file) = 0;
  virtual void remove(const char* name) = 0;
  virtual void sync_entries() = 0;

  std::string path_of(std::string_view name = {}) const;
  const Location& where() const { return where_; }

  /// Each of these is final: the channel commits and acknowledges nothing afterwards.
  [[noreturn]] void fail(std::string problem, std::string remedy);
  [[noreturn]] void fail_io(std::string_view verb, std::string_view name, int error);
  [[noreturn]] void fail_damaged(SegmentId segment, uint64_t offset, std::string_view what);
  bool has_failed() const { return failure_.has_value(); }
  void throw_if_failed() const;

 protected:
  virtual void close(int fd) noexcept = 0;

 private:
  std::string path_;
  Location where_;
  std::optional<FatalError> failure_;
};

inline constexpr std::string_view kRestoreOrDiscard =
    "restore the directory from a copy, or run with --fresh to discard what the channel holds";

/// Creates and locks the subdirectory of `parent` that belongs to `channel`.
std::unique_ptr<Directory> open_directory(const std::string& parent, std::string_view channel,
                                          const Location& where);

}  // namespace millrace::channel
