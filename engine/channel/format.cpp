#include "engine/channel/format.h"

#include <fmt/format.h>
#include <nmmintrin.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "net/isal_crc.h"

namespace millrace::channel {
namespace {

constexpr uint32_t kCheckpointMagic = 0x5043524d;  // "MRCP"
constexpr uint32_t kLabelMagic = 0x424c524d;       // "MRLB"
constexpr size_t kHexDigits = 16;
/// Below this, one chain of instructions beats ISA-L's setting up of three.
constexpr size_t kShortChecksumBytes = 256;

/// Starts a checkpoint or a label.
struct Envelope {
  uint32_t magic = 0;
  uint32_t version = kFormatVersion;
  uint32_t body_bytes = 0;
  uint32_t body_checksum = 0;
};
static_assert(std::has_unique_object_representations_v<CheckpointHeader>, "it has no padding");

void seal_envelope(std::byte* start, uint32_t magic, size_t body_bytes) {
  store(start, Envelope{.magic = magic,
                        .body_bytes = static_cast<uint32_t>(body_bytes),
                        .body_checksum = crc32c({start + sizeof(Envelope), body_bytes})});
}

std::optional<Bytes> open_envelope(Bytes bytes, uint32_t magic) {
  if (bytes.size() < sizeof(Envelope)) return std::nullopt;
  const auto envelope = load<Envelope>(bytes.data());
  const Bytes rest = bytes.subspan(sizeof(Envelope));
  if (envelope.magic != magic || envelope.version != kFormatVersion ||
      envelope.body_bytes > rest.size() ||
      envelope.body_checksum != crc32c(rest.first(envelope.body_bytes))) {
    return std::nullopt;
  }
  return rest.first(envelope.body_bytes);
}

class Encoder {
 public:
  explicit Encoder(std::string& to) : to_(to) { to_.clear(); }

  template <typename T>
  void fixed(const T& value) {
    to_.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
  void count(size_t items) { fixed(static_cast<uint32_t>(items)); }
  void text(std::string_view value) {
    count(value.size());
    to_.append(value);
  }
  void texts(const std::vector<std::string>& values) {
    count(values.size());
    for (const std::string& value : values) text(value);
  }
  void position(const Position& value, size_t directories) {
    fixed(value.record);
    for (size_t i = 0; i < directories; ++i) fixed(value.places[i]);
  }

 private:
  std::string& to_;
};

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
  Position position(size_t directories) {
    Position value{.record = fixed<uint64_t>()};
    for (size_t i = 0; i < directories; ++i) value.places[i] = fixed<Place>();
    return value;
  }

