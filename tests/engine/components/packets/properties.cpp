#include "tests/engine/components/packets/properties.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/components/packets/arbiter.h"
#include "engine/components/packets/capture_parser.h"
#include "engine/components/packets/unpacker.h"

namespace millrace::components::test {
namespace {

using namespace packets;

/// Follows an arbiter's output. A datagram is its number and count, and its time is its identity.
class Audit {
 public:
  explicit Audit(const Arbiter::Settings& settings) : settings_(settings), arbiter_(settings) {}

  void offer(size_t feed, Bytes payload, Duration now) {
    drain(now);
    const Datagram datagram{payload, Duration(++offered_)};
    if (arbiter_.offer(feed, datagram, now)) note(datagram);
  }

  void drain(Duration now) {
    while (const std::optional<Arbiter::Event> event = arbiter_.next(now)) {
      if (const auto* const gap = std::get_if<Arbiter::Gap>(&*event)) {
        step(gap->first, gap->count);
      } else {
        note(std::get<Datagram>(*event));
      }
    }
    const std::optional<Duration> deadline = arbiter_.deadline();
    is_sound = is_sound && arbiter_.held_bytes() <= settings_.buffer_bytes &&
               (!deadline || *deadline > now);
  }

  bool is_sound = true;

 private:
  void note(const Datagram& datagram) {
    is_sound = is_sound && seen_.insert(datagram.timestamp).second;
    step(settings_.sequence.read(datagram.payload),
         settings_.message_count ? settings_.message_count->read(datagram.payload) : 1);
  }

  void step(uint64_t first, uint64_t count) {
    const uint64_t restarts = arbiter_.counters().restarts;
    if (std::exchange(restarts_, restarts) != restarts) expected_.reset();
    is_sound = is_sound && count > 0 && first == expected_.value_or(first);
    expected_ = (first + count) & settings_.sequence.number.max();
  }

  Arbiter::Settings settings_;
  Arbiter arbiter_;
  int64_t offered_ = 0;
  std::set<Duration> seen_;
  std::optional<uint64_t> expected_;
  uint64_t restarts_ = 0;
};

/// Nothing if a payload lies outside its frame.
std::optional<std::string> transcript_of(std::string_view file, size_t piece_bytes) {
  std::string transcript;
  CaptureParser parser;
  try {
    for (size_t at = 0; at < file.size(); at += piece_bytes) {
      parser.add(as_bytes(file.substr(at, piece_bytes)));
      while (const std::optional<CapturedFrame> frame = parser.next()) {
        const Bytes payload = dissect(frame->link, frame->bytes).payload;
        if (payload.data() + payload.size() > frame->bytes.data() + frame->bytes.size()) return {};
        transcript.append(std::to_string(frame->timestamp.count())).append(as_text(payload));
      }
    }
    return transcript.append(std::to_string(parser.finish()));
  } catch (const CaptureError& error) {
    return transcript.append(error.what());
  }
}

std::string take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return std::string(line);
}

Options take_layout(std::string_view& input) {
  constexpr size_t kMaxFields = 16;
  Options options;
  options.set("byte_order", std::string("little"));
  if (std::string prefix = take_line(input); !prefix.empty()) options.set("length_prefix", prefix);
  if (std::string count = take_line(input); !count.empty()) {
    options.set("header", Options::Pairs{{"_count", count}});
    options.set("message_count", std::string("_count"));
  }
  Options::Pairs fields;
  for (std::string line; fields.size() < kMaxFields && !(line = take_line(input)).empty();) {
    fields.emplace_back(std::to_string(fields.size()), line);
  }
  options.set("fields", fields);
  return options;
}

bool survives_writing(const WireField& field, const Value& value) {
  // A double holds no more than 15 digits exactly, and NaN equals nothing.
  if ((field.scale != 0 && field.size > 6) || (value.is_real() && std::isnan(value.as_double()))) {
    return true;
  }
  std::string record(field.end(), '\0');
  Value again;
  return !field.write(value, record) && !field.read(as_bytes(record), again) && again == value;
}

}  // namespace

bool arbiter_keeps_its_promises(std::string_view input) {
  constexpr size_t kStepBytes = 4;
  if (input.empty()) return true;
  const auto choice = static_cast<uint8_t>(input.front());
  Arbiter::Settings settings{.sequence = {{1U + (choice & 1U), ByteOrder::little}, 0},
                             .feeds = (choice & 2U) != 0 ? 2U : 1U,
                             .gap_wait = std::chrono::milliseconds(50),
                             .reorder_wait = std::chrono::milliseconds(choice & 4U),
                             .buffer_bytes = 2 * kKiB};
  if ((choice & 8U) != 0) settings.message_count = PlacedNumber{{}, 2};
  Audit audit(settings);
  Duration now{};
  for (size_t at = 1; at + kStepBytes <= input.size(); at += kStepBytes) {
    const auto lead = static_cast<uint8_t>(input[at]);
    now += std::chrono::microseconds(100) * (lead / 2) * (lead / 2);
    audit.offer(lead % settings.feeds, as_bytes(input.substr(at + 1, kStepBytes - 1)), now);
  }
  audit.drain(Arbiter::kEndOfInput);
  return audit.is_sound;
}

bool capture_reads_alike_in_any_pieces(std::string_view file) {
  const std::optional<std::string> whole = transcript_of(file, std::max<size_t>(file.size(), 1));
  return whole && whole == transcript_of(file, 1 + file.size() % 23);
}

bool layout_is_sound(std::string_view input) {
  Diagnostics found;
  const Layout layout = Layout::read(take_layout(input), found);
  if (found.has_errors()) {
    return std::ranges::none_of(found.all(), [](const auto& one) { return one.remedy.empty(); });
  }
  Unpacker unpacker(layout);
  unpacker.start(as_bytes(input));
  size_t messages = 0;
  for (std::vector<Value> values; unpacker.next(values); values.clear()) {
    if (++messages > input.size() + 1) return false;
    auto value = values.begin();
    for (const WireField& field : layout.message.fields) {
      if (field.is_visible() && !survives_writing(field, *value++)) return false;
    }
  }
  return true;
}

}  // namespace millrace::components::test
