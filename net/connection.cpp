#include "net/connection.h"

#include <algorithm>
#include <utility>

namespace millrace::net {
namespace {

void transmit(PacketPort& port, CoreAddress to, const LinkHeader& header, Frame& frame) {
  store(frame.data - kLinkHeaderBytes, header);
  port.transmit(to, frame);
}

}  // namespace

bool LinkContext::send_copy(CoreAddress to, const LinkHeader& header, Bytes payload) {
  const FramePtr frame(port.reserve().acquire());
  if (!frame) return false;
  copy_bytes(frame->data, payload.data(), payload.size());
  frame->size = static_cast<uint32_t>(payload.size());
  transmit(port, to, header, *frame);
  return true;
}

void ResendTimeout::add_round_trip(Duration sample) {
  if (mean_ == Duration::zero()) {
    mean_ = sample;
    deviation_ = sample / 2;
  } else {
    deviation_ += (std::chrono::abs(sample - mean_) - deviation_) / 4;
    mean_ += (sample - mean_) / 8;
  }
  end_back_off();
}

void ResendTimeout::back_off() { value_ = std::min(2 * value_, kMax); }

void ResendTimeout::end_back_off() {
  value_ = std::min(mean_ + std::max(4 * deviation_, kMin), kMax);
}

Connection::~Connection() {
  context_.unacknowledged_frames -= unacknowledged_frames();
  for (const FramePtr& frame : early_) {
    if (frame) --context_.early_frames;
  }
}

void Connection::enqueue(Frame* frame) {
  waiting_.push(frame);
  ++context_.unacknowledged_frames;
}

void Connection::receive(const LinkHeader& header, FramePtr payload, Instant now,
                         Receiver& receiver) {
  if (!is_plausible(header)) {
    ++context_.counters.strays;
    return;
  }
  heard_since_timeout_ = true;
  take_ack(header, now);
  if (header.kind == PacketKind::data) take_frame(header, std::move(payload), receiver);
}

bool Connection::is_plausible(const LinkHeader& header) const {
  return header.ack <= next_sequence() && header.sequence < expected_ + kWindowFrames;
}

void Connection::take_ack(const LinkHeader& header, Instant now) {
  if (header.ack < oldest_) return;
  const bool repaired = (header.flags & kFlagRepaired) != 0;
  // After a timeout that may have been too short, only a fresh measurement ends the back-off.
  if (repaired) timeout_.end_back_off();
  if (header.ack > oldest_) {
    context_.unacknowledged_frames -= header.ack - oldest_;
    for (; oldest_ < header.ack; ++oldest_) release(in_flight_.pop());
    if (timed_ && timed_->sequence < oldest_) {
      timeout_.add_round_trip(now - timed_->sent_at);
      timed_.reset();
    }
    resend_due_ = false;
    oldest_was_resent_ = false;
    futile_resends_ = 0;
    resend_deadline_ = in_flight_.empty() ? kNever : now + timeout_.value();
  }
  // A frame is lost if one that left after it has arrived: a later frame, or a resend.
  const bool overtaken =
      (header.flags & kFlagGap) != 0 || (repaired && oldest_ < sent_before_resend_);
  if (overtaken && !in_flight_.empty() && !oldest_was_resent_) resend_due_ = true;
}

void Connection::take_frame(const LinkHeader& header, FramePtr frame, Receiver& receiver) {
  ack_due_ = true;
  FramePtr& slot = early_[header.sequence % kWindowFrames];
  if (header.sequence < expected_ || slot) {
    ++context_.counters.duplicates;
    return;
  }
  seen_end_ = std::max(seen_end_, header.sequence + 1);
  if (header.sequence == expected_) {
    repaired_ = repaired_ || (header.flags & kFlagResent) != 0;
    deliver(std::move(frame), receiver);
  } else if (context_.early_frames < kReorderFrames) {
    slot = std::move(frame);
    ++context_.early_frames;
  } else {
    ++context_.counters.overflows;
  }
}

void Connection::deliver(FramePtr frame, Receiver& receiver) {
  while (true) {
    ++expected_;
    ++context_.counters.frames_received;
    receiver.on_frame(peer_, frame.release());
    frame = std::move(early_[expected_ % kWindowFrames]);
    if (!frame) return;
    --context_.early_frames;
  }
}

bool Connection::flush(uint64_t peer_incarnation, Instant now) {
  if (resend_due_) resend_oldest(peer_incarnation);
  while (!waiting_.empty() && in_flight_.size() < kWindowFrames) send_next(peer_incarnation, now);
  if (ack_due_ && context_.send_copy(peer_, make_header(PacketKind::ack, peer_incarnation))) {
    note_sent();
  }
  return !resend_due_ && !ack_due_;
}

LinkHeader Connection::make_header(PacketKind kind, uint64_t peer_incarnation) const {
  LinkHeader header{.kind = kind,
                    .sender_incarnation = context_.incarnation,
                    .receiver_incarnation = peer_incarnation,
                    .ack = expected_};
  if (seen_end_ > expected_) header.flags |= kFlagGap;
  if (repaired_) header.flags |= kFlagRepaired;
  return header;
}

void Connection::note_sent() {
  ack_due_ = false;
  repaired_ = false;
  sent_since_heartbeat_ = true;
}

// A copy, because the device may still be reading the original.
void Connection::resend_oldest(uint64_t peer_incarnation) {
  LinkHeader header = make_header(PacketKind::data, peer_incarnation);
  header.flags |= kFlagResent;
  header.sequence = oldest_;
  if (!context_.send_copy(peer_, header, in_flight_.front()->bytes())) return;
  note_sent();
  ++context_.counters.retransmissions;
  resend_due_ = false;
  oldest_was_resent_ = true;
  sent_before_resend_ = next_sequence();
  timed_.reset();  // Its ack would time the repair, not the path.
}

void Connection::send_next(uint64_t peer_incarnation, Instant now) {
  LinkHeader header = make_header(PacketKind::data, peer_incarnation);
  header.sequence = next_sequence();
  if (in_flight_.empty()) resend_deadline_ = now + timeout_.value();
  if (!timed_) timed_ = TimedFrame{.sequence = header.sequence, .sent_at = now};
  Frame* const frame = waiting_.pop();
  in_flight_.push(frame);
  transmit(context_.port, peer_, header, *frame);
  note_sent();
  ++context_.counters.frames_sent;
}

void Connection::on_resend_deadline(Instant now) {
  if (std::exchange(heard_since_timeout_, false)) ++futile_resends_;
  resend_due_ = true;
  timeout_.back_off();
  resend_deadline_ = now + timeout_.value();
}

bool Connection::heartbeat() {
  if (std::exchange(sent_since_heartbeat_, false)) return false;
  ack_due_ = true;
  return true;
}

}  // namespace millrace::net
