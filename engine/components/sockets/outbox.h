#pragma once

#include <string_view>

#include "engine/api/spout.h"
#include "engine/components/files/buffer_pool.h"
#include "engine/components/files/pending_lines.h"

namespace millrace::components {

/// Emits what came from a socket, and keeps a copy until it is acked, since it cannot be read
/// again. Copies are packed, so that a short line holds no whole read buffer.
class Outbox {
 public:
  struct Shape {
    bool has_peer = false;
    bool is_binary = false;
  };

  explicit Outbox(Shape shape) : shape_(shape) {}

  void open(TaskContext& context);
  /// While it is, the spout should take no more input.
  bool is_full() const { return pool_.bytes_in_use() >= kMaxHeldBytes && !pending_.empty(); }

  /// `peer` is ignored unless the shape has one.
  void emit(std::string_view text, std::string_view peer, SpoutCollector& out);
  /// Emits what has failed, while there is room.
  void replay(SpoutCollector& out);
  void ack(MessageId id) { pending_.ack(id); }
  void fail(MessageId id) { pending_.fail(id); }

 private:
  static constexpr size_t kMaxHeldBytes = 16 * kMiB;

  MessageId keep(std::string_view text, std::string_view peer);
  void send(std::string_view text, std::string_view peer, const Message& message,
            SpoutCollector& out) const;

  Shape shape_;
  TaskContext* context_ = nullptr;
  bool is_tracked_ = false;
  BufferPool pool_;
  BufferPool::Buffer filling_;
  size_t filled_ = 0;
  PendingLines pending_;  // Each text is the peer's length in a byte, the peer, and the line.
};

}  // namespace millrace::components
