#include "engine/components/packets/feed_output.h"

#include <fmt/core.h>

#include "engine/components/packets/checks.h"
#include "engine/components/packets/wire_field.h"
#include "engine/components/sockets/shared_port.h"

namespace millrace::components::packets {
namespace {

using Format = FeedSettings::Format;

constexpr StreamId kGapStream{1};
constexpr double kMaxWaitNanoseconds = 3600e9;

/// Reports how much a total that is kept elsewhere has risen.
class Tally final : public Metric {
 public:
  explicit Tally(const uint64_t& total) : total_(total) {}

  void collect(const std::string& name, MetricPoints& points) override {
    points.push_back({name, static_cast<double>(total_ - std::exchange(told_, total_)), true});
  }

 private:
  const uint64_t& total_;
  uint64_t told_ = 0;
};

std::string_view without_newline(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

// A line loses its last line feed, which would damage one binary datagram in 256.
Format format_of(const Options& options) {
  if (options.has("sequence") && !options.is_explicit("format")) return Format::bytes;
  if (options.text("format") == "bytes") return Format::bytes;
  return options.text("format") == "lines" ? Format::lines : Format::line;
}

std::optional<PlacedNumber> read_placed(const Options& options, std::string_view key,
                                        Diagnostics& found) try {
  if (!options.has(key)) return std::nullopt;
  const WireField field = WireField::parse_counter(options.text(key), std::nullopt,
                                                   "write an unsigned type with its byte order and "
                                                   "offset, such as `u32be at 4` or `u16le at 0`");
  constexpr size_t kMaxDatagramBytes = 65'527;
  if (field.end() > kMaxDatagramBytes) {
    throw LayoutError("lies past the end of any datagram", "count from the start of its payload");
  }
  return PlacedNumber{field.number(), field.offset};
} catch (const LayoutError& error) {
  report(error, fmt::format("`{}`", key), options.where(key), found);
  return std::nullopt;
}

}  // namespace

FeedSettings FeedSettings::read(const Options& options, Diagnostics& found) {
  check_needs(options, {"address_b", "message_count", "gap_wait", "reorder_wait", "gap_buffer"},
              "sequence", found);
  check_needs(options, {"end_of_session"}, "message_count", found);
  FeedSettings settings{.format = format_of(options),
                        .has_peer = options.boolean("peer"),
                        .has_timestamp = options.boolean("timestamp"),
                        .ends_with_session = options.boolean("end_of_session")};
  const std::optional<PlacedNumber> sequence = read_placed(options, "sequence", found);
  const std::optional<PlacedNumber> count = read_placed(options, "message_count", found);
  if (!sequence) return settings;
  if (count && count->offset < sequence->end() && sequence->offset < count->end()) {
    found.error(options.where("message_count"), "`message_count` overlaps `sequence`",
                "give each its offset, as in `u16be at 18`");
  }
  if (options.is_explicit("reorder_wait") &&
      options.duration("reorder_wait") > options.duration("gap_wait")) {
    found.error(options.where("reorder_wait"), "`reorder_wait` is longer than `gap_wait`",
                "raise `gap_wait`, which bounds every wait");
  }
  settings.arbiter = {.sequence = *sequence,
                      .message_count = count,
                      .feeds = options.has("address_b") ? 2U : 1U,
                      .gap_wait = options.duration("gap_wait"),
                      .reorder_wait = options.duration("reorder_wait"),
                      .buffer_bytes = static_cast<size_t>(options.integer("gap_buffer"))};
  return settings;
}

FeedSettings FeedSettings::read(const Options& options) {
  Diagnostics ignored;
  return read(options, ignored);
}

void add_feed_options(std::vector<OptionSpec>& specs, std::string usual_format) {
  specs.insert(
      specs.end(),
      {{.name = "format",
        .type = OptionType::choice,
        .help =
            "What a datagram becomes: one `line`, without a trailing LF or CRLF; a tuple for "
            "each of its `lines`; or its `bytes`, unchanged, which is the default with `sequence`.",
        .fallback = std::move(usual_format),
        .choices = {"line", "lines", "bytes"}},
       peer_option(),
       {.name = "timestamp",
        .type = OptionType::boolean,
        .help = "Adds the field `timestamp`: when it was received, in nanoseconds since 1970.",
        .fallback = "false"},
       {.name = "sequence",
        .help = "The type and offset of each datagram's number, such as `u64be at 10`. Datagrams "
                "are then emitted once each and in order, and missing ones are told of on `gaps`."},
       {.name = "message_count",
        .help = "The type and offset of a count of messages, if `sequence` numbers a datagram's "
                "first message and not the datagram."},
       {.name = "gap_wait",
        .type = OptionType::duration,
        .help = "The longest wait for a missing datagram.",
        .fallback = "50ms",
        .max = kMaxWaitNanoseconds},
       {.name = "reorder_wait",
        .type = OptionType::duration,
        .help = "The wait for a missing datagram once every feed has passed it.",
        .fallback = "0s",
        .max = kMaxWaitNanoseconds},
       {.name = "gap_buffer",
        .type = OptionType::size,
        .help = "The most that may queue behind a missing datagram. Past it, the wait ends.",
        .fallback = "16MiB",
        .min = 64 * kKiB,
        .max = 4096 * kMiB},
       {.name = "end_of_session",
        .type = OptionType::boolean,
        .help = "The input ends at a datagram whose `message_count` is all ones, as in MoldUDP64.",
        .fallback = "false"}});
}

std::vector<StreamSpec> feed_outputs(const Options& options) {
  std::vector<StreamSpec> streams{
      stream_with_peer(format_of(options) == Format::bytes ? "bytes" : "line", options)};
  if (options.boolean("timestamp")) streams.front().fields.emplace_back("timestamp");
  if (options.has("sequence")) streams.push_back({.name = "gaps", .fields = {"first", "count"}});
  return streams;
}

FeedOutput::FeedOutput(const FeedSettings& settings) : settings_(settings) {
  if (settings.arbiter) arbiter_.emplace(*settings.arbiter);
}

void FeedOutput::open(TaskContext& context, uint64_t skipped) {
  context_ = &context;
  skipped_ = to_skip_ = skipped;
  outbox_.open(context);
  if (arbiter_) add_metrics(context.metrics());
}

void FeedOutput::add_metrics(Metrics& metrics) const {
  const Arbiter::Counters& counters = arbiter_->counters();
  metrics.add<Tally>("gaps", counters.gaps);
  metrics.add<Tally>("missed", counters.missed);
  metrics.add<Tally>("duplicates", counters.duplicates);
  metrics.add<Tally>("malformed", counters.malformed);
  metrics.add<Tally>("strays", counters.strays);
  metrics.add<Tally>("restarts", counters.restarts);
  if (settings_.arbiter->feeds == 1) return;
  metrics.add<Tally>("from_a", counters.wins[0]);
  metrics.add<Tally>("from_b", counters.wins[1]);
}

void FeedOutput::advance_to(Duration time, std::optional<Instant> due) {
  time_ = std::max(time_, time);
  due_ = due;
}

std::optional<Next> FeedOutput::catch_up(SpoutCollector& out) {
  outbox_.replay(out);
  while (out.has_room()) {
    if (outbox_.is_full() && !is_stopping_) return Next::waiting;
    if (unsent_) {
      emit_record(out);
      continue;
    }
    if (!arbiter_) return std::nullopt;
    if (has_session_ended()) return Next::exhausted;
    const std::optional<Arbiter::Event> event = arbiter_->next(time_);
    if (!event) return has_session_ended() ? std::optional(Next::exhausted) : std::nullopt;
    if (const auto* const gap = std::get_if<Arbiter::Gap>(&*event)) {
      emit_gap(*gap, out);
    } else {
      begin(std::get<Datagram>(*event));
    }
  }
  return Next::more;
}

bool FeedOutput::has_session_ended() const {
  return settings_.ends_with_session && arbiter_->has_reached_end();
}

void FeedOutput::offer(size_t feed, const Datagram& datagram) {
  if (!arbiter_ || arbiter_->offer(feed, datagram, time_)) return begin(datagram);
  if (!has_doubted_numbering_) check_numbering();
}

// With a wrong offset or byte order, next to nothing is emitted, and there need be no gap to say
// so.
void FeedOutput::check_numbering() {
  constexpr uint64_t kLeastEvidence = 8;
  const uint64_t unplaced = arbiter_->unplaced();
  const auto& wins = arbiter_->counters().wins;
  if (unplaced < kLeastEvidence || unplaced <= wins[0] + wins[1]) return;
  has_doubted_numbering_ = true;
  logging::warn(fmt::format(
      "{} leaves out most datagrams, as their numbers do not follow on; check the type, byte order "
      "and offset of `sequence`{}",
      in_quotes(context_->component()),
      settings_.arbiter->message_count ? " and `message_count`" : ""));
}

std::optional<Duration> FeedOutput::deadline() const {
  return arbiter_ ? arbiter_->deadline() : std::nullopt;
}

void FeedOutput::begin(const Datagram& datagram) {
  unsent_ = as_text(datagram.payload);
  value_count_ = 1;
  if (settings_.has_peer) values_[value_count_++] = datagram.peer.format(peer_text_);
  if (settings_.has_timestamp) values_[value_count_++] = datagram.timestamp.count();
}

void FeedOutput::emit_record(SpoutCollector& out) {
  const size_t newline =
      settings_.format == Format::lines ? unsent_->find('\n') : std::string_view::npos;
  const std::string_view record =
      newline == std::string_view::npos ? *unsent_ : unsent_->substr(0, newline + 1);
  unsent_->remove_prefix(record.size());
  if (unsent_->empty()) unsent_.reset();
  values_[0] =
      settings_.format == Format::bytes ? Value(as_bytes(record)) : Value(without_newline(record));
  emit(std::span<const Value>(values_.data(), value_count_), StreamId{}, out);
}

void FeedOutput::emit_gap(const Arbiter::Gap& gap, SpoutCollector& out) {
  if (!std::exchange(has_met_gap_, true) && !context_->is_read(kGapStream)) {
    logging::warn(
        fmt::format("{} has a gap of {} from the number {}; its stream `gaps` has them all",
                    in_quotes(context_->component()), gap.count, gap.first));
  }
  emit({static_cast<int64_t>(gap.first), static_cast<int64_t>(gap.count)}, kGapStream, out);
}

void FeedOutput::emit(Values values, StreamId stream, SpoutCollector& out) {
  if (to_skip_ > 0) {
    --to_skip_;
  } else {
    outbox_.emit(values, {.due = due_, .route = {stream}}, out);
  }
}

}  // namespace millrace::components::packets
