// What the spouts `udp` and `pcap` share: putting datagrams in order, and making tuples of them.
#pragma once

#include <optional>

#include "engine/api/component.h"
#include "engine/components/packets/arbiter.h"
#include "engine/components/sockets/outbox.h"

namespace millrace::components::packets {

struct FeedSettings {
  enum class Format : uint8_t { line, lines, bytes };

  static FeedSettings read(const Options& options, Diagnostics& found);
  /// For options that have been checked.
  static FeedSettings read(const Options& options);

  Format format = Format::line;
  bool has_peer = false;
  bool has_timestamp = false;
  std::optional<Arbiter::Settings> arbiter{};
  bool ends_with_session = false;
};

/// Appends the options that FeedSettings reads. `usual_format` is the default without `sequence`.
void add_feed_options(std::vector<OptionSpec>& specs, std::string usual_format);
/// The datagrams' stream, and then `gaps` if they are numbered.
std::vector<StreamSpec> feed_outputs(const Options& options);

/// For each datagram: advance_to() its time, catch_up() until that succeeds, offer() it, and
/// catch_up() again before its payload goes.
class FeedOutput {
 public:
  /// A call of Spout::next takes no more datagrams than this, though none of them is emitted.
  static constexpr size_t kDatagramsPerCall = 256;

  explicit FeedOutput(const FeedSettings& settings);

  /// The first `skipped` tuples are an earlier run's, and are left out.
  void open(TaskContext& context, uint64_t skipped = 0);

  /// All that arrived before `time` has been offered. With `due`, latency counts from then.
  void advance_to(Duration time, std::optional<Instant> due = {});
  /// Nothing more will be offered, so no hole is waited for.
  void end_input() { advance_to(Arbiter::kEndOfInput); }
  /// From here, it takes datagrams however much is unacked.
  void begin_stop() { is_stopping_ = true; }
  /// Emits what is ready. Nothing if that is all done, or else what Spout::next should return.
  std::optional<Next> catch_up(SpoutCollector& out);
  void offer(size_t feed, const Datagram& datagram);
  /// A tuple of the spout's own, in the place of an offer.
  void emit(Values values, StreamId stream, SpoutCollector& out);

  Duration time() const { return time_; }
  /// When a wait for a missing datagram ends.
  std::optional<Duration> deadline() const;
  bool is_skipping() const { return to_skip_ > 0; }
  /// How many tuples lie before that position, over all runs.
  uint64_t position(PositionOf which) const { return skipped_ + outbox_.position(which); }
  void ack(MessageId id) { outbox_.ack(id); }
  void fail(MessageId id) { outbox_.fail(id); }

 private:
  void add_metrics(Metrics& metrics) const;
  bool has_session_ended() const;
  void check_numbering();
  void begin(const Datagram& datagram);
  void emit_record(SpoutCollector& out);
  void emit_gap(const Arbiter::Gap& gap, SpoutCollector& out);

  FeedSettings settings_;
  TaskContext* context_ = nullptr;
  std::optional<Arbiter> arbiter_;
  Outbox outbox_;
  Duration time_{};
  std::optional<Instant> due_;
  std::optional<std::string_view> unsent_;  // The rest of the current datagram.
  std::array<Value, 3> values_;
  size_t value_count_ = 1;
  SocketAddress::TextBuffer peer_text_{};
  uint64_t skipped_ = 0;
  uint64_t to_skip_ = 0;
  bool is_stopping_ = false;
  bool has_met_gap_ = false;
  bool has_doubted_numbering_ = false;
};

}  // namespace millrace::components::packets
