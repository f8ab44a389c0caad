#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>
#include <map>
#include <set>

#include "engine/components/flume/sources/producer.h"
#include "engine/components/flume/sources/sources.h"
#include "engine/components/flume/sources/tail_positions.h"
#include "engine/components/flume/sources/tailed_file.h"
#include "engine/components/flume/text/java_regex.h"

namespace millrace::flume {
namespace {

namespace fs = std::filesystem;
using File = std::shared_ptr<TailedFile>;

constexpr size_t kMaxIdleBufferBytes = kMiB;
constexpr Duration kLongestWithoutScan = std::chrono::seconds(1);

struct Group {
  std::string name;
  std::string directory;
  std::unique_ptr<Regex> pattern;
  TailedFile::Style style;
};

std::deque<Group> groups_of(const Options& options) {
  std::deque<Group> groups;
  std::set<std::string> used_headers;
  for (const auto& [name, text] : options.pairs("groups")) {
    const size_t slash = text.rfind('/');
    Group& group = groups.emplace_back();
    group.name = name;
    group.directory = (fs::current_path() / text.substr(0, slash + 1) / "").string();
    group.pattern = compile_whole(text.substr(slash + 1), "groups." + name);
    group.style.file_header = text_or_empty(options, "file_header");
    group.style.offset_header = text_or_empty(options, "offset_header");
    Headers& headers = group.style.headers;
    for (const auto& [key, value] : pairs_or_empty(options, "headers")) {
      if (!key.starts_with(name + '.')) continue;
      headers.add(headers.own(key.substr(name.size() + 1)), headers.own(value));
      used_headers.insert(key);
    }
  }
  for (const auto& [key, value] : pairs_or_empty(options, "headers")) {
    if (used_headers.contains(key)) continue;
    throw OptionError("headers." + key, in_quotes(key) + " names no group", "write GROUP.HEADER");
  }
  if (groups.empty()) throw OptionError("groups", "there is no group of files", "name one");
  return groups;
}

size_t most_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 1, 4096);
}

std::optional<Duration> born_at(const std::string& path) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_BTIME, &status) != 0 ||
      (status.stx_mask & STATX_BTIME) == 0)
    return std::nullopt;
  return std::chrono::seconds(status.stx_btime.tv_sec) + Duration(status.stx_btime.tv_nsec);
}

class Taildir final : public Producer {
 public:
  explicit Taildir(const Options& options)
      : options_(options), groups_(groups_of(options)), positions_(options.text("position_file")) {}

  void fetch(Harvest& harvest) override {
    if (scans_ == 0) load(harvest);
    if (unread_.empty()) {
      scan(harvest);
    } else if (Clock::now() - now_ > kLongestWithoutScan) {
      keep_watch(harvest);
    }
    while (!unread_.empty() && !harvest.is_full()) {
      bool is_done = true;
      attempt(harvest.problems, [&] { is_done = !read_piece(unread_.back(), harvest); });
      if (is_done) leave_file();
    }
    if (buffer_.capacity() > kMaxIdleBufferBytes) std::string().swap(buffer_);
    quiet_polls_ = harvest.items.empty() ? quiet_polls_ + 1 : 0;
    // A poll right after each write would cost a scan for each line.
    if (!harvest.is_full() && !has_cut_turn_) {
      harvest.pause = std::min(
          options_.duration("poll_increment") * std::clamp<int64_t>(quiet_polls_, 1, 10'000),
          options_.duration("max_poll_interval"));
    }
    if (!harvest.items.empty())
      harvest.pause = std::min<Duration>(harvest.pause, std::chrono::milliseconds(10));
  }

  /// Holds new files open, so that their lines outlast a rotation.
  void keep_watch(Harvest& harvest) override {
    unread_.clear();
    lines_in_turn_ = 0;
    scan(harvest);
    for (const File& file : unread_) {
      attempt(harvest.problems, [&] {
        if (open_files_ < max_open_files_ && !file->descriptor.is_open() && file->open())
          ++open_files_;
      });
    }
  }

  void record_progress(Harvest& harvest, bool is_last) override try {
    if (scans_ == 0 || (!is_last && Clock::now() < next_save_)) return;
    next_save_ = Clock::now() + options_.duration("position_interval");
    std::vector<TailPosition> positions;
    positions.reserve(files_.size() + unclaimed_.size());
    for (const auto& [id, file] : files_)
      positions.push_back({id.second, file->path, file->stored});
    for (const auto& [inode, position] : unclaimed_) positions.push_back(position);
    std::vector<std::string> names;
    names.reserve(groups_.size());
    for (const Group& group : groups_) names.push_back(group.name);
    positions_.save(std::move(positions), names);
  } catch (const std::system_error& error) {
    harvest.problems.emplace_back(error.what());
  }

 private:
  void load(Harvest& harvest) try {
    for (TailPosition& position : positions_.load(harvest.problems))
      unclaimed_.emplace(position.inode, std::move(position));
  } catch (const std::runtime_error& error) {
    throw FatalError(options_.where("position_file"), error.what(),
                     "make it readable, or remove it: every file is then read again, unless "
                     "`skip_to_end` is on");
  }

  void scan(Harvest& harvest) {
    ++scans_;
    now_ = Clock::now();
    has_cut_turn_ = false;
    std::set<uint64_t> known;
    for (const auto& [id, file] : files_) known.insert(id.second);
    // Directories and files that may be there, but are out of reach.
    std::set<std::string> unlisted;
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (!attempt(harvest.problems, [&] { scan_group(group, known, unlisted, harvest); }))
        unlisted.insert(groups_[group].directory);
    }
    // Those of a disk that is not mounted yet are kept.
    std::erase_if(unclaimed_, [&](const auto& entry) {
      const std::string& path = entry.second.path;
      return scans_ > 1 && !unlisted.contains(path) &&
             !unlisted.contains(path.substr(0, path.rfind('/') + 1));
    });
    std::erase_if(files_,
                  [&](const auto& entry) { return !review(entry.second, unlisted, harvest); });
    std::ranges::sort(unread_, std::greater(),
                      [](const File& file) { return std::tie(file->modified, file->path); });
  }

