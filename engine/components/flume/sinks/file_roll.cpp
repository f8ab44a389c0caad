#include <absl/time/clock.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "engine/base/files.h"
#include "engine/components/flume/sinks/destination.h"
#include "engine/components/flume/sinks/serializer.h"
#include "engine/components/flume/sinks/sinks.h"
#include "engine/components/flume/text/path_pattern.h"

namespace millrace::flume {
namespace {

constexpr size_t kEventsPerBatch = 1000;
constexpr size_t kMaxIdleBufferBytes = 64 * kKiB;

PathPattern pattern_of(const Options& options) {
  const PathPattern directory(options.text("dir"), {}, "dir");
  return {options.text("dir") + '/' + text_or_empty(options, "prefix"), zone_of(options), "prefix"};
}

struct RolledFile {
  std::string path;
  FileDescriptor descriptor;
  EventSerializer serializer;
  Instant roll_at;
  uint64_t synced_bytes = 0;
  uint64_t plain_bytes = 0;
  uint64_t events = 0;
  uint64_t last_use = 0;
  bool is_dirty = false;
};

class FileRoll final : public Destination {
 public:
  explicit FileRoll(const Options& options)
      : options_(options),
        pattern_(pattern_of(options)),
        zone_(zone_of(options)),
        encoder_(options),
        compression_(compression_named(options.text("compression"))),
        max_bytes_(amount(options, "roll_size")),
        max_events_(amount(options, "roll_count")) {
    pattern_.expand({}, stem_);
  }

  size_t deliver(std::span<const EventBatch> batches) override try {
    do_chores();
    for (const EventBatch& batch : batches)
      batch.for_each([this](const Event& event) { add(event); });
    for (auto file = files_.begin(); file != files_.end();) {
      sync(file->second);
      file = is_complete(file->second, 0) ? close(file) : std::next(file);
    }
    return batches.size();
  } catch (const std::system_error&) {
    take_back();
    throw;
  }

  bool gathers() const override { return true; }
  Instant next_chore() const override {
    Instant soonest = kNever;
    for (const auto& [stem, file] : files_) soonest = std::min(soonest, file.roll_at);
    return soonest;
  }
  void do_chores() override { close_due(Clock::now()); }
  void close() override { close_due(kNever); }

 private:
  using Files = std::map<std::string, RolledFile>;

  void add(const Event& event) {
    if (!pattern_.is_constant()) pattern_.expand(event.headers, stem_);
    encoded_.clear();
    encoder_.encode(event, encoded_);
    auto found = files_.find(stem_);
    if (found != files_.end() && is_complete(found->second, encoded_.size())) {
      close(found);
      found = files_.end();
    }
    RolledFile& file = found == files_.end() ? begin_file() : found->second;
    file.serializer.add(encoded_);
    file.plain_bytes += encoded_.size();
    ++file.events;
    file.last_use = ++uses_;
    file.is_dirty = true;
  }

  bool is_complete(const RolledFile& file, size_t more_bytes) const {
    return file.events >= max_events_ ||
           file.plain_bytes + std::max<size_t>(more_bytes, 1) > max_bytes_;
  }

  RolledFile& begin_file() {
    if (files_.size() >= amount(options_, "max_open_files")) {
      close(std::ranges::min_element(files_, {},
                                     [](const auto& entry) { return entry.second.last_use; }));
    }
    const Duration interval = options_.duration("roll_interval");
    RolledFile file{{},
                    {},
                    EventSerializer(options_),
                    interval > Duration::zero() ? Clock::now() + interval : kNever};
    try {
      create(stem_, file);
    } catch (const std::system_error& error) {
      // Headers that make no usable path must not hold up the events behind them.
      const bool is_bad_name = error.code() == std::errc::filename_too_long ||
                               error.code() == std::errc::not_a_directory ||
                               error.code() == std::errc::file_exists;
      if (!is_bad_name || pattern_.is_constant()) throw;
      create("", file);
    }
    ++connections.opened;
    return files_.emplace(stem_, std::move(file)).first->second;
  }

