#pragma once

#include "engine/api/context.h"
#include "engine/channel/queue.h"
#include "engine/channel/recovery.h"

namespace millrace::channel {

/// The segments that hold durable commits, and the removal of those that are consumed.
class Segments {
 public:
  Segments(Directory& directory, const std::vector<Segment>& recovered);

  /// Null if it is gone, or holds no commit yet.
  const Segment* find(uint64_t number) const;
  /// The bytes of commits from `place` on.
  uint64_t bytes_from(Place place) const;
  bool is_idle() const { return !removal_.in_flight(); }

  /// Records that the last segment, or a new one, has grown to `segment.bytes`.
  void extend(const Segment& segment);
  /// The state that frees them must be durable.
  void remove_before(uint64_t number, Io& io);

 private:
  struct Entry {
    Segment segment;
    uint64_t bytes_before = 0;
  };

  const Entry* entry_of(uint64_t number) const;
  uint64_t total_bytes() const;
  void remove_next();
  void on_removed(int result);

  Directory& directory_;
  Queue<Entry> entries_;
  Io* io_ = nullptr;
  uint64_t first_needed_ = 0;
  SegmentName removing_;
  IoOperation removal_{[this](int result) { on_removed(result); }};
};

}  // namespace millrace::channel