  void scan_group(size_t index, const std::set<uint64_t>& known, std::set<std::string>& unlisted,
                  Harvest& harvest) {
    const Group& group = groups_[index];
    for (const DirectoryEntry& entry : list_directory(group.directory)) {
      const bool is_matched = is_found(*group.pattern, entry.name);
      if (!is_matched && !known.contains(entry.inode) && !unclaimed_.contains(entry.inode))
        continue;
      const std::string path = group.directory + entry.name;
      std::optional<struct stat> status;
      if (!attempt(harvest.problems, [&] { status = find_file(path); })) unlisted.insert(path);
      if (!status || !S_ISREG(status->st_mode)) continue;
      const TailedFile::Id id{status->st_dev, status->st_ino};
      const auto found = files_.find(id);
      const File file =
          found != files_.end() ? found->second : adopt(id, path, *status, is_matched, group);
      if (!file || (file->last_scan == scans_ && (file->is_matched || !is_matched))) continue;
      if (is_matched || file->last_scan == 0) file->group = index;
      file->path = path;
      file->is_matched = is_matched;
      file->last_scan = scans_;
      file->observe(*status, now_);
    }
  }

  File adopt(TailedFile::Id id, const std::string& path, const struct stat& status, bool is_matched,
             const Group& group) {
    auto [stored, end] = unclaimed_.equal_range(id.second);
    // Under another name, only its hash or its age tells a rotated file from a new one with an old
    // inode.
    stored = std::find_if(stored, end, [&](const auto& entry) {
      return entry.second.path == path ||
             (entry.second.mark.hash && entry.second.mark.offset > 0) ||
             !is_newer_than_positions(path);
    });
    if (stored == end && !is_matched) return nullptr;
    const File file = files_[id] =
        std::make_shared<TailedFile>(TailedFile{.id = id, .path = path, .changed_at = now_});
    if (stored != end) {
      file->read = unclaimed_.extract(stored).mapped().mark;
    } else if (may_skip(path, group)) {
      file->read.offset = static_cast<uint64_t>(status.st_size);
    }
    file->stored = file->read;
    return file;
  }

  /// If so, it came while the source was stopped.
  bool is_newer_than_positions(const std::string& path) const {
    return positions_.written_at() &&
           born_at(path).value_or(Duration::max()) > *positions_.written_at();
  }

  /// In a group that was followed before, a file with no position is one that is yet to be read.
  bool may_skip(const std::string& path, const Group& group) const {
    return scans_ == 1 && options_.boolean("skip_to_end") && positions_.is_new(group.name) &&
           !is_newer_than_positions(path);
  }

  /// Lists it to be read if there is cause. Returns whether it is still followed.
  bool review(const File& file, const std::set<std::string>& unlisted, Harvest& harvest) {
    const bool is_gone = file->last_scan != scans_;
    if (struct stat status{};
        is_gone && file->descriptor.is_open() && fstat(file->descriptor.get(), &status) == 0) {
      file->observe(status, now_);
    }
    const bool is_reachable = !is_gone || file->descriptor.is_open();
    if (is_reachable && (file->has_news || (is_idle(*file) && file->read.offset < file->size))) {
      unread_.push_back(file);
      return true;
    }
    if (!is_idle(*file)) return true;
    close(*file);
    if ((file->is_matched && !is_gone) || file->stored != file->read ||
        unlisted.contains(file->path) || unlisted.contains(groups_[file->group].directory))
      return true;
    if (file->read.offset < file->size) {
      harvest.problems.push_back(fmt::format("{} went before its last {} bytes were read",
                                             in_quotes(file->path),
                                             file->size - file->read.offset));
    }
    return false;
  }

