#include "engine/channel/directory.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace millrace::channel {
namespace {

std::string remedy_for(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      return "free some space and run again, which loses nothing that was acknowledged";
    case EACCES:
    case EPERM:
    case EROFS:
    case ENOTDIR:
    case ENOENT:
    case ENAMETOOLONG:
      return "set 'dir' to a directory that this user can write to";
    case EFBIG:
      return "lower 'segment_size', or raise the limit on file size (ulimit -f)";
    case EMFILE:
    case ENFILE:
      return "raise the limit on open files (ulimit -n)";
    default:
      return "check the disk, then run again to recover what was acknowledged";
  }
}

}  // namespace

std::string Directory::path_of(std::string_view name) const {
  return name.empty() ? path_ : fmt::format("{}/{}", path_, name);
}

void Directory::fail(std::string problem, std::string remedy) {
  if (!failure_) failure_.emplace(where_, std::move(problem), std::move(remedy));
  throw FatalError(*failure_);
}

void Directory::fail_io(std::string_view verb, std::string_view name, int error) {
  fail(fmt::format("cannot {} '{}': {}", verb, path_of(name),
                   std::generic_category().message(error)),
       remedy_for(error));
}

void Directory::fail_damaged(SegmentId segment, uint64_t offset, std::string_view what) {
  fail(fmt::format("'{}' is damaged at offset {}: {}", path_of(SegmentName(segment).c_str()),
                   offset, what),
       std::string(kRestoreOrDiscard));
}

void Directory::throw_if_failed() const {
  if (failure_) throw FatalError(*failure_);
}

}  // namespace millrace::channel
