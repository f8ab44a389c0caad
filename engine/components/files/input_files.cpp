#include "engine/components/files/input_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "engine/components/files/descriptors.h"
#include "topo/paths.h"

namespace millrace::components {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view head;
  std::string_view what;
  std::string_view filter;  // Empty for a workbook.
};

constexpr std::string_view kUtf16 = "UTF-16 text";

// UTF-32's little-endian mark starts with UTF-16's, so it comes first.
constexpr std::array<Signature, 9> kSignatures{{
    {"\xFF\xFE\0\0"sv, "UTF-32 text", "iconv -f UTF-32 -t UTF-8"},
    {"\0\0\xFE\xFF"sv, "UTF-32 text", "iconv -f UTF-32 -t UTF-8"},
    {"\xFF\xFE", kUtf16, "iconv -f UTF-16 -t UTF-8"},
    {"\xFE\xFF", kUtf16, "iconv -f UTF-16 -t UTF-8"},
    {"\x1F\x8B\x08", "compressed with gzip", "gzip -dc"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd", "zstd -dc"},
    {"\xFD\x37\x7A\x58", "compressed with xz", "xz -dc"},
    {"PK\x03\x04", "a spreadsheet (.xlsx or .ods) or a zip archive", ""},
    {"\xD0\xCF\x11\xE0", "an Excel workbook (.xls)", ""},
}};

/// Files of /proc and /sys claim to be regular, but their sizes mean nothing.
bool is_generated(const std::string& path, const struct stat& status) {
  struct statfs filesystem{};
  return status.st_blocks == 0 && statfs(path.c_str(), &filesystem) == 0 &&
         filesystem.f_blocks == 0;
}

std::string_view remedy_for(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return "set `path` to a file that exists";
    case EACCES:
    case EPERM:
      return "give this user permission to read it";
    case EISDIR:
      return "name a file, or add /* to read the files in it";
    case EBADF:
      return "start millrace with that descriptor open for reading";
    default:
      return "check the file and its device, then run again";
  }
}

}  // namespace

std::string InputFile::describe() const { return describe_path(path, "standard input"); }

InputFiles::InputFiles(const std::string& pattern, Location where, Reading reading)
    : where_(std::move(where)), reading_(reading) {
  if (inherited_descriptor(pattern, STDIN_FILENO)) {
    add(pattern);
    return;
  }
  for (std::string& path : expand_input_path(pattern)) add(std::move(path));
  if (files_.empty()) {
    throw FatalError(where_, "no file matches " + in_quotes(pattern),
                     std::string(remedy_for(ENOENT)));
  }
}

