#include "engine/components/sockets/outbox.h"

#include <algorithm>
#include <array>

namespace millrace::components {
namespace {

constexpr size_t kBlockBytes = 64 * kKiB;

}  // namespace

void Outbox::open(TaskContext& context) {
  context_ = &context;
  is_tracked_ = context.is_tracked();
}

void Outbox::emit(std::string_view text, std::string_view peer, SpoutCollector& out) {
  Message message;
  if (is_tracked_) message.id = keep(text, shape_.has_peer ? peer : "");
  send(text, peer, message, out);
}

void Outbox::replay(SpoutCollector& out) {
  while (pending_.has_replay() && out.has_room()) {
    const MessageId id = pending_.take_replay();
    const std::string_view copy = pending_[id].text;
    const size_t peer_bytes = static_cast<uint8_t>(copy.front());
    send(copy.substr(1 + peer_bytes), copy.substr(1, peer_bytes),
         {.id = id, .due = pending_[id].due}, out);
  }
}

MessageId Outbox::keep(std::string_view text, std::string_view peer) {
  const size_t bytes = 1 + peer.size() + text.size();
  if (filling_.capacity() - filled_ < bytes) {
    filling_ = pool_.take(round_up(bytes, kBlockBytes));
    filled_ = 0;
  }
  char* const copy = filling_.data() + std::exchange(filled_, filled_ + bytes);
  *copy = static_cast<char>(peer.size());
  std::ranges::copy(text, std::ranges::copy(peer, copy + 1).out);
  return pending_.add({.text = {copy, bytes}, .buffer = filling_, .due = context_->now()});
}

void Outbox::send(std::string_view text, std::string_view peer, const Message& message,
                  SpoutCollector& out) const {
  const std::array<Value, 2> values{shape_.is_binary ? Value(as_bytes(text)) : Value(text), peer};
  out.emit(std::span<const Value>(values.data(), shape_.has_peer ? 2 : 1), message);
}

}  // namespace millrace::components
