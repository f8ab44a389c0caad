#include "engine/channel/recovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "alloc/log.h"
#include "engine/channel/commit.h"

namespace millrace::channel {
namespace {

constexpr size_t kReadAheadBytes = 2 * kMiB;

struct PositionNote {
  uint64_t version = kFormatVersion;
  uint64_t log_id = 0;
  uint64_t record = 0;
};

/// Walks one segment, and checks only checksums.
class Scan {
 public:
  Scan(Store& store, size_t index, const Segment& segment, uint64_t offset, Access access)
      : directory_(store.data(index)),
        file_(directory_.open(SegmentName(segment.id).c_str(), access)),
        parser_(store.keys(), std::nullopt),
        offset_(offset),
        end_(segment.bytes) {
    parser_.begin_segment(index, segment.id);
  }

  /// It lasts until the next call.
  std::optional<FoundCommit> next() {
    while (offset_ < end_) {
      const size_t size = parser_.extent(window_, offset_, end_ - offset_);
      if (size > window_.size()) {
        fill(size);
        continue;
      }
      const FoundCommit found =
          parser_.parse(window_.first(size), offset_, CommitParser::kOpenNone);
      window_ = window_.subspan(size);
      offset_ += size;
      return found;
    }
    return std::nullopt;
  }
  const std::vector<RecordRun>& runs() const { return parser_.runs(); }
  /// Of the block that holds the start of one of `runs`.
  uint64_t offset_of(const RecordRun& run) const {
    return (offset_ - static_cast<size_t>(window_.data() - run.records)) / kBlockBytes *
           kBlockBytes;
  }

 private:
  void fill(size_t at_least) {
    const size_t wanted = std::clamp(kReadAheadBytes, at_least, end_ - offset_);
    const size_t blocks = round_up(wanted, kBlockBytes);
    if (buffer_.bytes().size() < blocks) buffer_ = AlignedBytes(blocks);
    const size_t size = directory_.read(file_, buffer_.bytes().first(blocks), offset_);
    if (size < wanted) end_ = offset_ + size;
    window_ = buffer_.bytes().first(std::min(size, wanted));
  }