void InputFiles::add(std::string path) {
  InputFile& file = files_.emplace_back(InputFile{.path = std::move(path)});
  const std::optional<int> inherited = inherited_descriptor(file.path, STDIN_FILENO);
  struct stat status{};
  if ((inherited ? fstat(*inherited, &status) : stat(file.path.c_str(), &status)) != 0) {
    throw_unreadable(file, errno);
  }
  if (S_ISDIR(status.st_mode)) throw_unreadable(file, EISDIR);
  if (inherited || !S_ISREG(status.st_mode) || is_generated(file.path, status)) {
    identity_.reset();
    return;
  }

  const FileDescriptor opened(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4> head{};
  const ssize_t bytes = opened.is_open() ? ::read(opened.get(), head.data(), head.size()) : -1;
  if (bytes < 0) throw_unreadable(file, errno);
  check_encoding(file, {head.data(), static_cast<size_t>(bytes)});

  if (bytes == 0 && reading_ == Reading::records) {
    logging::warn_once("empty input", file.describe() + " is empty, so it gives no records");
  }

  file.is_stream = false;
  file.size = static_cast<uint64_t>(status.st_size);
  file.start = std::exchange(total_bytes_, total_bytes_ + file.size);
  file.inode = status.st_ino;
  if (!identity_) return;
  const std::string absolute =
      topo::as_on_any_host(std::filesystem::absolute(file.path).lexically_normal().native());
  *identity_ += fmt::format("{} {}.{:09} {}:{}\n", file.size, status.st_mtim.tv_sec,
                            status.st_mtim.tv_nsec, absolute.size(), absolute);
}

void InputFiles::check_can_replay(const TaskContext& context) const {
  const auto stream = std::ranges::find(files_, true, &InputFile::is_stream);
  if (stream == files_.end() || context.guarantee() != Guarantee::exactly_once) return;
  throw FatalError(
      where_,
      fmt::format("{} cannot be exactly-once: {} is a pipe or a device, and cannot be read again",
                  in_quotes(context.component()), stream->describe()),
      "read a regular file, or give it as standard input (`path: -`) and feed a `file` channel");
}

ByteRange InputFiles::share(uint32_t task, uint32_t tasks) const {
  const auto boundary = [&](uint32_t index) {
    const auto even = static_cast<uint64_t>(static_cast<__uint128_t>(total_bytes_) * index / tasks);
    if (reading_ == Reading::lines) return even;
    const auto next = std::ranges::find_if(files_, [even](const InputFile& file) {
      return !file.is_stream && file.start + file.size / 2 >= even;
    });
    return next == files_.end() ? total_bytes_ : next->start;
  };
  return {boundary(task), boundary(task + 1)};
}

std::vector<Segment> InputFiles::segments(ByteRange bytes, uint32_t task, uint32_t tasks) const {
  std::vector<Segment> found;
  size_t streams = 0;
  for (const InputFile& file : files_) {
    if (file.is_stream) {
      if (streams++ % tasks == task) found.push_back({&file, {}});
      continue;
    }
    const uint64_t begin = std::max(bytes.begin, file.start);
    const uint64_t end = std::min(bytes.end, file.start + file.size);
    if (begin >= end) continue;
    found.push_back(
        {&file, {reading_ == Reading::lines ? begin - file.start : 0, end - file.start}});
  }
  return found;
}

void InputFiles::throw_unreadable(const InputFile& file, int error) const {
  throw FatalError(where_,
                   fmt::format("cannot read {}: {}", file.describe(), describe_errno(error)),
                   std::string(remedy_for(error)));
}

void InputFiles::check_encoding(const InputFile& file, std::string_view head) const {
  for (const Signature& signature : kSignatures) {
    if (!head.starts_with(signature.head)) continue;
    if (reading_ == Reading::records && signature.what == kUtf16) return;
    if (signature.filter.empty()) {
      throw FatalError({file.name(), 1}, fmt::format("this is {}, not text", signature.what),
                       "save the sheet as \"CSV UTF-8\" and read that");
    }
    throw FatalError(where_, fmt::format("{} is {}", file.describe(), signature.what),
                     fmt::format("pipe it through `{}` and set `path` to -", signature.filter));
  }
}

std::optional<std::string> obstacle_to_rereading(const Options& options) {
  const std::string& path = options.text("path");
  if (!inherited_descriptor(path, STDIN_FILENO)) return std::nullopt;
  return fmt::format("{} cannot be read again", describe_path(path, "standard input"));
}

Location location_of(std::string file, uint64_t line) {
  return {std::move(file), std::in_range<int>(line) ? static_cast<int>(line) : 0};
}

uint64_t line_number_at(int fd, uint64_t offset) {
  std::string block(kMiB, '\0');
  uint64_t number = 1;
  for (uint64_t at = 0; at < offset;) {
    const ssize_t bytes =
        pread(fd, block.data(), std::min(block.size(), offset - at), static_cast<off_t>(at));
    if (bytes <= 0) break;
    number += static_cast<uint64_t>(std::count(block.begin(), block.begin() + bytes, '\n'));
    at += static_cast<uint64_t>(bytes);
  }
  return number;
}

}  // namespace millrace::components
