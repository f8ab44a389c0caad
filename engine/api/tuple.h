#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "alloc/clock.h"
#include "alloc/codec.h"
#include "alloc/record.h"
#include "alloc/value.h"

namespace millrace {

using TaskId = uint32_t;

/// A stream that a bolt subscribes to.
struct InputStream {
  size_t index = 0;  // Position in TaskContext::inputs().
  std::string component;
  std::string name;
  std::vector<std::string> fields;

  std::optional<size_t> position_of(std::string_view field) const;
};

/// A view of a tuple where it lies in its frame. It, and every Value read from it, lasts until
/// `execute` returns.
class Tuple {
 public:
  Tuple(const InputStream& stream, TaskId source_task, Bytes payload, const Lineage& lineage,
        uint64_t edge)
      : stream_(&stream),
        lineage_(&lineage),
        payload_(payload),
        edge_(edge),
        source_task_(source_task),
        cursor_(payload.data()) {}

  size_t size() const { return stream_->fields.size(); }

  /// Throws std::out_of_range. Reading fields in ascending order takes constant time each.
  Value operator[](size_t position) const {
    if (position >= size()) throw_no_such_position(position);
    if (position != cursor_position_) seek(position);
    ++cursor_position_;
    return Codec::decode(cursor_);
  }
  /// Throws std::out_of_range. On a hot path, look the position up once in `prepare`.
  Value operator[](std::string_view field) const;

  const InputStream& stream() const { return *stream_; }
  TaskId source_task() const { return source_task_; }
  Instant due() const { return lineage_->due; }
  /// Whether any spout waits for its ack.
  bool is_tracked() const { return lineage_->root_count != 0; }
  /// The encoded fields.
  Bytes payload() const { return payload_; }

  // For the runtime.
  const Lineage& lineage() const { return *lineage_; }
  uint64_t edge() const { return edge_; }
  /// True only the first time, so that a second ack or fail does nothing.
  bool try_settle() const { return !std::exchange(settled_, true); }

 private:
  void seek(size_t position) const;
  [[noreturn]] void throw_no_such_position(size_t position) const;

  const InputStream* stream_;
  const Lineage* lineage_;
  Bytes payload_;
  uint64_t edge_;
  TaskId source_task_;
  mutable uint32_t cursor_position_ = 0;
  mutable const std::byte* cursor_;
  mutable bool settled_ = false;
};

}  // namespace millrace