  void create(const std::string& stem, RolledFile& file) try {
    const std::string start = pattern_.root() + stem;
    const std::string directory = start.substr(0, start.rfind('/') + 1);
    make_directory(directory);
    while (!file.descriptor.is_open()) {
      file.path = start + next_name();
      file.descriptor =
          FileDescriptor(open(file.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      if (!file.descriptor.is_open() && errno != EEXIST) throw_file_error("create", file.path);
    }
    sync_directory(directory);
  } catch (const std::system_error&) {
    ++connections.failed;
    if (file.descriptor.is_open()) unlink(file.path.c_str());
    throw;
  }

  std::string next_name() {
    if (options_.text("naming") == "time") {
      const std::string now = absl::FormatTime("%Y%m%d%H%M%S", absl::Now(), zone_);
      if (std::exchange(series_, now) != now) index_ = 0;
    }
    std::string ending = options_.has("extension") ? '.' + options_.text("extension") : "";
    if (!ending.ends_with(extension_of(compression_))) ending += extension_of(compression_);
    return fmt::format("{}-{}{}", series_, ++index_, ending);
  }

  /// A compressed file gets a whole stream each time, so it can always be read to its end.
  void sync(RolledFile& file) {
    if (!file.is_dirty) return;
    std::string& plain = file.serializer.flush();
    packed_.clear();
    if (compression_ != Compression::none) compress(compression_, plain, packed_);
    const std::string& bytes = compression_ == Compression::none ? plain : packed_;
    write_at(file.descriptor, file.path, file.synced_bytes, bytes);
    if (fdatasync(file.descriptor.get()) != 0) throw_file_error("sync", file.path);
    file.synced_bytes += bytes.size();
    file.is_dirty = false;
    files_.size() > 1 && plain.capacity() > kMaxIdleBufferBytes ? std::string().swap(plain)
                                                                : plain.clear();
  }

  Files::iterator close(Files::iterator file) {
    sync(file->second);
    ++connections.closed;
    return files_.erase(file);
  }
  void close_due(Instant now) {
    for (auto file = files_.begin(); file != files_.end();)
      file = file->second.roll_at <= now ? close(file) : std::next(file);
  }

  /// Leaves no part of a write that failed.
  void take_back() {
    connections.closed += static_cast<int64_t>(std::erase_if(files_, [](const auto& entry) {
      const RolledFile& file = entry.second;
      if (!file.is_dirty) return false;
      std::error_code ignored;
      file.synced_bytes == 0 ? void(unlink(file.path.c_str()))
                             : std::filesystem::resize_file(file.path, file.synced_bytes, ignored);
      return true;
    }));
  }

  Options options_;
  PathPattern pattern_;
  absl::TimeZone zone_;
  EventSerializer encoder_;
  Compression compression_;
  uint64_t max_bytes_;
  uint64_t max_events_;
  Files files_;  // By stem: the path from the root, up to the name's own part.
  std::string series_ = std::to_string(epoch_milliseconds());
  uint64_t index_ = 0;
  uint64_t uses_ = 0;
  std::string stem_;
  std::string encoded_;
  std::string packed_;
};

void check(const Options& options) {
  pattern_of(options);
  EventSerializer::check(options);
  if (text_or_empty(options, "extension").find('/') == std::string::npos) return;
  throw OptionError("extension", "the extension has a slash", "put directories in the prefix");
}

TaskFactory configure(const Options& options) {
  return {.make_bolt = [options] {
    return make_sink(std::make_unique<FileRoll>(options), kEventsPerBatch);
  }};
}

}  // namespace

ComponentType file_roll_sink() {
  const OptionSpecs own{
      required(text_option(
          "dir",
          "It is created if it is missing, and may have escapes such as `%{header}` and `%Y`.")),
      text_option("prefix", "Starts each name. It may have escapes and slashes."),
      choice_option("naming",
                    "After the prefix come the time at which the sink started, in milliseconds, or "
                    "that at which the file did, as `yyyyMMddHHmmss`; then a dash and a count.",
                    {"series", "time"}),
      text_option("extension", "Ends each name, after a dot. That of the compression is added."),
      time_option("roll_interval",
                  "A file is closed this long after its first event; `0s` is never.", "30s"),
      size_option("roll_size",
                  "The most bytes of events in a file, before compression. A larger event has a "
                  "file to itself.",
                  nullptr, 1, 0x1p60),
      count_option("roll_count", "The most events in a file.", nullptr, 1, 0x1p60),
      choice_option("compression", "Of whole files.", {"none", "gzip", "bzip2", "zstd", "xz"}),
      text_option("time_zone", "For times in names, if not the host's."),
      count_option("max_open_files", "Past this, the one that was used longest ago is closed.",
                   "256", 1, 65'536)};
  ComponentSpec spec = sink_spec(
      "file_roll", "Writes events to a series of files, and acks them once they are synced.",
      joined(own, EventSerializer::options()));
  spec.check = checked_by(check);
  spec.host_paths = paths_in({"dir"});
  return {spec, configure};
}

}  // namespace millrace::flume
