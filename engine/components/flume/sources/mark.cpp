#include "engine/components/flume/sources/mark.h"

#include <algorithm>

#include "engine/api/basics.h"

namespace millrace::flume {

Mark Mark::after(std::string_view before, uint64_t offset) {
  return {offset, hash_value(before.substr(before.size() - std::min(before.size(), kHashedBytes)))};
}

Mark Mark::in(const FileDescriptor& file, const std::string& path, uint64_t offset) {
  const size_t bytes = std::min<uint64_t>(offset, kHashedBytes);
  std::string before;
  read_at(file, path, offset - bytes, bytes, before);
  return after(before, before.size() == bytes ? offset : 0);
}

}  // namespace millrace::flume
