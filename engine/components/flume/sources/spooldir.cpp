#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "engine/components/flume/sources/deserializers.h"
#include "engine/components/flume/sources/producer.h"
#include "engine/components/flume/sources/sources.h"
#include "engine/components/flume/sources/spool_folder.h"
#include "engine/components/flume/sources/spool_tracker.h"

namespace millrace::flume {
namespace {

using namespace std::chrono_literals;

// One that is being copied in is left until it has been still for this long.
constexpr Duration kTimeToSettle = 100ms;
constexpr Duration kTrackerInterval = 200ms;
constexpr Duration kRetryAfterIoError = 3s;
constexpr size_t kMaxTrackerBytes = 1024 * kMiB;

class Spooldir final : public Producer {
 public:
  explicit Spooldir(const Options& options) : options_(options), folder_(options) {}

  void fetch(Harvest& harvest) override {
    if (!std::exchange(has_begun_, true)) load_tracker(harvest);
    if (!reading_ && waiting_.empty() && Clock::now() >= next_listing_) list(harvest);
    while (!harvest.is_full() && (reading_ || !waiting_.empty())) {
      try {
        reading_ ? read_piece(harvest) : begin_file(harvest);
      } catch (const std::runtime_error& error) {
        const bool may_pass = dynamic_cast<const std::system_error*>(&error) != nullptr;
        harvest.problems.push_back(
            fmt::format("{} is left where it is: {}", in_quotes(current_.path), error.what()));
        taken_[current_.path] = {current_, mark_,
                                 may_pass ? Clock::now() + kRetryAfterIoError : kNever};
        reading_.reset();
      }
    }
    if (!harvest.is_full()) harvest.pause = next_listing_ - Clock::now();
  }

  void record_progress(Harvest& harvest, bool is_last) override {
    std::erase_if(stored_files_, [&](const Spooled& file) {
      return attempt(harvest.problems, [&] { complete(file); });
    });
    if (position_ == tracked_ || (position_ && !is_last && Clock::now() < next_tracking_)) return;
    next_tracking_ = Clock::now() + kTrackerInterval;
    attempt(harvest.problems, [&] {
      position_
          ? replace_file(tracker_path(),
                         encode_tracker({folder_.tracked_name(position_->path), position_->mark}))
          : void(unlink(tracker_path().c_str()));
      tracked_ = position_;
    });
  }

 private:
  /// A file that is not to be listed: it is on its way to the channels, or could not be read.
  struct Taken {
    Spooled file;
    Mark mark;
    Instant retry_at;
    bool is_on_its_way = false;
  };
  struct Reading {
    Reading(const Options& options, const std::string& path)
        : file{open_file(path, O_RDONLY), path}, deserializer(make_deserializer(options, file)) {}

    OpenFile file;
    std::unique_ptr<Deserializer> deserializer;
  };

  std::string tracker_path() const {
    return folder_.tracker_directory() + std::string(kTrackerName);
  }

  void load_tracker(Harvest& harvest) try {
    position_ = tracked_ =
        decode_tracker(read_whole_file(tracker_path(), kMaxTrackerBytes).value_or(""));
    if (!position_) return;
    position_->path = tracked_->path = std::filesystem::current_path() / position_->path;
    resumed_[position_->path] = position_->mark;
  } catch (const std::system_error& error) {
    harvest.problems.emplace_back(error.what());
  }

  void list(Harvest& harvest) {
    const Instant now = Clock::now();
    next_listing_ = now + options_.duration("poll_interval");
    waiting_ = folder_.list(harvest.problems);
    std::erase_if(taken_, [&](const auto& entry) {
      const auto& [file, mark, retry_at, is_on_its_way] = entry.second;
      if (is_on_its_way || (now < retry_at && file.is_unchanged())) return false;
      if (file.is_in_place()) resumed_[file.path] = mark;
      return true;
    });
    const Duration wall_time = std::chrono::system_clock::now().time_since_epoch();
    std::erase_if(waiting_, [&](const Spooled& file) {
      const bool is_fresh = std::chrono::abs(wall_time - file.modified) < kTimeToSettle;
      if (is_fresh) next_listing_ = std::min(next_listing_, now + kTimeToSettle);
      return is_fresh || taken_.contains(file.path);
    });
    std::vector<Spooled> begun;
    std::erase_if(waiting_, [&](const Spooled& file) {
      if (resumed_.contains(file.path)) begun.push_back(file);
      return resumed_.contains(file.path);
    });
    waiting_.insert(waiting_.end(), begun.begin(), begun.end());
    if (!waiting_.empty()) next_listing_ = now + 10ms;
  }

