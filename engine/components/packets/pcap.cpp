#include "engine/components/packets/pcap.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/components/packets/capture_reader.h"
#include "engine/components/packets/endpoint.h"
#include "engine/components/packets/feed_output.h"

namespace millrace::components {
namespace packets {
namespace {

using Kind = Dissection::Kind;

constexpr double kMinSpeed = 0.001;

/// As stored. The same capture and options give the same tuples, so a count of them is a position.
struct [[gnu::packed]] Position {
  static constexpr uint8_t kVersion = 1;

  uint8_t version = kVersion;
  uint64_t tuples = 0;
};

struct PcapSettings {
  FeedSettings feed;
  std::vector<Endpoint> endpoints;  // None selects all.
  std::shared_ptr<const InputFiles> inputs;
  double speed = 0;
};

/// What could not be read of the frame counts as a match.
bool matches(const Endpoint& wanted, const Dissection& frame) {
  if (!frame.source || !frame.destination) return true;
  const SocketAddress& to = *frame.destination;
  const bool is_port_unknown = frame.kind != Kind::datagram && to.port() == 0;
  return (is_port_unknown || to.port() == wanted.address.port()) &&
         (wanted.address.is_any_host() || to.has_host_of(wanted.address)) &&
         (!wanted.source || frame.source->has_host_of(*wanted.source));
}

/// Waits are measured in the capture's own times, so the tuples are the same at any speed.
class PcapSpout final : public Spout {
 public:
  explicit PcapSpout(PcapSettings settings)
      : settings_(std::move(settings)), output_(settings_.feed) {}

  void open(TaskContext& context) override {
    context_ = &context;
    settings_.inputs->check_can_replay(context);
    output_.open(context, stored_tuples());
    reader_.emplace(*settings_.inputs, context.io());
    ignored_ = &context.metrics().add<CountMetric>("ignored");
    fragments_ = &context.metrics().add<CountMetric>("fragments");
    bad_records_ = &context.metrics().add<CountMetric>("bad_records");
  }

  void activate() override { origin_.reset(); }

  Next next(SpoutCollector& out) override {
    for (size_t step = 0; step < FeedOutput::kDatagramsPerCall; ++step) {
      if (const std::optional<Next> next = output_.catch_up(out)) return *next;
      if (has_input_ended_) return Next::exhausted;
      if (!(head_ ? play_head() : read(out))) return Next::waiting;
    }
    return Next::more;
  }

  void ack(MessageId id) override { output_.ack(id); }
  void fail(MessageId id) override { output_.fail(id); }

  bool begin_stop() override {
    if (settings_.inputs->identity()) return false;
    reader_->stop();
    output_.begin_stop();
    settings_.speed = 0;
    is_stopping_ = true;
    return true;
  }

  void save_position(PositionOf which, std::string& to) const override {
    if (!settings_.inputs->identity()) return;
    const Position position{.tuples = output_.position(which)};
    to += as_text(std::as_bytes(std::span(&position, 1)));
  }

 private:
  /// The next datagram to be offered.
  struct Head {
    size_t feed = 0;
    Datagram datagram;
    Duration time{};
    bool is_due = false;
  };
  /// One moment, on the task's clock and on the capture's.
  struct Origin {
    Instant started;
    Duration time;
  };

  uint64_t stored_tuples() const {
    const std::string stored = context_->stored_position().value_or("");
    if (stored.empty() || !settings_.inputs->identity()) return 0;
    if (stored.size() == sizeof(Position) && stored.front() == Position::kVersion) {
      return load<Position>(as_bytes(stored).data()).tuples;
    }
    throw FatalError(settings_.inputs->where(), "the stored position is not one of a capture",
                     "run with --fresh to start over");
  }

  /// Takes one step towards offering the head. False if it must wait.
  bool play_head() {
    if (head_->is_due) {
      output_.offer(head_->feed, head_->datagram);
      head_.reset();
      return true;
    }
    const Duration time = std::min(head_->time, output_.deadline().value_or(head_->time));
    const std::optional<Instant> due = due_time(time);
    if (due && *due > context_->now()) {
      context_->wake_at(*due);
      return false;
    }
    output_.advance_to(time, due);
    head_->is_due = time == head_->time;
    return true;
  }

  std::optional<Instant> due_time(Duration time) {
    constexpr double kLongestNanoseconds = 1e18;
    if (settings_.speed == 0 || output_.is_skipping()) return std::nullopt;
    if (!origin_) origin_ = {context_->now(), time};
    const double later = static_cast<double>((time - origin_->time).count()) / settings_.speed;
    return origin_->started + Duration(static_cast<int64_t>(std::min(later, kLongestNanoseconds)));
  }

  /// Takes one frame. False if it must wait.
  bool read(SpoutCollector& out) {
    const std::optional<CaptureReader::Item> item = reader_->next();
    if (!item && !reader_->is_exhausted()) return false;
    if (!item) {
      end_input();
    } else if (const auto* const frame = std::get_if<CapturedFrame>(&*item)) {
      take(*frame, out);
    } else {
      reject(reader_->frames_read() + 1,
             fmt::format("the capture is cut off, {} bytes into this packet's record",
                         std::get<CaptureReader::CutOff>(*item).bytes),
             out);
    }
    return true;
  }

