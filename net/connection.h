#pragma once

#include <array>
#include <optional>

#include "net/packet_port.h"

namespace millrace::net {

/// What the connections of one core share.
struct LinkContext {
  PacketPort& port;
  uint64_t incarnation = 0;
  LinkCounters counters{};
  size_t unacknowledged_frames = 0;
  size_t early_frames = 0;

  /// Sends a packet from the reserve, with a copy of `payload`. False if the reserve is empty.
  bool send_copy(CoreAddress to, const LinkHeader& header, Bytes payload = {});
};

/// How long to wait for an acknowledgement, estimated as TCP does.
class ResendTimeout {
 public:
  /// Longer than a scheduler's time slice, so a peer that shares our CPU is not taken for a loss.
  static constexpr Duration kMin = std::chrono::milliseconds(20);
  static constexpr Duration kMax = std::chrono::seconds(1);

  Duration value() const { return value_; }
  void add_round_trip(Duration sample);
  void back_off();
  void end_back_off();

 private:
  Duration mean_{};
  Duration deviation_{};
  Duration value_ = kMin;
};

/// Ordered, reliable delivery in both directions between this core and one other.
class Connection {
 public:
  Connection(LinkContext& context, CoreAddress peer) : context_(context), peer_(peer) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  CoreAddress peer() const { return peer_; }

  size_t unacknowledged_frames() const { return waiting_.size() + in_flight_.size(); }

  void enqueue(Frame* frame);
  /// Takes a data or ack packet, its header already removed, from the right incarnation.
  void receive(const LinkHeader& header, FramePtr payload, Instant now, Receiver& receiver);
  /// Sends all that is due and allowed. False if some must wait for the reserve.
  bool flush(uint64_t peer_incarnation, Instant now);

  Instant resend_deadline() const { return resend_deadline_; }
  void on_resend_deadline(Instant now);
  /// Whether the peer answers, and yet one frame never arrives, as on a path with a small MTU.
  bool is_stuck() const { return futile_resends_ >= kMaxFutileResends; }
  /// Makes an ack due if nothing has been sent since the last call, and says whether it did.
  bool heartbeat();

  /// Whether the endpoint has it on its list to flush.
  bool is_scheduled() const { return scheduled_; }
  void set_scheduled(bool scheduled) { scheduled_ = scheduled; }

 private:
  // About 15 s of them. Chance does that to one frame in 10^10 even at 30% loss.
  static constexpr uint32_t kMaxFutileResends = 20;

  struct TimedFrame {
    uint64_t sequence;
    Instant sent_at;
  };

  uint64_t next_sequence() const { return oldest_ + in_flight_.size(); }
  bool is_plausible(const LinkHeader& header) const;
  void take_ack(const LinkHeader& header, Instant now);
  void take_frame(const LinkHeader& header, FramePtr frame, Receiver& receiver);
  void deliver(FramePtr frame, Receiver& receiver);
  LinkHeader make_header(PacketKind kind, uint64_t peer_incarnation) const;
  void note_sent();
  void resend_oldest(uint64_t peer_incarnation);
  void send_next(uint64_t peer_incarnation, Instant now);

  LinkContext& context_;
  CoreAddress peer_;
  bool scheduled_ = false;

  FrameQueue waiting_;
  FrameQueue in_flight_;
  uint64_t oldest_ = 0;  // The sequence number of in_flight_'s front.
  std::optional<TimedFrame> timed_;
  ResendTimeout timeout_;
  Instant resend_deadline_ = kNever;
  bool resend_due_ = false;
  bool oldest_was_resent_ = false;
  uint64_t sent_before_resend_ = 0;  // Frames below this left before the latest resend.
  bool sent_since_heartbeat_ = false;
  bool heard_since_timeout_ = false;
  uint32_t futile_resends_ = 0;

  uint64_t expected_ = 0;
  uint64_t seen_end_ = 0;  // One past the highest sequence number seen.
  bool ack_due_ = false;
  bool repaired_ = false;
  std::array<FramePtr, kWindowFrames> early_;  // By sequence number, modulo the window.
};

}  // namespace millrace::net
