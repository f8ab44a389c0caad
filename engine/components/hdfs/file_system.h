#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "alloc/clock.h"

namespace millrace::hdfs {

/// The call has surely changed nothing.
class NoEffect : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// No file can ever have this name, or be read by it.
class BadPath : public NoEffect {
 public:
  using NoEffect::NoEffect;
};

/// Paths are absolute. A call blocks until its effect is safe, or throws std::runtime_error, and
/// may then have had all or part of it. Several threads may call at once, for different files.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Makes an empty file, and its directories. False if it exists.
  virtual bool create(const std::string& path) = 0;
  /// To a file of `length` bytes.
  virtual void append(const std::string& path, uint64_t length, std::string_view bytes) = 0;
  /// Nothing if it does not exist. Throws while an append that failed may still change it.
  virtual std::optional<uint64_t> settled_length(const std::string& path) = 0;
  virtual void truncate(const std::string& path, uint64_t length) = 0;
  /// Makes the directory of `to`. False if `to` exists. True also if `from` does not, as after a
  /// rename whose answer was lost.
  virtual bool rename(const std::string& from, const std::string& to) = 0;
  virtual void remove(const std::string& path) = 0;
  /// Nothing if it does not exist.
  virtual std::optional<std::string> read(const std::string& path) = 0;
  /// How late a request may still be carried out, after its sender has died or given up.
  virtual Duration request_lag() const { return {}; }
  /// `path`, with what this file system forbids in names percent-encoded.
  virtual std::string allowed(std::string path) const { return path; }
  /// Makes a call that waits for a server fail, and later ones too.
  virtual void interrupt() {}
};

inline constexpr size_t kMaxReadBytes = 4 << 20;

std::unique_ptr<FileSystem> make_local_file_system();

}  // namespace millrace::hdfs
