// Sorts events into files by their expanded paths, and rolls those files.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <unordered_map>
#include <utility>

#include "engine/components/hdfs/closer.h"
#include "engine/components/hdfs/encoder.h"
#include "engine/components/hdfs/schemas.h"
#include "engine/components/hdfs/sink.h"

#include "topo/text.h"

namespace millrace::hdfs {
namespace {

using flume::amount;
using flume::Event;
using flume::EventBatch;
using flume::text_or_empty;

// A delivery takes no further batch once it has this many files to write.
constexpr size_t kFilesInDelivery = 64;
constexpr Duration kLettersRollInterval = std::chrono::minutes(1);
constexpr const char* kNoTimestamp = "it has no header 'timestamp' that is a whole number";

/// The time in milliseconds, but never twice the same in one process.
int64_t next_count() {
  static std::atomic<int64_t> last = 0;
  int64_t seen = last;
  int64_t next = 0;
  do {
    next = std::max(seen + 1, flume::epoch_milliseconds());
  } while (!last.compare_exchange_weak(seen, next));
  return next;
}

std::string journal_directory(const Options& options) {
  if (options.has("journal_dir")) return options.text("journal_dir");
  const char* const home = std::getenv("HOME");
  return fmt::format("{}/.millrace/hdfs", home == nullptr ? "." : home);
}

Instant after(Duration interval) {
  return interval > Duration::zero() ? Clock::now() + interval : kNever;
}

struct Bucket {
  std::string key;
  std::unique_ptr<Encoder> encoder{};
  std::unique_ptr<InUseFile> file{};
  Instant roll_at = kNever;
  Instant idle_at = kNever;
  uint64_t events = 0;
  uint64_t body_bytes = 0;
  bool is_retired = false;  // It takes no more events.
  bool holds_letters = false;
  // Of the delivery under way.
  std::vector<uint32_t> places{};
  std::vector<Piece> pieces{};
  std::string problem{};
  bool has_bad_path = false;
};

class Buckets final : public flume::Destination {
 public:
  Buckets(const Options& options, Target target, std::unique_ptr<FileSystem> files)
      : options_(options),
        target_(std::move(target)),
        files_(std::move(files)),
        pattern_(pattern_of(target_.path, options)),
        needs_timestamp_(pattern_.has_times() && !options.boolean("use_local_time")),
        is_sequence_(options.text("file_type") == "sequence"),
        compressor_(options.text("compression"),
                    static_cast<int>(amount(options, "compression_level", 0))),
        roll_bytes_(limit("roll_size")),
        roll_events_(limit("roll_count")),
        closer_(options, *this) {
    if (options.text("serializer") == "avro_datum") schemas_.emplace(options, target_, *files_);
  }

  void attach(const TaskContext& context) override {
    owner_ = fmt::format("{} {} {} {}", target_.name, target_.user, target_.proxy_user,
                         context.component());
    cpus_ = context.helper_cpus();
  }
  std::optional<std::string> objection(const Event& event) const override {
    if (needs_timestamp_ && !timestamp_of(event.headers)) return kNoTimestamp;
    return std::nullopt;
  }

  size_t deliver(std::span<const EventBatch> batches) override {
    if (!is_retry) {
      safe_.clear();
      bad_keys_.clear();
      now_ = flume::epoch_milliseconds();
    }
    do_chores();
    const size_t taken = sort(batches);
    if (const std::string problem = write(); !problem.empty()) {
      if (!std::exchange(has_new_bad_keys_, false)) throw std::runtime_error(problem);
      is_retry = true;
      return deliver(batches);
    }
    if (letters_ > 0) {
      problems.push_back(fmt::format("{} went to '{}', the last as {}",
                                     topo::counted(letters_, "event"), letters_directory(),
                                     letters_cause_));
    }
    do_chores();
    return taken;
  }

  bool gathers() const override { return true; }
  // A DataNode often takes 0.4 s to close a file, however little was written.
  size_t max_held_bytes() const override { return (target_.is_local() ? 4 : 32) * kMiB; }
  Instant next_chore() const override {
    return has_started_ ? std::min(next_roll_, closer_.next_try()) : Instant();
  }
  void do_chores() override {
    if (!std::exchange(has_started_, true)) adopt_leftovers();
    if (Clock::now() >= next_roll_) retire_due(Clock::now());
    closer_.try_due(Clock::now());
  }
  void close() override {
    if (!std::exchange(has_started_, true)) adopt_leftovers();
    retire_due(kNever);
    closer_.try_all();
  }
  void interrupt() override {
    files_->interrupt();
    closer_.interrupt();
  }

 private:
  using Recency = std::list<Bucket>;  // The one that was used longest ago first.

