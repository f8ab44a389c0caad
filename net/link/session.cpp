#include "net/link/session.h"

namespace millrace::net::link {
namespace {

using std::chrono::microseconds;

constexpr uint32_t kFramesPerAck = 4;
constexpr uint32_t kLossesBeforePathTest = 4;
constexpr Duration kShortestSoundingInterval = std::chrono::milliseconds(20);
constexpr uint64_t kPacketNumberLimit = uint64_t{1} << 63U;
constexpr uint32_t kIpAndUdpHeaderBytes = 28;
constexpr HeldFrames kNoneHeld;

// Field by field: a whole header is built on the stack and read back in wider words, which stalls.
void write_header(std::byte* to, const SessionHeader& header) {
  const auto write = [&to](auto... fields) { ((to = store(to, fields)), ...); };
  write(header.prefix.magic, header.prefix.version, header.prefix.kind, header.flags,
        header.session, header.number, header.sequence, header.ack, header.received_end,
        header.lateness_us);
}

}  // namespace

Session::Session(Context& context, uint64_t incarnation, const Party& partner)
    : context_(context),
      incarnation_(incarnation),
      partner_(partner.address),
      outgoing_(context.settings, context.port.is_shared_memory(), context.greeter.self(), partner),
      incoming_(context.settings, context.port.is_shared_memory(), partner, context.greeter.self()),
      sending_(context),
      receiving_(context, partner.address) {}

// Arriving packets.

bool Session::admit(const SessionHeader& header, Frame& payload) {
  const auto fault = [](uint64_t& counter) {
    ++counter;
    return false;
  };
  LinkCounters& counters = context_.counters;
  if (header.session != incoming_.session_id()) return fault(counters.strays);
  if (!incoming_.open(header.number, payload)) return fault(counters.corrupt);
  if (history_.has(header.number)) return fault(counters.duplicates);
  return is_plausible(header, payload) || fault(counters.strays);
}

bool Session::is_plausible(const SessionHeader& header, const Frame& payload) const {
  if ((header.flags & ~kKnownFlags) != 0 || header.number >= kPacketNumberLimit) return false;
  if (header.number >= history_.end() &&
      (newly_acknowledged(header) > sending_.size() || packets_unreported(header) > next_number_)) {
    return false;
  }
  switch (header.prefix.kind) {
    case PacketKind::data:
      return receiving_.lead_of(header.sequence) < static_cast<int32_t>(kWindowFrames);
    case PacketKind::ack:
      return payload.size == ((header.flags & kFlagGap) != 0 ? sizeof(HeldFrames) : 0);
    default:
      return header.prefix.kind == PacketKind::sounding;
  }
}

void Session::take(const SessionHeader& header, FramePtr payload) {
  // What an overtaken packet says of our own is out of date.
  if (header.number >= history_.end()) take_feedback(header, *payload);
  history_.add(header.number, context_.now);
  if (header.prefix.kind == PacketKind::data) return take_frame(header, std::move(payload));
  if (header.prefix.kind == PacketKind::sounding) {
    echo_ = std::max(echo_.value_or(0), payload->size);
    is_ack_due_ = true;
  } else if ((header.flags & kFlagEcho) != 0 && path_test_) {
    if (!path_test_->on_echo(header.sequence)) path_test_.reset();
  }
}

void Session::take_feedback(const SessionHeader& header, const Frame& payload) {
  Feedback feedback{.ack = sending_.oldest() + newly_acknowledged(header),
                    .received_end = next_number_ - packets_unreported(header),
                    .held = &kNoneHeld,
                    .lateness = microseconds(header.lateness_us)};
  if ((header.flags & kFlagGap) == 0) [[likely]] {
    sending_.take_feedback(feedback);
  } else {
    const bool lists_frames = header.prefix.kind == PacketKind::ack;
    const HeldFrames held = lists_frames ? load<HeldFrames>(payload.data) : kNoneHeld;
    feedback.held = lists_frames ? &held : nullptr;
    sending_.take_feedback(feedback);
  }
  if (path_test_ || sending_.losses_of_oldest() >= kLossesBeforePathTest) mind_path();
}

void Session::take_frame(const SessionHeader& header, FramePtr frame) {
  const int32_t lead = receiving_.lead_of(header.sequence);
  const bool is_routine = lead == 0 && !receiving_.has_gap() && (header.flags & kFlagResent) == 0;
  if (++frames_to_acknowledge_ == 1) ack_at_ = context_.now + kAckDelay;
  if (!is_routine || frames_to_acknowledge_ >= kFramesPerAck) is_ack_due_ = true;
  receiving_.take(lead, std::move(frame));
}

// Leaving packets.

bool Session::flush(FrameQueue& waiting) {
  while (sending_.has_resend() && resend()) {
  }
  while (!waiting.empty() && sending_.has_room()) {
    Frame* const frame = waiting.pop();
    const uint64_t sequence = sending_.end();
    sending_.add(frame, next_number_);
    transmit(PacketKind::data, 0, sequence, *frame);
    ++context_.counters.frames_sent;
  }
  return (!is_ack_due_ || send_ack()) && !sending_.has_resend();
}

void Session::transmit(PacketKind kind, uint32_t flags, uint64_t sequence, Frame& frame) {
  const uint64_t number = next_number_++;
  const bool has_gap = receiving_.has_gap();
  write_header(frame.data - kLinkHeaderBytes,
               {.prefix = {.kind = kind},
                .flags = flags | (has_gap ? kFlagGap : 0),
                .session = outgoing_.session_id(),
                .number = number,
                .sequence = static_cast<uint32_t>(sequence),
                .ack = static_cast<uint32_t>(receiving_.expected()),
                .received_end = static_cast<uint32_t>(history_.end()),
                .lateness_us = static_cast<uint32_t>(history_.lateness() / microseconds(1))});
  outgoing_.close(number, frame);
  context_.port.transmit(partner_, frame);
  // Only an ack has room for the held frames and an echo.
  if (kind == PacketKind::ack || (!has_gap && !echo_)) {
    frames_to_acknowledge_ = 0;
    is_ack_due_ = false;
    ack_at_ = kNever;
  }
}

// A copy, because the device may still be reading the original.
bool Session::resend() {
  const FramePtr copy(context_.port.reserve().acquire());
  if (!copy) return false;
  const uint64_t sequence = sending_.take_resend(next_number_);
  outgoing_.recover(sending_.frame(sequence), *copy);
  transmit(PacketKind::data, kFlagResent, sequence, *copy);
  return true;
}

bool Session::send_ack() {
  const FramePtr ack(context_.port.reserve().acquire());
  if (!ack) return false;
  if (receiving_.has_gap()) {
    store(ack->data, receiving_.held());
    ack->size = sizeof(HeldFrames);
  }
  transmit(PacketKind::ack, echo_ ? kFlagEcho : 0, echo_.value_or(0), *ack);
  echo_.reset();
  return true;
}

// The path's size limit.

void Session::mind_path() {
  if (path_test_ && path_test_->sequence() != sending_.oldest()) path_test_.reset();
  if (path_test_ || sending_.losses_of_oldest() < kLossesBeforePathTest) return;
  const uint32_t frame_bytes = sending_.frame(sending_.oldest()).size - outgoing_.trailer_bytes();
  path_test_.emplace(sending_.oldest(), frame_bytes, next_round_of_soundings());
}

Instant Session::next_round_of_soundings() const {
  return context_.now + std::max(kShortestSoundingInterval, 2 * sending_.round_trip());
}

void Session::send_soundings() {
  // All or none, or a short reserve would favour one size.
  std::array<FramePtr, 3> soundings;
  for (FramePtr& sounding : soundings) {
    sounding.reset(context_.port.reserve().acquire());
    if (!sounding) return;
  }
  const std::array paddings = path_test_->start_round();
  for (size_t index = 0; index < soundings.size(); ++index) {
    Frame& sounding = *soundings[index];
    sounding.size = paddings[index];
    std::memset(sounding.data, 0, sounding.size);
    transmit(PacketKind::sounding, 0, 0, sounding);
  }
}

std::optional<PathLimit> Session::path_limit() const {
  if (!path_test_ || !path_test_->is_conclusive()) return std::nullopt;
  const size_t overhead = kIpAndUdpHeaderBytes + kLinkHeaderBytes + outgoing_.trailer_bytes();
  return PathLimit{.failing_bytes = static_cast<uint16_t>(overhead + path_test_->frame_bytes()),
                   .passing_bytes = static_cast<uint16_t>(overhead + path_test_->passing_bytes())};
}

// Timers.

void Session::run_timers(bool is_partner_heard) {
  sending_.run_timers();
  if (context_.now >= ack_at_) {
    ack_at_ = kNever;
    is_ack_due_ = true;
  }
  if (path_test_ && context_.now >= path_test_->next_round()) {
    path_test_->put_off(next_round_of_soundings());
    if (is_partner_heard) send_soundings();
  }
}

void Session::beat(bool is_partner_heard) {
  is_ack_due_ = true;
  // A dead partner's gap never closes, and the other connections need the room.
  if (!is_partner_heard) context_.counters.overflows += receiving_.drop_early_frames();
  history_.fade_lateness();
}

void Session::suspend() {
  has_holes_ = has_holes_ || sending_.size() > 0;
  sending_.drop_frames();
  receiving_.drop_early_frames();
  path_test_.reset();
}

}  // namespace millrace::net::link
