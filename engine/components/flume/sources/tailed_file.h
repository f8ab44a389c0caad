#pragma once

#include <string>

#include "engine/components/flume/base/event.h"
#include "engine/components/flume/sources/mark.h"

namespace millrace::flume {

/// A file that is followed by its inode, whatever its name. Calls throw std::system_error.
struct TailedFile {
  using Id = std::pair<uint64_t, uint64_t>;  // Device and inode.

  struct Style {
    Headers headers;  // Of its group.
    std::string file_header;
    std::string offset_header;
  };

  /// Notes what a scan has found.
  void observe(const struct stat& status, Instant now);
  /// False if its name now leads elsewhere.
  bool open();
  /// Whether the bytes before `read` are still those that were read.
  bool is_same_content();
  /// Appends the whole lines of one piece, at most `max_lines`, and moves `read` on. Returns how
  /// many.
  size_t read_lines(const Style& style, size_t max_lines, bool takes_rest, std::string& buffer,
                    EventBatch& to);

  Id id;
  std::string path;
  size_t group = 0;
  bool is_matched = true;  // By its name. If not, it has been rotated away.
  FileDescriptor descriptor{};
  Mark read{};
  Mark stored{};
  uint64_t size = 0;
  Duration modified{};
  Instant changed_at{};
  uint64_t last_scan = 0;
  bool has_news = true;
};

}  // namespace millrace::flume