  uint64_t limit(std::string_view option) const {
    return amount(options_, option) == 0 ? UINT64_MAX : amount(options_, option);
  }
  std::string letters_directory() const {
    return options_.has("dead_letter_dir") ? options_.text("dead_letter_dir")
                                           : pattern_.root() + "_dead_letters";
  }

  void adopt_leftovers() try {
    for (auto& [path, intent] : journal_.open(journal_directory(options_), owner_))
      closer_.add(std::make_unique<InUseFile>(*files_, journal_, std::move(intent)));
  } catch (const std::runtime_error& error) {
    if (options_.has("journal_dir"))
      throw FatalError(options_.where("journal_dir"), error.what(), "name another 'journal_dir'");
    problems.push_back(
        fmt::format("after a crash its files will stay in use, unless it has a 'journal_dir': {}",
                    error.what()));
  }

  /// Returns how many batches it took.
  size_t sort(std::span<const EventBatch> batches) try {
    size_t taken = 0;
    uint32_t place = 0;
    letters_ = 0;
    while (taken < batches.size() && (touched_.size() < kFilesInDelivery || place < safe_.size())) {
      safe_.resize(std::max(safe_.size(), place + batches[taken].size()));
      batches[taken++].for_each([&](const Event& event) {
        if (!safe_[place]) add(event, place);
        ++place;
      });
    }
    return taken;
  } catch (const std::runtime_error&) {
    write();
    throw;
  }

  void add(const Event& event, uint32_t place) {
    int64_t time = now_;
    if (needs_timestamp_ || is_sequence_) {
      const std::optional<int64_t> stamp = timestamp_of(event.headers);
      if (needs_timestamp_ && !stamp) return add_letter(event, place, kNoTimestamp);
      time = stamp.value_or(now_);
    }
    pattern_.expand(event.headers, needs_timestamp_ ? time : now_, key_);
    const size_t stem_bytes = key_.size();
    std::string_view schema;
    try {
      if (schemas_) {
        const Schemas::Entry& entry = schemas_->of(event);
        key_ += entry.key;
        schema = entry.json;
      }
    } catch (const flume::avro::Malformed& error) {
      return add_letter(event, place, error.what());
    }
    if (const auto bad = bad_keys_.find(key_); bad != bad_keys_.end())
      return add_letter(event, place, bad->second);
    Bucket& bucket = use_bucket();
    if (!bucket.file) begin_file(bucket, pattern_.root() + key_.substr(0, stem_bytes), schema);
    bucket.encoder->add(event, time);
    bucket.places.push_back(place);
    bucket.body_bytes += event.body.size();
    if (++bucket.events >= roll_events_ || bucket.body_bytes >= roll_bytes_) retire(bucket);
  }

  void add_letter(const Event& event, uint32_t place, std::string_view cause) {
    key_ = std::string(1, '\0');
    Bucket& bucket = use_bucket();
    if (!bucket.file) {
      bucket.holds_letters = true;
      bucket.encoder = make_stream_encoder({}, Compressor());
      bucket.roll_at = after(kLettersRollInterval);
      bucket.file = name_file(letters_directory() + "/events", ".avro", {}, "");
    }
    Event letter{{}, event.body};
    letter.headers.assign(event.headers.value());
    letter.headers.set("millrace.error", cause);
    bucket.encoder->add(letter, now_);
    bucket.places.push_back(place);
    ++letters_;
    letters_cause_ = cause;
  }

  /// That of `key_`, which it makes the most recent.
  Bucket& use_bucket() {
    if (open_.empty() || open_.back().key != key_) {
      const auto [found, is_new] = by_key_.try_emplace(key_);
      if (is_new) found->second = open_.insert(open_.end(), {key_});
      open_.splice(open_.end(), open_, found->second);
      if (is_new && open_.size() > amount(options_, "max_open_files")) retire(open_.front());
    }
    if (open_.back().places.empty()) touched_.push_back(&open_.back());
    return open_.back();
  }

  void begin_file(Bucket& bucket, const std::string& stem, std::string_view schema) {
    bucket.encoder =
        is_sequence_ ? make_sequence_encoder(options_.text("write_format") == "text", compressor_)
                     : make_stream_encoder(flume::EventSerializer(options_, schema), compressor_);
    bucket.roll_at = after(options_.duration("roll_interval"));
    const std::string suffix(options_.has("suffix") ? options_.text("suffix")
                                                    : compressor_.extension());
    bucket.file =
        name_file(stem, suffix, compressor_.trailer(), text_or_empty(options_, "final_dir"));
  }

