#include "engine/channel/directory.h"

#include <fmt/core.h>

#include <algorithm>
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
    case ECANCELED:  // io_uring could not start a worker.
      return "allow more threads, with `ulimit -u`";
    default:
      return "check the disk, then run again to recover what was acknowledged";
  }
}

}  // namespace

bool is_out_of_space(int error) { return error == ENOSPC || error == EDQUOT; }

void Directory::check(int64_t result, std::string_view verb, std::string_view name) {
  if (result < 0) fail_io(verb, name, static_cast<int>(-result));
}

Directory::File Directory::open(const std::string& name, Access access) {
  const int result = try_open(name.c_str(), access);
  if (result != -ENOENT || access == Access::write) check(result, "open", name);
  return {*this, result, name};
}

size_t Directory::read(const File& file, MutableBytes into, uint64_t offset) {
  const int64_t result = file.is_open() ? try_read(file.fd(), into, offset) : 0;
  check(result, "read", file.name());
  return static_cast<size_t>(result);
}

void Directory::write(const File& file, Bytes from, uint64_t offset, Site site) {
  check(try_write(file.fd(), from, offset, site), "write", file.name());
}

void Directory::truncate(const File& file, uint64_t bytes) {
  check(try_truncate(file.fd(), bytes), "truncate", file.name());
}

void Directory::sync(const File& file, Site site) {
  check(try_sync(file.fd(), site), "sync", file.name());
}

void Directory::remove(const std::string& name) { check(try_remove(name.c_str()), "remove", name); }

void Directory::sync_entries(Site site) { check(try_sync(fd(), site), "sync", {}); }

std::string Directory::read_file(const std::string& name, size_t at_most, uint64_t offset) {
  const File file = open(name, Access::read);
  if (!file.is_open() || at_most == 0) return {};
  const AlignedBytes buffer(round_up(at_most, kBlockBytes));
  const size_t size = read(file, buffer.bytes(), offset);
  return std::string(as_text(buffer.bytes().first(std::min(size, at_most))));
}

bool Directory::write_file(const std::string& name, Bytes contents) {
  const AlignedBytes buffer(round_up(contents.size(), kBlockBytes));
  std::fill(std::ranges::copy(contents, buffer.bytes().begin()).out, buffer.bytes().end(),
            std::byte{0});
  const File file(*this, try_open(name.c_str(), Access::write));
  const int result =
      file.is_open() ? try_write(file.fd(), buffer.bytes(), 0, Site::current()) : file.fd();
  if (is_out_of_space(-result)) return false;
  check(result, "write", name);
  sync_entries();
  return true;
}

std::string Directory::path_of(std::string_view name) const {
  return name.empty() ? path_ : fmt::format("{}/{}", path_, name);
}

void Directory::fail(std::string problem, std::string remedy) {
  if (!has_failed()) failure_->emplace(where_, std::move(problem), std::move(remedy));
  throw FatalError(**failure_);
}

void Directory::fail_io(std::string_view verb, std::string_view name, int error) {
  fail(fmt::format("cannot {} '{}': {}", verb, path_of(name),
                   std::generic_category().message(error)),
       remedy_for(error));
}

void Directory::throw_if_failed() const {
  if (has_failed()) throw FatalError(**failure_);
}

}  // namespace millrace::channel
