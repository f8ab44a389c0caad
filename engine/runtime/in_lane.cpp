#include "engine/runtime/in_lane.h"

namespace millrace::runtime {

InLane::InLane(LaneId id, const LaneSpec& spec, const LaneShape& shape, Courier& courier,
               ExecutorStats& stats)
    : id_(id),
      window_(spec.window),
      grant_step_(spec.reports_load ? 1 : std::max(spec.window / 4, 1U)),
      shape_(shape),
      courier_(courier),
      from_(spec.from),
      sender_(&courier.peer_of(spec.from)),
      stats_(stats) {}

void InLane::open() {
  sender_ = &courier_.peer_of(from_);
  if (sender_->kind != Peer::Kind::other_node) return;
  if (inbox_.empty()) consumed_ = received_;
  granted_ = consumed_;
  courier_.post(*sender_, {ControlKind::credit, id_, granted_});
}

void InLane::sever() {
  reassembly_ = Reassembly(kMaxFrameBytes);
  received_ = window_;
  consumed_ = granted_ = 0;
}

FramePtr InLane::admit(uint16_t from_node, FramePtr packet) {
  if (from_node != sender_->address.node) throw ProtocolError("a frame on another node's lane");
  if (++received_ - granted_ > window_) throw ProtocolError("a frame without credit");
  if (envelope_of(*packet).kind == FrameKind::fragment) {
    stats_.reassembly_copies.add();
    packet = reassembly_.add(*packet);
    if (!packet) {
      // Behind frames that wait, credit waits too: else a stalled bolt would collect large tuples.
      if (inbox_.empty()) grant(received_);
      return nullptr;
    }
  }
  const bool is_valid = !reassembly_.is_under_way() && packet->size >= sizeof(Envelope) &&
                        envelope_of(*packet).kind == FrameKind::records &&
                        envelope_of(*packet).epoch == 0 &&
                        validate_records(body_of(*packet), shape_);
  if (!is_valid) throw ProtocolError("a malformed frame");
  return packet;
}

void InLane::push(Frame* frame) {
  inbox_.push(frame);
  if (inbox_.size() == 1) start_reading();
}

void InLane::start_reading() {
  const Frame& frame = *inbox_.front();
  reading_ = {RecordCursor(body_of(frame)), {}, envelope_of(frame).edge_seed};
}

void InLane::finish_frame() {
  Frame* const frame = inbox_.pop();
  if (!inbox_.empty()) start_reading();
  if (sender_->kind != Peer::Kind::other_node) return courier_.give_back(*sender_, id_, frame);
  release(frame);
  grant(inbox_.empty() ? received_ : consumed_ + 1);
}

// The sender is never short of more than a quarter of its window, and most packets need no reply.
void InLane::grant(uint64_t consumed) {
  consumed_ = consumed;
  if (consumed_ - granted_ < grant_step_) return;
  granted_ = consumed_;
  courier_.post(*sender_, {ControlKind::credit, id_, granted_});
}

void InLane::renew_waiting(Acker& acker) const {
  if (inbox_.empty()) return;
  acker.renew(reading_.lineage);
  acker.renew(reading_.cursor);
  for (const Frame* frame = inbox_.front()->next; frame != nullptr; frame = frame->next) {
    acker.renew(RecordCursor(body_of(*frame)));
  }
}

}  // namespace millrace::runtime