  void begin_file(Harvest& harvest) {
    current_ = std::move(waiting_.back());
    waiting_.pop_back();
    const auto resumed = resumed_.extract(current_.path);
    mark_ = resumed ? resumed.mapped() : Mark();
    if (access(current_.path.c_str(), F_OK) != 0 && errno == ENOENT) return;
    if (current_.has_writer()) {
      harvest.problems.push_back(in_quotes(current_.path) + " waits until its writer closes it");
      taken_[current_.path] = {current_, mark_, Clock::now() + kTimeToSettle};
      return;
    }
    const OpenFile& file = reading_.emplace(options_, current_.path).file;
    current_ = Spooled::of(file.path, stat_of(file.descriptor, file.path));
    const Mark found = Mark::in(file.descriptor, file.path, mark_.offset);
    mark_ = mark_.hash.value_or(*found.hash) == found.hash ? found : Mark();
  }

  void read_piece(Harvest& harvest) {
    const OpenFile& file = reading_->file;
    Headers headers;
    if (options_.has("file_header")) headers.set(options_.text("file_header"), file.path);
    if (options_.has("basename_header"))
      headers.set(options_.text("basename_header"),
                  std::string_view(file.path).substr(file.path.rfind('/') + 1));
    EventBatch events;
    const std::optional<uint64_t> next =
        current_.size == 0 ? std::nullopt
                           : reading_->deserializer->read(mark_.offset, headers, events);
    if (next) {
      mark_ = Mark::in(file.descriptor, file.path, *next);
      harvest.items.push_back(
          {std::move(events),
           [this, position = SpoolPosition{file.path, mark_}] { position_ = position; }});
      return;
    }
    if (current_.size == 0) events.add(headers, "");
    taken_[file.path] = {current_, mark_, kNever, true};
    harvest.items.push_back(
        {std::move(events), [this, done = current_] { stored_files_.push_back(done); }});
    reading_.reset();
  }

  /// One that has changed is listed again, and is read on from its end if it has only grown.
  void complete(const Spooled& file) {
    if (file.is_unchanged()) {
      folder_.complete(file);
      if (position_ && position_->path == file.path) position_.reset();
    } else if (file.is_in_place()) {
      resumed_[file.path] = taken_.at(file.path).mark;
    }
    taken_.erase(file.path);
  }

  Options options_;
  SpoolFolder folder_;
  bool has_begun_ = false;
  std::vector<Spooled> waiting_;
  Instant next_listing_{};
  std::map<std::string, Taken> taken_;
  std::map<std::string, Mark> resumed_;  // Where files are to be read on from.

  Spooled current_;
  Mark mark_;
  std::optional<Reading> reading_;

  std::vector<Spooled> stored_files_;
  std::optional<SpoolPosition> position_;  // How far the channels have got.
  std::optional<SpoolPosition> tracked_;   // What the tracker says.
  Instant next_tracking_{};
};

TaskFactory configure(const Options& options) {
  return {.make_spout = [options] { return make_producer_spout(make_spool_reader(options)); }};
}

}  // namespace

std::unique_ptr<Producer> make_spool_reader(const Options& options) {
  return std::make_unique<Spooldir>(options);
}

ComponentType spooldir_source() {
  const OptionSpecs own{text_option("file_header", "A header for the file's path."),
                        text_option("basename_header", "A header for its name."),
                        time_option("poll_interval", "How often it looks for files.", "500ms")};
  ComponentSpec spec = source_spec(
      "spooldir",
      "Reads each file that is put in a directory, and marks it as done once the channels have it.",
      joined(joined(SpoolFolder::options(), own), deserializer_options()));
  spec.check = checked_by([](const Options& options) {
    const SpoolFolder folder(options);
    make_deserializer(options, {});
  });
  spec.host_paths = paths_in({"dir"});
  return {spec, configure};
}

}  // namespace millrace::flume
