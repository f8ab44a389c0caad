#include "engine/components/flume/sources/tailed_file.h"

#include <fcntl.h>
#include <fmt/format.h>

namespace millrace::flume {
namespace {

constexpr size_t kPieceBytes = 128 * kKiB;

}  // namespace

void TailedFile::observe(const struct stat& status, Instant now) {
  const auto new_size = static_cast<uint64_t>(status.st_size);
  if (new_size == size && modified_at(status) == modified) return;
  size = new_size;
  modified = modified_at(status);
  changed_at = now;
  has_news = true;
}

bool TailedFile::open() {
  if (descriptor.is_open()) return true;
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return false;
  FileDescriptor opened = open_file(path, O_RDONLY);
  const struct stat status = stat_of(opened, path);
  if (Id{status.st_dev, status.st_ino} == id) descriptor = std::move(opened);
  return descriptor.is_open();
}

bool TailedFile::is_same_content() {
  const Mark found = Mark::in(descriptor, path, read.offset);
  if (!read.hash && found.offset == read.offset) {
    if (stored == read) stored = found;
    read = found;
  }
  return found == read;
}

size_t TailedFile::read_lines(const Style& style, size_t max_lines, bool takes_rest,
                              std::string& buffer, EventBatch& to) {
  const size_t hashed = std::min<uint64_t>(read.offset, Mark::kHashedBytes);
  const uint64_t left = size - std::min(size, read.offset);
  std::string_view rest;
  bool is_endless = false;
  for (size_t wanted = kPieceBytes;; wanted = std::min(4 * wanted, kMaxBodyBytes)) {
    read_at(descriptor, path, read.offset - hashed, hashed + std::min<uint64_t>(wanted, left),
            buffer);
    // It may have been cut and filled again since it was checked.
    if (buffer.size() < hashed || Mark::after({buffer.data(), hashed}, read.offset) != read)
      return 0;
    rest = std::string_view(buffer).substr(hashed);
    is_endless = rest.size() == kMaxBodyBytes;
    if (rest.find('\n') != std::string_view::npos || rest.size() < wanted || is_endless) break;
  }
  Headers headers;
  headers.assign(style.headers.value());
  if (!style.file_header.empty()) headers.set(style.file_header, path);
  uint64_t offset = read.offset;
  size_t lines = 0;
  for (; lines < max_lines && !rest.empty(); ++lines) {
    const size_t end = rest.find('\n');
    const bool has_end = end != std::string_view::npos;
    if (!has_end && (lines > 0 || !(takes_rest || is_endless))) break;
    std::string_view line = rest.substr(0, end);
    const size_t used = line.size() + (has_end ? 1 : 0);
    if (has_end && line.ends_with('\r')) line.remove_suffix(1);
    const fmt::format_int digits(offset);
    if (!style.offset_header.empty())
      headers.set(style.offset_header, std::string_view(digits.data(), digits.size()));
    to.add(headers, line);
    rest.remove_prefix(used);
    offset += used;
  }
  read = Mark::after({buffer.data(), buffer.size() - rest.size()}, offset);
  return lines;
}

}  // namespace millrace::flume
