#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/components/flume/sources/mark.h"

namespace millrace::flume {

struct TailPosition {
  uint64_t inode = 0;
  std::string path;
  Mark mark;

  bool operator==(const TailPosition&) const = default;
};

/// Flume's position file, which has no room for hashes, and beside it FILE.millrace, which has.
class TailPositions {
 public:
  explicit TailPositions(std::string path) : path_(std::move(path)) {}

  /// Throws std::system_error if a file cannot be read. One that makes no sense is a `problem`.
  std::vector<TailPosition> load(std::vector<std::string>& problems);
  /// When the file that `load` found was written.
  std::optional<Duration> written_at() const { return written_at_; }
  /// Whether it is sure that the run before did not follow this group.
  bool is_new(const std::string& group) const {
    return earlier_groups_ && !earlier_groups_->contains(group);
  }
  /// Writes only if they have changed. Throws std::system_error.
  void save(std::vector<TailPosition> positions, const std::vector<std::string>& groups);

 private:
  std::string path_;
  std::optional<Duration> written_at_;
  std::optional<std::set<std::string>> earlier_groups_;
  uint64_t text_hash_ = 0;  // Of Flume's file as it is.
  std::optional<std::vector<TailPosition>> saved_;
};

}  // namespace millrace::flume
