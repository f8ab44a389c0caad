#pragma once

#include <functional>

#include "engine/components/hdfs/file_system.h"
#include "engine/components/hdfs/journal.h"

namespace millrace::hdfs {

/// A file under its in-use name. Each write is in the journal before it begins, so one that is
/// torn can be cut off, by this process or a later one. Calls throw std::runtime_error.
class InUseFile {
 public:
  /// Gives the two paths, and the trailer, of a new file: other paths each time.
  using Namer = std::function<Intent()>;

  InUseFile(FileSystem& files, Journal& journal, Namer namer)
      : files_(files), journal_(journal), namer_(std::move(namer)) {}
  /// One that an earlier run left.
  InUseFile(FileSystem& files, Journal& journal, Intent left)
      : files_(files), journal_(journal), intent_(std::move(left)), is_in_doubt_(true) {}

  const std::string& path() const { return intent_.path; }
  /// Creates it first, if need be. After a failure, only `finish` may follow.
  void append(std::string_view bytes);
  /// How long `finish` had better wait, as a request that creates it may still be under way.
  Duration creation_lag() const {
    return is_in_doubt_ && intent_.from == 0 ? files_.request_lag() : Duration::zero();
  }
  /// Makes it whole, and gives it its final name. It may be tried until it succeeds.
  void finish();

 private:
  void create();
  void write(std::string_view bytes, bool is_trailer);
  /// Returns whether the file is there, and ours.
  bool resolve_doubt();

  FileSystem& files_;
  Journal& journal_;
  Namer namer_;
  Intent intent_;
  bool is_in_doubt_ = false;  // Of how much of the intent was carried out.
};

}  // namespace millrace::hdfs