  Directory& directory_;
  Directory::File file_;
  CommitParser parser_;
  AlignedBytes buffer_;
  MutableBytes window_;
  uint64_t offset_;
  uint64_t end_;
};

/// One of the last commits of a directory.
struct Ending {
  size_t directory = 0;
  SegmentId segment{};
  FoundCommit commit{};
  std::string state{};   // Empty if the commit is damaged.
  bool is_last = false;  // Among those that can have been in flight.
  bool is_kept = true;
};

/// Whether the first has a state, and is sure to be kept, so that none before it is needed.
bool is_enough(std::span<const Ending> endings) {
  return endings.size() > kCommitsInFlight && !endings.front().state.empty();
}

void add_ending(std::vector<Ending>& endings, Ending ending) {
  endings.push_back(std::move(ending));
  const size_t needed = std::min(endings.size(), kCommitsInFlight + 1);
  if (is_enough(std::span(endings).last(needed))) {
    endings.erase(endings.begin(), endings.end() - static_cast<ptrdiff_t>(needed));
  }
}

/// The commits of one directory after `log.end`: its last, and enough to have a state.
std::vector<Ending> find_endings(Store& store, size_t index, Access access, Recovered& log) {
  const Place known = log.end.tails[index];
  std::vector<Ending> endings;
  const std::vector<Segment>& segments = log.segments[index];
  for (auto segment = segments.rbegin();
       segment != segments.rend() && segment->id.number >= known.segment && !is_enough(endings);
       ++segment) {
    Scan scan(store, index, *segment, segment->id.number == known.segment ? known.offset : 0,
              access);
    std::vector<Ending> earlier;
    bool follows_blank = false;
    bool ends_in_noise = false;
    while (std::optional<FoundCommit> found = scan.next()) {
      if (found->is_commit()) {
        found->looks_torn = found->looks_torn || (follows_blank && !found->header);
        add_ending(earlier, {index, segment->id, *found, std::string(as_text(found->state))});
      }
      follows_blank = !found->is_commit() && !found->is_damaged;
      if (!follows_blank) ends_in_noise = !found->is_commit();
    }
    log.has_torn_tail = log.has_torn_tail || (ends_in_noise && endings.empty());
    endings.insert(endings.begin(), earlier.begin(), earlier.end());
  }
  for (Ending& ending : std::span(endings).last(std::min(endings.size(), kCommitsInFlight))) {
    ending.is_last = true;
  }
  return endings;
}

/// All records before this were durable once.
uint64_t proven_end(const std::vector<Ending>& endings, uint64_t known) {
  for (const Ending& ending : endings) {
    if (ending.commit.header) known = std::max(known, ending.commit.header->durable_record);
    if (!ending.is_last) known = std::max(known, ending.commit.range.end);
  }
  return known;
}

/// Decides on each commit that is not proven, and moves `log.end` past those that are kept.
///
///   intact, and follows the rest       kept
///   after records that are missing     cut: it cannot have been acknowledged
///   damaged, and looks torn            cut
///   damaged otherwise                  kept, as it may have been acknowledged
///
/// Returns the record up to which states may be trusted. A source's position must not pass records
/// that are gone and perhaps were never acknowledged.
uint64_t choose_end(std::vector<Ending>& endings, bool has_all_directories, Recovered& log) {
  const uint64_t proven = proven_end(endings, log.end.record);
  uint64_t trusted = UINT64_MAX;
  log.end.record = proven;
  std::ranges::sort(endings, {}, [](const Ending& ending) {
    return std::tuple(ending.commit.range.first, ending.commit.range.end, ending.commit.place);
  });
  std::array<bool, kMaxDirectories> is_cut{};
  for (Ending& ending : endings) {
    const FoundCommit& commit = ending.commit;
    if (ending.is_last && commit.range.first >= proven) {
      const bool follows = commit.range.first <= log.end.record;
      const bool is_torn =
          commit.is_damaged && (commit.looks_torn || commit.range.first == commit.range.end);
      ending.is_kept = !is_torn && !is_cut[ending.directory] &&
                       (follows || !commit.header || !has_all_directories);
      if (!ending.is_kept) {
        log.has_torn_tail = is_cut[ending.directory] = true;
        continue;
      }
      if (commit.is_damaged || !follows) trusted = std::min(trusted, log.end.record);
    }
    log.end.record = std::max(log.end.record, commit.range.end);
    log.end.sequence = std::max(log.end.sequence, commit.header ? commit.header->sequence : 1);
    Place& tail = log.end.tails[ending.directory];
    tail = std::max(tail, commit.end());
  }
  return trusted;
}

void adopt_last_state(Store& store, std::vector<Ending>& endings, uint64_t trusted,
                      Recovered& log) {
  std::erase_if(endings, [&](const Ending& ending) {
    return !ending.is_kept || ending.state.empty() || ending.commit.range.end > trusted ||
           (log.checkpoint && ending.commit.header->sequence <= log.checkpoint->end.sequence);
  });
  std::ranges::sort(endings, std::greater{},
                    [](const Ending& ending) { return ending.commit.header->sequence; });
  CommitParser parser(store.keys(), std::nullopt);
  for (const Ending& ending : endings) {
    parser.begin_segment(ending.directory, ending.segment);
    if (auto state = parser.state_of(as_bytes(ending.state), ending.commit.header->sequence)) {
      log.state = std::move(*state);
      log.key = ending.segment.key;
      store.expect(log.state.directories);
      return;
    }
  }
}

/// Drops from `log` all that is past its end.
void clip(Recovered& log) {
  for (size_t i = 0; i < log.segments.size(); ++i) {
    const Place tail = log.end.tails[i];
    std::vector<Segment>& segments = log.segments[i];
    std::erase_if(segments, [&](const Segment& kept) { return Place{kept.id.number, 0} >= tail; });
    if (!segments.empty() && segments.back().id.number == tail.segment) {
      segments.back().bytes = std::min(segments.back().bytes, tail.offset);
    }
  }
  const auto clip_position = [&](Position& position) {
    position.record = std::min(position.record, log.end.record);
    std::ranges::transform(position.places, log.end.tails, position.places.begin(),
                           [](Place place, Place tail) { return std::min(place, tail); });
  };
  clip_position(log.state.floor);
  for (ReaderState& reader : log.state.readers) clip_position(reader.position);
  std::erase_if(log.state.losses, [&](RecordRange lost) { return lost.first >= log.end.record; });
  for (RecordRange& lost : log.state.losses) lost.end = std::min(lost.end, log.end.record);
}

void note_missing_keys(const KeyRing& keys, Recovered& log) {
  const auto need = [&](KeyId key) {
    if (key != kNoKey && !keys.has(key) && std::ranges::count(log.missing_keys, key) == 0) {
      log.missing_keys.push_back(key);
    }
  };
  need(log.key);
  if (log.checkpoint) need(log.checkpoint->key);
  if (log.state.floor.record == log.end.record) return;
  for (size_t i = 0; i < log.segments.size(); ++i) {
    for (const Segment& segment : log.segments[i]) {
      if (segment.id.number >= log.state.floor.places[i].segment) need(segment.id.key);
    }
  }
}

void report(const Store& store, const Recovered& log) {
  const std::string channel = topo::in_quotes(store.channel());
  if (log.has_torn_tail) {
    logging::info(
        fmt::format("channel {}: cut an unfinished commit from the end of its log", channel));
  }
  if (log.end.sequence == 0) return;
  for (const Store::Copy& copy : store.found_copies()) {
    if (copy.is_intact || !log.checkpoint) continue;
    logging::info(fmt::format("channel {}: '{}' is torn or damaged, so another copy is used",
                              channel, copy.directory->path_of(copy.name)));
  }
  if (log.checkpoint) return;
  logging::warn(
      fmt::format("channel {} has no intact checkpoint, so its end is found by a scan, which "
                  "cannot tell whether its newest files are lost",
                  channel));
}

/// Where the first commit from `record` on starts, or else the tail.
Place find_cut(Store& store, size_t index, const Recovered& log, uint64_t record) {
  Place place = log.end.tails[index];
  const std::vector<Segment>& segments = log.segments[index];
  bool has_earlier = false;
  for (auto segment = segments.rbegin(); segment != segments.rend() && !has_earlier; ++segment) {
    Scan scan(store, index, *segment, 0, Access::read);
    while (const std::optional<FoundCommit> found = scan.next()) {
      if (!found->is_commit()) continue;
      if (found->range.first >= record) {
        place = found->place;
        break;
      }
      has_earlier = true;
      if (found->range.end <= record) continue;
      // Without their headers, several commits are found as one.
      const auto run = std::ranges::find_if(
          scan.runs(), [&](const RecordRun& each) { return each.range.first >= record; });
      if (found->header || run == scan.runs().end()) {
        store.any().fail(
            fmt::format("channel {} has been rewritten since the topology's checkpoint",
                        topo::in_quotes(store.channel())),
            std::string(kRestoreBoth));
      }
      return {segment->id.number, scan.offset_of(*run)};
    }
  }
  return place;
}

}  // namespace

Recovered survey(Store& store, const std::optional<Checkpoint>& checkpoint, Access access) {
  Recovered log;
  if (checkpoint) {
    log = {.end = checkpoint->header.end,
           .state = checkpoint->state,
           .checkpoint = checkpoint->header,
           .key = checkpoint->header.key};
  }
  std::vector<Ending> endings;
  for (size_t i = 0; i < store.size(); ++i) {
    log.segments.push_back(store.segments(i));
    if (checkpoint && checkpoint->header.is_cutting != 0) continue;
    std::ranges::move(find_endings(store, i, access, log), std::back_inserter(endings));
  }
  const uint64_t trusted = choose_end(endings, store.is_whole(), log);
  adopt_last_state(store, endings, trusted, log);
  log.segments.resize(store.size());
  clip(log);
  note_missing_keys(store.keys(), log);
  return log;
}

void cut(Store& store, Recovered& log) {
  for (size_t i = 0; i < store.size(); ++i) {
    Directory& directory = store.data(i);
    Place& tail = log.end.tails[i];
    store.write_label(i);
    for (const Segment& segment : store.segments(i)) {
      const SegmentName name(segment.id);
      if (Place{segment.id.number, 0} >= tail) {
        directory.remove(name.c_str());
      } else if (segment.id.number == tail.segment) {
        const Directory::File file = directory.open(name.c_str(), Access::write);
        if (segment.bytes > tail.offset) directory.truncate(file, tail.offset);
        // These two syncs also cover what a killed process did, which is visible but not durable.
        directory.sync(file);
      }
    }
    directory.sync_entries();
    if (tail.offset != 0) tail = {tail.segment + 1, 0};
  }
}

Recovered recover(Store& store, IfMissing if_missing) {
  Recovered log = survey(store, store.load(Access::write), Access::write);
  if (if_missing == IfMissing::fail) {
    store.require_labels();
    if (!store.is_whole()) store.fail_missing();
  }
  if (!log.missing_keys.empty()) {
    store.any().fail(fmt::format("channel {} is encrypted with the key {}, which {}",
                                 topo::in_quotes(store.channel()), key_name(log.missing_keys[0]),
                                 store.keys().empty() ? "it was not given" : "is none of its keys"),
                     "name that key's file in 'key' or 'old_keys'");
  }
  store.enlist_new();
  if (!store.is_whole()) store.fail_missing();
  log.state.directories = static_cast<uint32_t>(store.size());
  log.segments.resize(store.size());
  report(store, log);
  cut(store, log);
  return log;
}

void require_small(Store& store, size_t state_bytes) {
  if (state_bytes <= kMaxStateBytes) return;
  store.any().fail(fmt::format("the channel's field names, subscribers and source positions take "
                               "{} bytes, and the limit is {}",
                               state_bytes, kMaxStateBytes),
                   "spread its sources over several channels");
}

void write_checkpoint(Store& store, Checkpointer& checkpointer, Recovered& log) {
  require_small(store, stored_size_bound(log.state));
  checkpointer.write(log.end, EncodedState::of(log.state));
  remove_consumed(store, log);
  store.remove_stray_copies();
}

/// Needs no sync: the next recovery removes any that come back.
void remove_consumed(Store& store, Recovered& log) {
  for (size_t i = 0; i < store.size(); ++i) {
    std::erase_if(log.segments[i], [&](const Segment& segment) {
      if (segment.id.number >= log.state.floor.places[i].segment) return false;
      store.data(i).remove(SegmentName(segment.id).c_str());
      return true;
    });
  }
}

void cut_back(Store& store, Checkpointer& checkpointer, Recovered& log, uint64_t record) {
  for (size_t i = 0; i < store.size(); ++i) log.end.tails[i] = find_cut(store, i, log, record);
  log.end.record = record;
  log.state.finished = false;
  clip(log);
  // From here on, a recovery completes the cut, and does not take it for a loss.
  checkpointer.write(log.end, EncodedState::of(log.state), /*is_cutting=*/true);
  cut(store, log);
}

std::string position_note(const Store& store, uint64_t record) {
  const PositionNote note{.log_id = store.log_id(), .record = record};
  return {reinterpret_cast<const char*>(&note), sizeof(note)};
}

uint64_t noted_record(Store& store, const Recovered& log, std::string_view note) {
  const std::string channel = topo::in_quotes(store.channel());
  const auto noted = note.size() == sizeof(PositionNote) ? load<PositionNote>(as_bytes(note).data())
                                                         : PositionNote{};
  if (noted.version != kFormatVersion || noted.log_id != store.log_id()) {
    store.any().fail(
        fmt::format("'{}' is not the log that channel {} had at the topology's checkpoint",
                    store.data(0).path_of(), channel),
        std::string(kRestoreBoth));
  }
  if (noted.record > log.end.record) {
    store.any().fail(
        fmt::format("channel {} ends at record {}, but had got to {} at the topology's "
                    "checkpoint",
                    channel, log.end.record, noted.record),
        std::string(kRestoreBoth));
  }
  return noted.record;
}

bool commit_alone(Store& store, Recovered& log) {
  const EncodedState state = EncodedState::of(log.state);
  for (size_t i = 0; i < store.size(); ++i) {
    Sealer sealer(store.keys());
    Place& tail = log.end.tails[i];
    CommitHeader header{.place = tail,
                        .sequence = log.end.sequence,
                        .first_record = log.end.record,
                        .durable_record = log.end.record};
    std::vector<std::byte> buffer(commit_size(0, state.stored_size(sealer.encrypts())));
    const SegmentName name(sealer.id_of(tail.segment));
    if (store.data(i).write_file(name.c_str(), sealer.seal(buffer.data(), i, header, state))) {
      tail.offset = buffer.size();
      return true;
    }
  }
  return false;
}

}  // namespace millrace::channel
