#include "engine/channel/recovery.h"

#include <fmt/core.h>

#include <algorithm>

#include "alloc/pages.h"

namespace millrace::channel {
namespace {

/// While this file exists, the segments count as gone.
constexpr const char* kDiscardMark = "discarding";
constexpr size_t kReadAheadBytes = 2 * kMiB;

std::vector<Segment> segments_among(const std::vector<Directory::Entry>& entries) {
  std::vector<Segment> segments;
  for (const Directory::Entry& entry : entries) {
    if (const auto id = parse_segment_name(entry.name)) segments.push_back({*id, entry.bytes});
  }
  std::ranges::sort(segments, {}, &Segment::id);
  return segments;
}

void remove_segments(Directory& directory, std::span<const Segment> segments) {
  for (const Segment& segment : segments) directory.remove(SegmentName(segment.id).c_str());
}

/// Needs no sync: the next recovery removes any that come back.
size_t remove_consumed(Directory& directory, std::span<const Segment> segments,
                       const Position& floor) {
  const auto count = static_cast<size_t>(std::ranges::count_if(
      segments, [&](const Segment& segment) { return segment.id.number < floor.place.segment; }));
  remove_segments(directory, segments.first(count));
  return count;
}

/// Walks the commits of one segment.
///
/// Commits are written one at a time, so a commit's header proves that all before it was durable.
/// A bad commit is therefore a torn tail if no header follows it, and damage if one does.
class Scan {
 public:
  Scan(Directory& directory, const Segment& segment, uint64_t start)
      : directory_(directory),
        segment_(segment),
        file_(directory.open(SegmentName(segment.id).c_str())),
        end_(start) {
    while (step()) {
    }
    torn_ = header_at(end_).has_value();
    for (uint64_t offset = end_ + kBlockBytes; offset < segment.bytes; offset += kBlockBytes) {
      if (header_at(offset)) fail_at_end();
    }
  }

  bool has_commit() const { return last_.has_value(); }
  bool has_torn_commit() const { return torn_; }
  void require_whole() {
    if (end_ != segment_.bytes) fail_at_end();
  }

  /// Makes the last commit the durable end of the file, and describes it in `log`.
  void cut(Recovered& log) {
    const CommitHeader last = last_.value_or(CommitHeader{});
    std::optional<State> state = decode_state(last.state(view(last.offset, last.size())));
    if (!state || !is_consistent(*state, last)) {
      directory_.fail_damaged(segment_.id, last.offset, "a commit's state is malformed");
    }
    if (end_ != segment_.bytes) directory_.truncate(file_, end_);
    directory_.sync(file_);
    log.segments.back().bytes = end_;
    log.state = std::move(*state);
    log.last_commit = {segment_.id.number, last.offset};
    log.sequence = last.sequence;
    log.end_record = last.end_record();
  }

 private:
  bool step() {
    const std::optional<CommitHeader> header = header_at(end_);
    if (!header || !has_intact_body(*header, view(end_, header->size()))) return false;
    if (last_ &&
        (header->sequence != last_->sequence + 1 || header->first_record != last_->end_record())) {
      directory_.fail_damaged(segment_.id, end_, "a commit is out of sequence");
    }
    last_ = header;
    end_ += header->size();
    return true;
  }

  bool is_consistent(const State& state, const CommitHeader& header) const {
    const auto exists = [&](const Position& position) {
      return position.place <= Place{segment_.id.number, header.offset} &&
             position.record <= header.end_record();
    };
    return exists(state.floor) &&
           std::ranges::all_of(state.readers, exists, &ReaderState::position);
  }

  std::optional<CommitHeader> header_at(uint64_t offset) {
    const Bytes block = view(offset, kBlockBytes);
    if (const auto version = foreign_version(block, segment_.id.salt)) {
      directory_.fail(
          fmt::format("'{}' is in format version {}, and this Millrace reads version {}",
                      directory_.path_of(SegmentName(segment_.id).c_str()), *version,
                      kFormatVersion),
          "use the Millrace that wrote it, or run with --fresh to discard it");
    }
    return parse_header(block, segment_.id.salt, offset);
  }

