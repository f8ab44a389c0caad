#include "engine/components/flume/sources/spool_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <climits>
#include <csignal>
#include <filesystem>
#include <random>

#include "alloc/key.h"
#include "engine/components/flume/sources/producer.h"

namespace millrace::flume {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxDepth = 64;

bool is_local(const struct statfs& system) {
  constexpr auto kTypes = std::to_array<uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC});
  return std::ranges::count(kTypes, static_cast<uint32_t>(system.f_type)) > 0;
}

std::string without_doubled_slashes(std::string path) {
  const auto is_doubled = [](char one, char next) { return one == '/' && next == '/'; };
  path.erase(std::ranges::unique(path, is_doubled).begin(), path.end());
  return path;
}

/// A name that would be too long is cut, and gets a hash of the whole so that it stays its own.
std::string with_ending(const std::string& path, const std::string& ending) {
  const size_t start = path.rfind('/') + 1;
  const std::string_view name = std::string_view(path).substr(start);
  if (name.size() + ending.size() <= NAME_MAX) return path + ending;
  const std::string tail = fmt::format("~{:016x}{}", hash_value(name), ending);
  size_t kept = NAME_MAX - std::min<size_t>(tail.size(), NAME_MAX);
  while (kept > 0 && (name[kept] & 0xc0) == 0x80) --kept;  // Not within a character.
  return path.substr(0, start + kept) + tail;
}

}  // namespace

Spooled Spooled::of(std::string path, const struct stat& status) {
  return {std::move(path), status.st_ino, static_cast<uint64_t>(status.st_size),
          modified_at(status)};
}

bool Spooled::is_unchanged() const {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && of(path, status) == *this;
}

bool Spooled::is_in_place() const {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_ino == inode;
}

// A lease is refused while there is one. Should one come meanwhile, the signal is a harmless one.
bool Spooled::has_writer() const {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct statfs system{};
  // NFS refuses a lease for other reasons too.
  if (!file.is_open() || fstatfs(file.get(), &system) != 0 || !is_local(system)) return false;
  return fcntl(file.get(), F_SETSIG, SIGURG) == 0 && fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 &&
         errno == EAGAIN;
}

OptionSpecs SpoolFolder::options() {
  return {
      required(text_option("dir", "Where finished files are put.")),
      choice_option("when_done",
                    "A stored file gets `suffix`, is deleted, or gets a marker in `tracker_dir`.",
                    {"rename", "delete", "mark"}),
      text_option("suffix", "Of files that are done, and of markers.", ".COMPLETED"),
      text_option("tracker_dir", "For the position, in Flume's format. It is relative to `dir`.",
                  ".flumespool"),
      text_option("include", "A Java regular expression for the whole names to read."),
      text_option("ignore", "One for those to leave, as it leaves any that start with a dot."),
      flag_option("recursive", "Looks in subdirectories too."),
      choice_option("order", "By the time of the last change.", {"oldest", "youngest", "random"})};
}

SpoolFolder::SpoolFolder(const Options& options)
    : configured_root_(without_doubled_slashes(options.text("dir") + '/')),
      root_(fs::current_path() / configured_root_),
      trackers_(fs::path(root_) / options.text("tracker_dir") / ""),
      suffix_(options.text("suffix")),
      when_done_(options.text("when_done")),
      order_(options.text("order")),
      is_recursive_(options.boolean("recursive")) {
  if (suffix_.empty() || suffix_.find('/') != std::string::npos) {
    throw OptionError("suffix", "the suffix is empty, or has a slash",
                      "write one such as .COMPLETED");
  }
  if (options.has("include")) included_ = compile_whole(options.text("include"), "include");
  if (options.has("ignore")) ignored_ = compile_whole(options.text("ignore"), "ignore");
}

std::string SpoolFolder::tracked_name(const std::string& path) const {
  return path.starts_with(root_) ? configured_root_ + path.substr(root_.size()) : path;
}

std::vector<Spooled> SpoolFolder::list(std::vector<std::string>& problems) {
  std::vector<Spooled> files;
  gather(root_, 0, files, problems);
  const int64_t direction = order_ == "youngest" ? -1 : 1;
  std::ranges::sort(files, std::greater(), [&](const Spooled& file) {
    return std::pair(direction * file.modified, std::string_view(file.path));
  });
  if (order_ == "random") std::ranges::shuffle(files, std::minstd_rand(std::random_device()()));
  return files;
}

void SpoolFolder::gather(const std::string& directory, int depth, std::vector<Spooled>& files,
                         std::vector<std::string>& problems) {
  std::vector<DirectoryEntry> entries;
  attempt(problems, [&] { entries = list_directory(directory); });
  for (const DirectoryEntry& entry : entries) {
    if (entry.name.starts_with('.') || (entry.name.ends_with(suffix_) && !entry.may_be_directory) ||
        (ignored_ && is_found(*ignored_, entry.name)))
      continue;
    const std::string path = directory + entry.name;
    attempt(problems, [&] {
      if (is_recursive_ && entry.may_be_directory && depth < kMaxDepth && path + '/' != trackers_ &&
          fs::is_directory(fs::symlink_status(path))) {
        gather(path + '/', depth + 1, files, problems);
      } else if (!entry.name.ends_with(suffix_) &&
                 (!included_ || is_found(*included_, entry.name))) {
        if (std::optional<Spooled> file = find_unread(path)) files.push_back(std::move(*file));
      }
    });
  }
}

std::optional<Spooled> SpoolFolder::find_unread(const std::string& path) const {
  const std::optional<struct stat> status = find_file(path);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  // A file that is newer than its marker has taken the name of one that was done.
  const auto marker = when_done_ == "mark" ? find_file(marker_of(path)) : std::nullopt;
  if (marker && modified_at(*marker) >= modified_at(*status)) return std::nullopt;
  return Spooled::of(path, *status);
}

std::string SpoolFolder::marker_of(const std::string& path) const {
  return with_ending(trackers_ + path.substr(root_.size()), suffix_);
}

void SpoolFolder::complete(const Spooled& file) const {
  const std::string& path = file.path;
  if (when_done_ == "delete") {
    if (unlink(path.c_str()) != 0) throw_file_error("delete", path);
  } else if (when_done_ == "mark") {
    const std::string marker = marker_of(path);
    make_directory(fs::path(marker).parent_path());
    const timespec time{std::chrono::floor<std::chrono::seconds>(file.modified).count(),
                        (file.modified % std::chrono::seconds(1)).count()};
    const std::array times{time, time};
    if (futimens(open_file(marker, O_WRONLY | O_CREAT).get(), times.data()) != 0)
      throw_file_error("date", marker);
  } else {
    std::string done = with_ending(path, suffix_);
    for (int copy = 1; access(done.c_str(), F_OK) == 0; ++copy)
      done = with_ending(path, fmt::format(".{}{}", copy, suffix_));
    if (rename(path.c_str(), done.c_str()) != 0) throw_file_error("rename", path);
  }
}

}  // namespace millrace::flume