  std::unique_ptr<InUseFile> name_file(const std::string& stem, const std::string& suffix,
                                       std::string_view trailer,
                                       const std::filesystem::path& final_dir) {
    // The first count is drawn now, so that the names of one bucket are in the order of its events.
    const auto namer = [this, start = std::filesystem::path(stem + '.' + '0').lexically_normal(),
                        suffix, trailer, final_dir, count = next_count()]() mutable {
      std::string name = start.filename();
      name.pop_back();
      name += fmt::format("{}{}", count != 0 ? std::exchange(count, 0) : next_count(), suffix);
      const std::string in_use = text_or_empty(options_, "in_use_prefix") + name +
                                 text_or_empty(options_, "in_use_suffix");
      return Intent{.path = files_->allowed(start.parent_path() / in_use),
                    .final_path = files_->allowed(
                        (final_dir.empty() ? start.parent_path() : final_dir) / name),
                    .trailer = std::string(trailer)};
    };
    ++connections.opened;
    return std::make_unique<InUseFile>(*files_, journal_, namer);
  }

  void retire(Bucket& bucket) {
    if (std::exchange(bucket.is_retired, true)) return;
    retired_.splice(retired_.end(), open_, by_key_.extract(bucket.key).mapped());
  }

  void retire_due(Instant now) {
    next_roll_ = kNever;
    for (auto next = open_.begin(); next != open_.end();) {
      Bucket& bucket = *next++;
      const Instant due = std::min(bucket.roll_at, bucket.idle_at);
      due <= now ? retire(bucket) : void(next_roll_ = std::min(next_roll_, due));
    }
    hand_over_retired();
  }

  void hand_over_retired() {
    for (Bucket& bucket : retired_) closer_.add(std::move(bucket.file));
    retired_.clear();
  }

  /// Returns a problem, if any file had one.
  std::string write() {
    std::vector<Piece*> pieces;
    for (Bucket* const bucket : touched_) {
      bucket->pieces = bucket->encoder->take();
      for (Piece& piece : bucket->pieces) pieces.push_back(&piece);
    }
    pack_all(compressor_, pieces, cpus_);
    in_parallel(touched_.size(), amount(options_, "threads"),
                [this](size_t index) { write(*touched_[index]); });
    std::string problem;
    for (Bucket* const bucket : std::exchange(touched_, {})) {
      for (const uint32_t place : std::exchange(bucket->places, {}))
        safe_[place] = bucket->problem.empty();
      bucket->idle_at = after(options_.duration("idle_timeout"));
      next_roll_ = std::min({next_roll_, bucket->roll_at, bucket->idle_at});
      if (bucket->problem.empty()) continue;
      ++connections.failed;
      problem = bucket->problem;
      // Headers that make no usable path must not hold up the events behind them.
      if (bucket->has_bad_path && !bucket->holds_letters && !pattern_.is_constant())
        has_new_bad_keys_ = bad_keys_.emplace(bucket->key, problem).second || has_new_bad_keys_;
      retire(*bucket);
    }
    hand_over_retired();
    return problem;
  }

  static void write(Bucket& bucket) try {
    std::string bytes;
    for (const Piece& piece : std::exchange(bucket.pieces, {})) bytes += piece.bytes;
    bucket.file->append(bytes);
  } catch (const FatalError&) {
    throw;
  } catch (const std::runtime_error& error) {
    bucket.problem = error.what();
    bucket.has_bad_path = dynamic_cast<const BadPath*>(&error) != nullptr;
  }

  Options options_;
  Target target_;
  std::unique_ptr<FileSystem> files_;
  flume::PathPattern pattern_;
  bool needs_timestamp_;
  bool is_sequence_;
  Compressor compressor_;
  uint64_t roll_bytes_;
  uint64_t roll_events_;
  std::optional<Schemas> schemas_;
  std::string owner_;
  std::vector<unsigned> cpus_;

  bool has_started_ = false;
  Journal journal_;
  Closer closer_;
  Recency open_;
  std::unordered_map<std::string, Recency::iterator> by_key_;
  Instant next_roll_ = kNever;  // No file is due sooner.

  // Of the delivery under way. What is safe is not written again when another file has failed.
  int64_t now_ = 0;
  std::vector<bool> safe_;
  std::map<std::string, std::string> bad_keys_;
  bool has_new_bad_keys_ = false;
  std::vector<Bucket*> touched_;
  Recency retired_;
  std::string key_;
  size_t letters_ = 0;
  std::string letters_cause_;
};

}  // namespace

std::unique_ptr<flume::Destination> make_buckets(const Options& options, const Target& target,
                                                 std::unique_ptr<FileSystem> files) {
  return std::make_unique<Buckets>(options, target, std::move(files));
}

}  // namespace millrace::hdfs
