#pragma once

#include <string>
#include <vector>

#include "engine/base/files.h"
#include "engine/components/flume/base/declare.h"
#include "engine/components/flume/text/java_regex.h"

namespace millrace::flume {

/// A file as it was seen, by which a change is noticed.
struct Spooled {
  static Spooled of(std::string path, const struct stat& status);
  /// Whether its name still leads to the same.
  bool is_unchanged() const;
  /// Whether its name still leads to the same inode, whatever that now holds.
  bool is_in_place() const;
  /// Only its owner and root can tell.
  bool has_writer() const;
  bool operator==(const Spooled&) const = default;

  std::string path;
  uint64_t inode = 0;
  uint64_t size = 0;
  Duration modified{};
};

/// Which files of a spool are to be read, and how each is marked as done. Calls throw
/// std::system_error.
class SpoolFolder {
 public:
  static OptionSpecs options();
  /// Throws OptionError.
  explicit SpoolFolder(const Options& options);

  const std::string& tracker_directory() const { return trackers_; }
  /// Flume's tracker names a file from the directory as it is configured, not by its whole path.
  std::string tracked_name(const std::string& path) const;
  /// The first to read comes last.
  std::vector<Spooled> list(std::vector<std::string>& problems);
  void complete(const Spooled& file) const;

 private:
  void gather(const std::string& directory, int depth, std::vector<Spooled>& files,
              std::vector<std::string>& problems);
  std::optional<Spooled> find_unread(const std::string& path) const;
  std::string marker_of(const std::string& path) const;

  std::string configured_root_;
  std::string root_;
  std::string trackers_;
  std::string suffix_;
  std::string when_done_;
  std::string order_;
  bool is_recursive_;
  std::unique_ptr<Regex> included_;
  std::unique_ptr<Regex> ignored_;
};

}  // namespace millrace::flume
