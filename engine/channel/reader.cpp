#include "engine/channel/reader.h"

#include <algorithm>
#include <functional>

#include "engine/channel/record.h"

namespace millrace::channel {

void Reader::open(TaskContext& context) {
  tracked_ = context.is_tracked();
  if (tracked_) leases_ = Queue<Lease>(kMaxLeases);
}

Next Reader::next(SpoutCollector& out) { return tracked_ ? emit_leased(out) : emit_untracked(out); }

Next Reader::emit_leased(SpoutCollector& out) {
  while (out.has_room()) {
    if (!failed_.empty()) {
      replay_oldest(out);
      continue;
    }
    const std::optional<Bytes> payload = leases_.size() < kMaxLeases ? take() : std::nullopt;
    if (!payload) return when_empty();
    leases_.push({payload->data(), static_cast<uint32_t>(payload->size())});
    emit(*payload, settled_ + leases_.size() - 1, out);
  }
  return Next::more;
}

Next Reader::emit_untracked(SpoutCollector& out) {
  uint64_t bytes = 0;
  while (out.has_room()) {
    const std::optional<Bytes> payload = take();
    if (!payload) break;
    emit(*payload, settled_++, out);
    bytes += record_size(*payload);
  }
  if (bytes == 0) return out.has_room() ? when_empty() : Next::more;
  release(settled_, bytes);
  // No ack will bring another turn, and the release may have made room to take more.
  return is_drained() ? Next::exhausted : Next::more;
}

void Reader::replay_oldest(SpoutCollector& out) {
  std::ranges::pop_heap(failed_, std::greater{});
  const MessageId id = failed_.back();
  failed_.pop_back();
  Lease& lease = leases_[id - settled_];
  lease.stage = Stage::emitted;
  emit({lease.payload, lease.bytes}, id, out);
}

void Reader::emit(Bytes payload, MessageId id, SpoutCollector& out) {
  decode_payload(payload, values_);
  out.emit(values_, {.id = id});
}

bool Reader::conclude(MessageId id, Stage outcome) {
  const uint64_t index = id - settled_;
  if (index >= leases_.size() || leases_[index].stage != Stage::emitted) return false;
  leases_[index].stage = outcome;
  return true;
}

void Reader::ack(MessageId id) {
  if (!conclude(id, Stage::acked) || id != settled_) return;
  uint64_t bytes = 0;
  for (; !leases_.empty() && leases_.front().stage == Stage::acked; leases_.pop()) {
    bytes += kRecordHeaderBytes + leases_.front().bytes;
    ++settled_;
  }
  release(settled_, bytes);
}

void Reader::fail(MessageId id) {
  if (!conclude(id, Stage::failed)) return;
  failed_.push_back(id);
  std::ranges::push_heap(failed_, std::greater{});
}

}  // namespace millrace::channel
