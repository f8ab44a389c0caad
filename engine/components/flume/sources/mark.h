#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/base/files.h"

namespace millrace::flume {

/// A place in a file, with a hash of the bytes before it, by which the same content is known again
/// under another name, and other content under the same name or inode.
struct Mark {
  static constexpr size_t kHashedBytes = 512;

  /// `before` is the file up to `offset`, or at least the last kHashedBytes of that.
  static Mark after(std::string_view before, uint64_t offset);
  static Mark in(const FileDescriptor& file, const std::string& path, uint64_t offset);
  bool operator==(const Mark&) const = default;

  uint64_t offset = 0;
  std::optional<uint64_t> hash{};  // Unknown for a position that Flume stored.
};

}  // namespace millrace::flume