  bool is_idle(const TailedFile& file) const {
    return now_ - file.changed_at >= options_.duration("idle_timeout");
  }

  /// Returns whether to go on with this file.
  bool read_piece(const File& file, Harvest& harvest) {
    if (!file->descriptor.is_open()) {
      if (!file->open()) return false;
      ++open_files_;
    }
    if (!file->is_same_content()) {
      // Cut short, or a new file with an old inode. One that the pattern does not name is not ours.
      file->read = file->is_matched ? Mark::after({}, 0)
                                    : Mark::in(file->descriptor, file->path, file->size);
      harvest.items.push_back({{}, [file, mark = file->read] { file->stored = mark; }});
      if (!file->is_matched) forget(file);
      return file->is_matched;
    }
    EventBatch events;
    const size_t most = amount(options_, "lines_per_turn") - lines_in_turn_;
    const size_t lines =
        file->read_lines(groups_[file->group].style, most, is_idle(*file), buffer_, events);
    if (lines > 0)
      harvest.items.push_back(
          {std::move(events), [file, mark = file->read] { file->stored = mark; }});
    lines_in_turn_ += lines;
    has_cut_turn_ = has_cut_turn_ || lines == most;
    file->has_news = lines > 0 && file->read.offset < file->size;
    return file->has_news && lines < most;
  }

  void leave_file() {
    if (open_files_ > max_open_files_) close(*unread_.back());
    unread_.pop_back();
    lines_in_turn_ = 0;
  }
  void close(TailedFile& file) {
    if (std::exchange(file.descriptor, {}).is_open()) --open_files_;
  }
  void forget(const File& file) {
    close(*file);
    files_.erase(file->id);
  }

  Options options_;
  std::deque<Group> groups_;
  TailPositions positions_;
  std::multimap<uint64_t, TailPosition> unclaimed_;  // Stored, and not yet found. By inode.
  std::map<TailedFile::Id, File> files_;
  std::vector<File> unread_;  // Of this scan, the oldest last.
  size_t max_open_files_ = most_open_files();
  size_t open_files_ = 0;
  size_t lines_in_turn_ = 0;
  bool has_cut_turn_ = false;
  uint64_t scans_ = 0;
  int64_t quiet_polls_ = 0;
  Instant now_{};
  Instant next_save_{};
  std::string buffer_;
};

TaskFactory configure(const Options& options) {
  return {
      .make_spout = [options] { return make_producer_spout(std::make_unique<Taildir>(options)); }};
}

}  // namespace

ComponentType taildir_source() {
  using std::chrono::milliseconds;
  ComponentSpec spec = source_spec(
      "taildir", "Follows files as they grow and are rotated, and takes an event for each line.",
      {required(mapping_option("groups",
                               "Each is a directory, and after its last slash a Java regular "
                               "expression for whole names.")),
       required(text_option("position_file",
                            "Where it keeps how far each file is stored, in Flume's format.")),
       mapping_option("headers", "Headers for a group's events, each named `GROUP.HEADER`."),
       text_option("file_header", "A header for the file's path."),
       text_option("offset_header", "A header for where the line starts."),
       flag_option("skip_to_end",
                   "Passes over what is in a group's files when that group is first followed."),
       count_option("lines_per_turn", "The most lines of one file before the next file's turn.",
                    nullptr, 1, 0x1p63),
       time_option("idle_timeout",
                   "A file that is unchanged for this long is closed, and its last line is taken "
                   "even without an end.",
                   "2min"),
       time_option("position_interval",
                   "How often the positions are written. A crash repeats the lines since.", "3s"),
       time_option("poll_increment",
                   "Each poll that finds nothing adds this to the wait for the next.", "50ms",
                   milliseconds(1)),
       time_option("max_poll_interval", "The longest such wait.", "250ms", milliseconds(1))});
  spec.check = checked_by(groups_of);
  spec.host_paths = [](const Options& options) {
    std::vector<std::string> paths{options.text("position_file")};
    for (const auto& [name, pattern] : options.pairs("groups")) paths.push_back(pattern);
    return paths;
  };
  return {spec, configure};
}

}  // namespace millrace::flume