 private:
  Bytes rest_;
  bool overran_ = false;
};

bool is_aligned(const Places& places) {
  return std::ranges::all_of(places, [](Place place) { return place.offset % kBlockBytes == 0; });
}

bool is_consistent(const State& state) {
  uint64_t previous_end = 0;
  for (const RecordRange& lost : state.losses) {
    if (lost.first < previous_end || lost.end <= lost.first) return false;
    previous_end = lost.end;
  }
  return state.losses.size() <= kMaxLosses && is_aligned(state.floor.places) &&
         std::ranges::all_of(state.readers, [&](const ReaderState& reader) {
           return is_aligned(reader.position.places) &&
                  reader.position.record >= state.floor.record;
         });
}

std::optional<State> decode_open(Bytes bytes) {
  Parser parser(bytes);
  State state{.directories = parser.fixed<uint32_t>(), .finished = parser.flag()};
  if (state.directories == 0 || state.directories > kMaxDirectories) return std::nullopt;
  state.floor = parser.position(state.directories);
  parser.list([&] {
    state.readers.push_back({parser.text(), parser.position(state.directories), parser.flag()});
  });
  state.lost_records = parser.fixed<uint64_t>();
  parser.list([&] { state.losses.push_back(parser.fixed<RecordRange>()); });
  if (!parser.ended_exactly() || !is_consistent(state)) return std::nullopt;
  return state;
}

bool decode_secret(Bytes bytes, State& state) {
  Parser parser(bytes);
  parser.list([&] { state.fields.push_back(parser.text()); });
  parser.list([&] {
    std::string key = parser.text();
    state.notes[std::move(key)] = parser.text();
  });
  return parser.ended_exactly();
}

/// Zero if there are no digits there.
uint64_t number_at(std::string_view name, size_t start, size_t digits, int base = 16) {
  const std::string_view text = name.substr(std::min(start, name.size()), digits);
  uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

}  // namespace

uint32_t crc32c(Bytes bytes, uint32_t seed) {
  if (bytes.size() >= kShortChecksumBytes)
    return ~net::isal_crc32c(bytes.data(), bytes.size(), ~seed);
  uint64_t wide = ~seed;
  for (; bytes.size() >= sizeof(uint64_t); bytes = bytes.subspan(sizeof(uint64_t))) {
    wide = _mm_crc32_u64(wide, load<uint64_t>(bytes.data()));
  }
  auto crc = static_cast<uint32_t>(wide);
  if (bytes.size() >= sizeof(uint32_t)) {
    crc = _mm_crc32_u32(crc, load<uint32_t>(bytes.data()));
    bytes = bytes.subspan(sizeof(uint32_t));
  }
  for (const std::byte byte : bytes) crc = _mm_crc32_u8(crc, std::to_integer<uint8_t>(byte));
  return ~crc;
}

SegmentName::SegmentName(const SegmentId& id) {
  char* end = fmt::format_to(text_.data(), "{:016x}-", id.number);
  for (const std::byte byte : id.salt) end = fmt::format_to(end, "{:02x}", static_cast<int>(byte));
  if (id.key != kNoKey) end = fmt::format_to(end, "-{:016x}", id.key);
  fmt::format_to(end, ".seg");
}

std::optional<SegmentId> parse_segment_name(std::string_view name) {
  constexpr size_t kSaltAt = kHexDigits + 1;
  constexpr size_t kKeyAt = kSaltAt + 2 * sizeof(Salt) + 1;
  SegmentId id{.number = number_at(name, 0, kHexDigits),
               .key = number_at(name, kKeyAt, kHexDigits)};
  for (size_t i = 0; i < id.salt.size(); ++i) {
    id.salt[i] = static_cast<std::byte>(number_at(name, kSaltAt + 2 * i, 2));
  }
  if (name != SegmentName(id).c_str()) return std::nullopt;
  return id;
}

bool is_version_1_segment(std::string_view name) {
  return name == fmt::format("{:016x}-{:016x}.seg", number_at(name, 0, kHexDigits),
                             number_at(name, kHexDigits + 1, kHexDigits));
}

uint64_t State::uncounted(RecordRange lost) const {
  uint64_t count = lost.end - lost.first;
  for (const RecordRange& known : losses) {
    const uint64_t first = std::max(known.first, lost.first);
    count -= std::max(std::min(known.end, lost.end), first) - first;
  }
  return count;
}

uint64_t State::count_loss(RecordRange lost) {
  const uint64_t count = uncounted(lost);
  lost_records += count;
  std::erase_if(losses, [&](const RecordRange& known) {
    if (known.end < lost.first || known.first > lost.end) return false;
    lost = {std::min(lost.first, known.first), std::max(lost.end, known.end)};
    return true;
  });
  losses.insert(std::ranges::upper_bound(losses, lost.first, {}, &RecordRange::first), lost);
  if (losses.size() > kMaxLosses) {
    // A later loss between these two would go uncounted, but none is ever counted twice.
    losses[1].first = losses[0].first;
    losses.erase(losses.begin());
  }
  return count;
}

void EncodedState::encode_open(const State& state) {
  Encoder encoder(open);
  encoder.fixed(state.directories);
  encoder.fixed(static_cast<uint8_t>(state.finished));
  encoder.position(state.floor, state.directories);
  encoder.count(state.readers.size());
  for (const ReaderState& reader : state.readers) {
    encoder.text(reader.name);
    encoder.position(reader.position, state.directories);
    encoder.fixed(static_cast<uint8_t>(reader.moved));
  }
  encoder.fixed(state.lost_records);
  encoder.count(state.losses.size());
  for (const RecordRange& lost : state.losses) encoder.fixed(lost);
}

void EncodedState::encode_secret(const State& state) {
  Encoder encoder(secret);
  encoder.texts(state.fields);
  encoder.count(state.notes.size());
  for (const auto& [key, note] : state.notes) {
    encoder.text(key);
    encoder.text(note);
  }
}

EncodedState EncodedState::of(const State& state) {
  EncodedState encoded;
  encoded.encode_open(state);
  encoded.encode_secret(state);
  return encoded;
}

size_t EncodedState::stored_size(bool encrypted) const {
  return sizeof(uint32_t) + open.size() + secret.size() + (encrypted ? kTagBytes : 0);
}

void EncodedState::store_at(std::byte* to, const std::byte* vouched, Cipher* cipher,
                            uint64_t counter) const {
  to = store(to, static_cast<uint32_t>(open.size()));
  to = std::ranges::copy(as_bytes(open), to).out;
  std::ranges::copy(as_bytes(secret), to);
  if (cipher != nullptr) cipher->seal(counter, {vouched, to}, {to, secret.size()});
}

size_t stored_size_bound(const State& state) {
  return EncodedState::of(state).stored_size(true) +
         (kMaxLosses - state.losses.size()) * sizeof(RecordRange);
}

std::optional<State> load_state(Bytes bytes, size_t prefix_bytes, bool encrypted, Cipher* cipher,
                                uint64_t counter) {
  Parser parser(bytes);
  parser.take(prefix_bytes);
  const Bytes open = parser.take(parser.fixed<uint32_t>());
  std::optional<State> state = decode_open(open);
  if (!state || (encrypted && cipher == nullptr)) return state;
  const Bytes vouched = bytes.first(prefix_bytes + sizeof(uint32_t) + open.size());
  std::vector<std::byte> secret(bytes.begin() + std::ssize(vouched), bytes.end());
  if (encrypted) {
    if (secret.size() < kTagBytes) return std::nullopt;
    const size_t text_bytes = secret.size() - kTagBytes;
    if (!cipher->open(counter, vouched, {secret.data(), text_bytes})) return std::nullopt;
    secret.resize(text_bytes);
  }
  return decode_secret(secret, *state) ? state : std::nullopt;
}

std::optional<State> decode_state(const EncodedState& encoded) {
  std::optional<State> state = decode_open(as_bytes(encoded.open));
  return state && decode_secret(as_bytes(encoded.secret), *state) ? state : std::nullopt;
}

size_t checkpoint_size(const EncodedState& state, bool encrypted) {
  return round_up(sizeof(Envelope) + sizeof(CheckpointHeader) + state.stored_size(encrypted),
                  kBlockBytes);
}

void seal_checkpoint(MutableBytes to, const CheckpointHeader& header, const EncodedState& state,
                     Cipher* cipher) {
  std::ranges::fill(to, std::byte{0});
  std::byte* const body = to.data() + sizeof(Envelope);
  state.store_at(store(body, header), body, cipher, header.serial);
  seal_envelope(to.data(), kCheckpointMagic, sizeof(header) + state.stored_size(cipher != nullptr));
}

std::optional<Checkpoint> parse_checkpoint(Bytes bytes, const KeyRing& keys) {
  const std::optional<Bytes> body = open_envelope(bytes, kCheckpointMagic);
  if (!body || body->size() < sizeof(CheckpointHeader)) return std::nullopt;
  const auto header = load<CheckpointHeader>(body->data());
  std::optional<Cipher> cipher = keys.cipher(header.key, header.salt);
  std::optional<State> state = load_state(*body, sizeof(header), header.key != kNoKey,
                                          cipher ? &*cipher : nullptr, header.serial);
  if (!state || !is_aligned(header.end.tails)) return std::nullopt;
  return Checkpoint{header, std::move(*state)};
}

std::string LabelName::text() const {
  return fmt::format("log-v{}-{:016x}-{}", version, log_id, index);
}

std::optional<LabelName> parse_label_name(std::string_view name) {
  constexpr size_t kVersionAt = std::string_view("log-v").size();
  const size_t id_at = name.find('-', kVersionAt) + 1;
  const LabelName label{static_cast<uint32_t>(number_at(name, kVersionAt, 9, 10)),
                        number_at(name, id_at, kHexDigits),
                        static_cast<uint32_t>(number_at(name, id_at + kHexDigits + 1, 2, 10))};
  if (name != label.text() || label.index >= kMaxDirectories) return std::nullopt;
  return label;
}

std::string encode_label(const Label& label) {
  std::string bytes;
  Encoder encoder(bytes);
  encoder.fixed(Envelope{});
  encoder.text(label.channel);
  encoder.texts(label.data);
  encoder.text(label.checkpoint);
  encoder.text(label.backup);
  seal_envelope(reinterpret_cast<std::byte*>(bytes.data()), kLabelMagic,
                bytes.size() - sizeof(Envelope));
  return bytes;
}

std::optional<Label> parse_label(Bytes bytes) {
  Parser parser(open_envelope(bytes, kLabelMagic).value_or(Bytes{}));
  Label label{.channel = parser.text()};
  parser.list([&] { label.data.push_back(parser.text()); });
  label.checkpoint = parser.text();
  label.backup = parser.text();
  if (!parser.ended_exactly() || label.data.size() > kMaxDirectories) return std::nullopt;
  return label;
}

}  // namespace millrace::channel
