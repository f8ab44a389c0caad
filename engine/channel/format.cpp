#include "engine/channel/format.h"

#include <fmt/format.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "alloc/codec.h"
#include "engine/channel/record.h"

namespace millrace::channel {
namespace {

constexpr uint32_t kMagic = 0x474c524d;  // "MRLG"
constexpr size_t kHexDigits = 16;

/// Every version keeps the magic, version, salt and checksum where they are.
struct StoredHeader {
  uint32_t magic = kMagic;
  uint32_t version = kFormatVersion;
  CommitHeader commit;
  uint32_t reserved = 0;
  uint32_t checksum = 0;
};
static_assert(sizeof(StoredHeader) == kCommitHeaderBytes);
static_assert(std::has_unique_object_representations_v<StoredHeader>, "it has no padding");
static_assert(sizeof(Position) == 3 * sizeof(uint64_t));

uint32_t header_checksum(const std::byte* header) {
  return crc32c({header, kCommitHeaderBytes - sizeof(uint32_t)});
}

std::optional<StoredHeader> load_header(Bytes bytes, uint64_t salt) {
  if (bytes.size() < kCommitHeaderBytes) return std::nullopt;
  const auto stored = load<StoredHeader>(bytes.data());
  if (stored.magic != kMagic || stored.commit.salt != salt) return std::nullopt;
  if (stored.checksum != header_checksum(bytes.data())) return std::nullopt;
  return stored;
}

/// Gives `sink` the encoding, piece by piece.
template <typename Sink>
void encode_state(const State& state, Sink sink) {
  const auto fixed = [&](const auto& value) { sink(std::as_bytes(std::span(&value, 1))); };
  const auto count = [&](const auto& items) { fixed(static_cast<uint32_t>(items.size())); };
  const auto text = [&](const std::string& value) {
    count(value);
    sink(as_bytes(value));
  };
  fixed(static_cast<uint8_t>(state.finished));
  fixed(state.floor);
  count(state.fields);
  for (const std::string& field : state.fields) text(field);
  count(state.readers);
  for (const ReaderState& reader : state.readers) {
    text(reader.name);
    fixed(reader.position);
    fixed(static_cast<uint8_t>(reader.moved));
  }
  count(state.notes);
  for (const auto& [key, note] : state.notes) {
    text(key);
    text(note);
  }
}

/// Reads past the end give zeros, and are remembered.
class Parser {
 public:
  explicit Parser(Bytes bytes) : rest_(bytes) {}

  bool ended_exactly() const { return !overran_ && rest_.empty(); }

  Bytes take(size_t size) {
    overran_ = overran_ || size > rest_.size();
    if (overran_) return {};
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  template <typename T>
  T fixed() {
    const Bytes bytes = take(sizeof(T));
    return bytes.empty() ? T{} : load<T>(bytes.data());
  }
  bool flag() { return fixed<uint8_t>() != 0; }
  std::string text() { return std::string(as_text(take(fixed<uint32_t>()))); }
  template <typename ReadItem>
  void list(ReadItem read_item) {
    for (auto left = fixed<uint32_t>(); left > 0 && !overran_; --left) read_item();
  }

 private:
  Bytes rest_;
  bool overran_ = false;
};

bool is_kept(const Position& position, const Position& floor) {
  return position.place.offset % kBlockBytes == 0 && position.place >= floor.place &&
         position.record >= floor.record;
}

}  // namespace

SegmentName::SegmentName(SegmentId id) {
  fmt::format_to(text_.data(), "{:016x}-{:016x}.seg", id.number, id.salt);
}

std::optional<SegmentId> parse_segment_name(std::string_view name) {
  if (name.size() <= 2 * kHexDigits) return std::nullopt;
  const auto hex_at = [&](size_t start) {
    uint64_t value = 0;
    std::from_chars(name.data() + start, name.data() + start + kHexDigits, value, 16);
    return value;
  };
  const SegmentId id{hex_at(0), hex_at(kHexDigits + 1)};
  if (name != SegmentName(id).c_str()) return std::nullopt;
  return id;
}

size_t encoded_size(const State& state) {
  size_t size = 0;
  encode_state(state, [&](Bytes piece) { size += piece.size(); });
  return size;
}

std::optional<State> decode_state(Bytes bytes) {
  Parser parser(bytes);
  State state;
  state.finished = parser.flag();
  state.floor = parser.fixed<Position>();
  parser.list([&] { state.fields.push_back(parser.text()); });
  parser.list(
      [&] { state.readers.push_back({parser.text(), parser.fixed<Position>(), parser.flag()}); });
  parser.list([&] {
    std::string key = parser.text();
    state.notes[std::move(key)] = parser.text();
  });
  const bool readers_are_kept = std::ranges::all_of(
      state.readers, [&](const auto& reader) { return is_kept(reader.position, state.floor); });
  if (!parser.ended_exactly() || !readers_are_kept || !is_kept(state.floor, {}))
    return std::nullopt;
  return state;
}

uint32_t crc32c(Bytes bytes) {
  // ISA-L only reads the buffer, and leaves both inversions to its caller.
  auto* const data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U);
}

Bytes seal_commit(std::byte* start, CommitHeader& header, const State& state) {
  std::byte* const body = start + kCommitHeaderBytes;
  std::byte* const state_start = body + header.records_bytes;
  std::byte* end = state_start;
  encode_state(state, [&](Bytes piece) { end = copy_bytes(end, piece.data(), piece.size()); });
  header.state_bytes = static_cast<uint32_t>(end - state_start);
  header.body_checksum = crc32c({body, end});
  std::fill(end, start + header.size(), std::byte{0});
  std::byte* const after_header = store(start, StoredHeader{.commit = header});
  store(after_header - sizeof(uint32_t), header_checksum(start));
  return {start, header.size()};
}

std::optional<CommitHeader> parse_header(Bytes bytes, uint64_t salt, uint64_t offset) {
  const std::optional<StoredHeader> stored = load_header(bytes, salt);
  if (!stored || stored->version != kFormatVersion) return std::nullopt;
  const CommitHeader& header = stored->commit;
  if (header.offset != offset || header.end_record() < header.first_record) return std::nullopt;
  if (header.records_bytes > kMaxRecordsBytes || header.state_bytes > kMaxStateBytes) {
    return std::nullopt;
  }
  return header;
}

std::optional<uint32_t> foreign_version(Bytes bytes, uint64_t salt) {
  const std::optional<StoredHeader> stored = load_header(bytes, salt);
  if (!stored || stored->version == kFormatVersion) return std::nullopt;
  return stored->version;
}

bool has_intact_body(const CommitHeader& header, Bytes commit) {
  if (commit.size() < header.size()) return false;
  const size_t body_bytes = size_t{header.records_bytes} + header.state_bytes;
  return crc32c(commit.subspan(kCommitHeaderBytes, body_bytes)) == header.body_checksum;
}

bool has_valid_records(const CommitHeader& header, Bytes commit, size_t field_count) {
  Bytes rest = header.records(commit);
  for (uint32_t left = header.record_count; left > 0; --left) {
    if (rest.size() < kRecordHeaderBytes) return false;
    const size_t size = load<uint32_t>(rest.data());
    rest = rest.subspan(kRecordHeaderBytes);
    if (size > std::min(rest.size(), kMaxPayloadBytes)) return false;
    if (validate_payload(rest.first(size)) != field_count) return false;
    rest = rest.subspan(size);
  }
  return rest.empty();
}

}  // namespace millrace::channel
