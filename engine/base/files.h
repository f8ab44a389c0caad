// Blocking file calls, for work off the cores. Each throws std::system_error, naming the path.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alloc/clock.h"
#include "net/file_descriptor.h"

namespace millrace {

using net::FileDescriptor;

[[noreturn]] void throw_file_error(std::string_view verb, const std::string& path);

FileDescriptor open_file(const std::string& path, int flags);
struct stat stat_of(const FileDescriptor& file, const std::string& path);
/// Nothing if it does not exist. Any other failure throws, so that a bad disk is not taken for an
/// empty one.
std::optional<struct stat> find_file(const std::string& path);
Duration modified_at(const struct stat& status);

/// Makes `into` those bytes, or fewer at the end of the file.
void read_at(const FileDescriptor& file, const std::string& path, uint64_t offset, size_t bytes,
             std::string& into);
/// Nothing if it does not exist.
std::optional<std::string> read_whole_file(const std::string& path, size_t max_bytes);
void write_at(const FileDescriptor& file, const std::string& path, uint64_t offset,
              std::string_view bytes);
void sync_directory(const std::string& path);
/// With its parents, durably.
void make_directory(const std::string& path);
/// A crash or a failure leaves the old contents or the new.
void replace_file(const std::string& path, std::string_view contents);

struct DirectoryEntry {
  std::string name;
  uint64_t inode;
  bool may_be_directory;
};
std::vector<DirectoryEntry> list_directory(const std::string& path);

}  // namespace millrace