  /// Short at the end of the file. Lasts until the next call.
  Bytes view(uint64_t offset, size_t size) {
    if (offset >= segment_.bytes) return {};
    const uint64_t left = segment_.bytes - offset;
    size = std::min(size, left);
    if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
      const size_t wanted = round_up(std::clamp(kReadAheadBytes, size, left), kBlockBytes);
      if (!buffer_ || buffer_->bytes().size() < wanted) buffer_.emplace(wanted, std::nullopt);
      const MutableBytes into = buffer_->bytes().first(wanted);
      window_ = into.first(directory_.read(file_, into, offset));
      window_offset_ = offset;
    }
    const Bytes rest = window_.subspan(offset - window_offset_);
    return rest.first(std::min(size, rest.size()));
  }

  [[noreturn]] void fail_at_end() {
    directory_.fail_damaged(segment_.id, end_, "a commit before the last fails its checksum");
  }

  Directory& directory_;
  Segment segment_;
  Directory::File file_;
  std::optional<Pages> buffer_;
  Bytes window_;
  uint64_t window_offset_ = 0;
  uint64_t end_;
  std::optional<CommitHeader> last_;
  bool torn_ = false;
};

void require_no_gap(Directory& directory, const Recovered& log) {
  uint64_t expected = log.state.floor.place.segment;
  for (const Segment& segment : log.segments) {
    if (segment.id.number < log.state.floor.place.segment) continue;
    if (segment.id.number != expected) {
      const bool missing = segment.id.number > expected;
      directory.fail(
          fmt::format("'{}' has {} segment {:016x}", directory.path_of(),
                      missing ? "lost" : "more than one", missing ? expected : segment.id.number),
          std::string(kRestoreOrDiscard));
    }
    ++expected;
  }
}

/// Drops from `log.segments` those that follow the last commit, and returns them, last first.
std::vector<Segment> find_last_commit(Directory& directory, Recovered& log, Place trusted) {
  std::vector<Segment> unused;
  for (; !log.segments.empty(); log.segments.pop_back()) {
    const Segment& segment = log.segments.back();
    Scan scan(directory, segment, segment.id.number == trusted.segment ? trusted.offset : 0);
    if (log.cut_torn_commit) scan.require_whole();
    log.cut_torn_commit = log.cut_torn_commit || scan.has_torn_commit();
    if (scan.has_commit()) {
      scan.cut(log);
      return unused;
    }
    unused.push_back(segment);
  }
  if (!unused.empty() && unused.back().id.number != kFirstSegment) {
    directory.fail_damaged(unused.back().id, 0, "the channel's only commit is unreadable");
  }
  return unused;
}

}  // namespace

Recovered recover(Directory& directory, Place trusted) {
  const std::vector<Directory::Entry> entries = directory.list();
  Recovered log;
  if (std::ranges::count(entries, kDiscardMark, &Directory::Entry::name) != 0) {
    discard(directory);
    return log;
  }
  log.segments = segments_among(entries);
  // What a killed process left may be visible, yet not durable.
  directory.sync_entries();
  const std::vector<Segment> unused = find_last_commit(directory, log, trusted);
  require_no_gap(directory, log);
  for (const Segment& segment : unused) {
    remove_segments(directory, {&segment, 1});
    directory.sync_entries();  // Its number will be used again.
  }
  const size_t consumed = remove_consumed(directory, log.segments, log.state.floor);
  log.segments.erase(log.segments.begin(), log.segments.begin() + static_cast<ptrdiff_t>(consumed));
  return log;
}

void commit_alone(Directory& directory, const Recovered& log, uint64_t salt, const State& state) {
  const Pages buffer(commit_size(0, encoded_size(state)), std::nullopt);
  CommitHeader header{.salt = salt, .sequence = log.sequence + 1, .first_record = log.end_record};
  const Directory::File file =
      directory.open(SegmentName({log.next_place().segment, salt}).c_str());
  directory.sync_entries();
  directory.write(file, seal_commit(buffer.bytes().data(), header, state), 0);
  remove_consumed(directory, log.segments, state.floor);
}

void discard(Directory& directory) {
  const Directory::File mark = directory.open(kDiscardMark);
  directory.sync_entries();
  remove_segments(directory, segments_among(directory.list()));
  directory.sync_entries();
  directory.remove(kDiscardMark);
  directory.sync_entries();
}

}  // namespace millrace::channel
