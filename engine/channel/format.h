// The file channel's stored format, which docs/channels.md gives byte by byte. A segment file is a
// run of commits; a commit is a header, records and the channel's whole state, in whole blocks.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "alloc/bytes.h"

namespace millrace::channel {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kBlockBytes = 4 * kKiB;
inline constexpr size_t kCommitHeaderBytes = 64;
inline constexpr size_t kMaxRecordsBytes = 32 * kMiB;
inline constexpr size_t kMaxStateBytes = kMiB;
inline constexpr uint64_t kFirstSegment = 1;

/// Both parts are in the file's name. Each commit repeats the random salt, so that nothing left
/// from another file, and nothing inside a tuple, can pass for a commit of this one.
struct SegmentId {
  uint64_t number = 0;
  uint64_t salt = 0;

  auto operator<=>(const SegmentId&) const = default;
};

/// A segment's file name, made without allocating.
class SegmentName {
 public:
  explicit SegmentName(SegmentId id = {});

  const char* c_str() const { return text_.data(); }

 private:
  std::array<char, 40> text_{};
};

/// Nothing for a file that is not a segment.
std::optional<SegmentId> parse_segment_name(std::string_view name);

/// Where a commit starts.
struct Place {
  uint64_t segment = kFirstSegment;
  uint64_t offset = 0;

  auto operator<=>(const Place&) const = default;
};

/// A record's number, and a place at or before the commit that holds it.
struct Position {
  Place place;
  uint64_t record = 0;

  bool operator==(const Position&) const = default;
};

struct ReaderState {
  std::string name;
  Position position;
  bool moved = false;  // Since a run last finished.

  bool operator==(const ReaderState&) const = default;
};

/// Every commit carries all of this, so recovery needs only the last one.
struct State {
  bool finished = false;
  Position floor;  // The oldest record that is kept.
  std::vector<std::string> fields;
  std::vector<ReaderState> readers;
  std::map<std::string, std::string, std::less<>> notes;

  bool operator==(const State&) const = default;
};

size_t encoded_size(const State& state);
std::optional<State> decode_state(Bytes bytes);

constexpr size_t commit_size(size_t records_bytes, size_t state_bytes) {
  return round_up(kCommitHeaderBytes + records_bytes + state_bytes, kBlockBytes);
}

struct CommitHeader {
  uint64_t salt = 0;
  uint64_t offset = 0;
  uint64_t sequence = 0;
  uint64_t first_record = 0;
  uint32_t record_count = 0;
  uint32_t records_bytes = 0;
  uint32_t state_bytes = 0;
  uint32_t body_checksum = 0;

  size_t size() const { return commit_size(records_bytes, state_bytes); }
  uint64_t end_record() const { return first_record + record_count; }
  Bytes records(Bytes commit) const { return commit.subspan(kCommitHeaderBytes, records_bytes); }
  Bytes state(Bytes commit) const {
    return commit.subspan(kCommitHeaderBytes + records_bytes, state_bytes);
  }
};

uint32_t crc32c(Bytes bytes);

/// Completes the commit at `start`, whose records are in place, and the last two fields of its
/// header. There must be room for commit_size() bytes.
Bytes seal_commit(std::byte* start, CommitHeader& header, const State& state);

/// The header that `bytes` start with, if it is intact and was written for this very place.
std::optional<CommitHeader> parse_header(Bytes bytes, uint64_t salt, uint64_t offset);

/// The version of a commit that `bytes` start with, if it is intact and not of our version.
std::optional<uint32_t> foreign_version(Bytes bytes, uint64_t salt);

/// Whether `commit` holds the whole body that its header describes.
bool has_intact_body(const CommitHeader& header, Bytes commit);

/// Whether an intact commit's records are as many as it says, each a tuple of `field_count` fields.
bool has_valid_records(const CommitHeader& header, Bytes commit, size_t field_count);

}  // namespace millrace::channel