  void take(const CapturedFrame& frame, SpoutCollector& out) {
    const Dissection found = dissect(frame.link, frame.bytes);
    const std::optional<size_t> feed = feed_of(found);
    if (!feed) return ignored_->add();
    has_found_any_ = true;
    if (found.kind == Kind::datagram) {
      head_ = {
          *feed, {found.payload, frame.timestamp, *found.source}, clock_.follow(frame.timestamp)};
    } else if (found.kind == Kind::fragment) {
      count_fragment();
    } else if (found.kind == Kind::cut_short && frame.bytes.size() < frame.original_bytes) {
      reject(reader_->frames_read(),
             fmt::format("it is truncated to {} of its {} bytes; capture with `-s 0`",
                         frame.bytes.size(), frame.original_bytes),
             out);
    } else {
      reject(reader_->frames_read(), "the lengths in its headers do not fit it", out);
    }
  }

  std::optional<size_t> feed_of(const Dissection& found) const {
    if (found.kind == Kind::other) return std::nullopt;
    if (settings_.endpoints.empty()) return 0;
    for (size_t feed = 0; feed < settings_.endpoints.size(); ++feed) {
      if (matches(settings_.endpoints[feed], found)) return feed;
    }
    return std::nullopt;
  }

  void count_fragment() {
    fragments_->add();
    if (std::exchange(has_met_fragment_, true)) return;
    logging::warn(
        fmt::format("packet {} of {} is an IP fragment. Fragments are left out, and counted "
                    "in the metric `fragments`",
                    reader_->frames_read(), reader_->file().describe()));
  }

  void reject(uint64_t packet, const std::string& error, SpoutCollector& out) {
    const std::string file = reader_->file().name();
    if (!output_.is_skipping()) {
      bad_records_->add();
      out.report_error(fmt::format("{}: packet {}: {}", file, packet, error));
    }
    output_.emit({file, packet, error}, context_->stream("errors"), out);
  }

  void end_input() {
    has_input_ended_ = true;
    output_.end_input();
    if (has_found_any_ || is_stopping_) return;
    logging::warn(fmt::format("{} found no UDP datagram{}", in_quotes(context_->component()),
                              settings_.endpoints.empty() ? "" : " for its `address`"));
  }

  PcapSettings settings_;
  FeedOutput output_;
  TaskContext* context_ = nullptr;
  std::optional<CaptureReader> reader_;
  std::optional<Head> head_;
  SteadyTime clock_;
  std::optional<Origin> origin_;
  CountMetric* ignored_ = nullptr;
  CountMetric* fragments_ = nullptr;
  CountMetric* bad_records_ = nullptr;
  bool has_found_any_ = false;
  bool has_met_fragment_ = false;
  bool has_input_ended_ = false;
  bool is_stopping_ = false;
};

/// The options that decide which tuples there are count as part of the input.
std::optional<std::string> identity_of(const InputFiles& inputs, const Options& options) {
  std::optional<std::string> identity = inputs.identity();
  if (!identity) return identity;
  for (const std::string_view key :
       {"address", "source", "address_b", "source_b", "format", "sequence", "message_count"}) {
    if (options.has(key)) *identity += fmt::format("{} {}\n", key, options.text(key));
  }
  *identity += fmt::format("{} {} {} {}", options.duration("gap_wait").count(),
                           options.duration("reorder_wait").count(), options.integer("gap_buffer"),
                           options.boolean("end_of_session"));
  return identity;
}

TaskFactory configure(const Options& options) {
  const PcapSettings settings{.feed = FeedSettings::read(options),
                              .endpoints = read_endpoints(options, Use::select_from_capture),
                              .inputs = std::make_shared<InputFiles>(
                                  options.text("path"), options.where("path"), Reading::records),
                              .speed = options.number("speed")};
  return {.make_spout = [settings] { return std::make_unique<PcapSpout>(settings); },
          .input_identity = identity_of(*settings.inputs, options)};
}

std::vector<StreamSpec> outputs(const Options& options) {
  std::vector<StreamSpec> streams = feed_outputs(options);
  streams.push_back({.name = "errors", .fields = {"file", "packet", "error"}});
  return streams;
}

void check(const Options& options, std::span<const StreamSpec> /*inputs*/, Diagnostics& found) {
  FeedSettings::read(options, found);
  read_endpoints(options, Use::select_from_capture, found);
  if (options.number("speed") > 0 && options.number("speed") < kMinSpeed) {
    found.error(options.where("speed"), "`speed` is too low",
                "write 0.001 or more, or 0 for flat out");
  }
}

std::vector<OptionSpec> option_specs() {
  std::vector<OptionSpec> specs{
      {.name = "path",
       .type = OptionType::input_path,
       .help = "A pcap or pcapng file, a glob, a pipe, or - for standard input.",
       .required = true},
      {.name = "speed",
       .type = OptionType::number,
       .help = "1 keeps the capture's own pace, and 2 is twice as fast; 0 means flat out.",
       .fallback = "0",
       .max = 1e9},
      {.name = "address",
       .help = "Takes only the datagrams to this `HOST:PORT`, or to this port of any host."},
      {.name = "source", .help = "Takes only the datagrams from this host."},
      {.name = "address_b", .help = "Where feed B, a second copy of a numbered feed, was sent."}};
  specs.push_back(option_for_b(specs[3]));
  add_feed_options(specs, "bytes");
  return specs;
}

}  // namespace
}  // namespace packets

ComponentType pcap_component() {
  return {{.type = "pcap",
           .role = Role::spout,
           .help = "Replays the UDP datagrams of a capture, as the `udp` spout would emit them.",
           .emits_help = "what the `udp` spout does. On `errors`: `file`, `packet`, `error`",
           .options = packets::option_specs(),
           .outputs = packets::outputs,
           .check = packets::check,
           .single_task = true,
           .load = 0.3,
           .exactly_once_obstacle = obstacle_to_rereading},
          packets::configure};
}

}  // namespace millrace::components
