#pragma once

#include <functional>

#include "alloc/pages.h"
#include "engine/api/context.h"
#include "engine/channel/directory.h"

namespace millrace::channel {

/// Writes commits to segment files, one at a time, and prepares the space ahead of them.
///
/// A segment ends with the first commit that reaches `segment_bytes`, and nothing is prepared past
/// that size, so a full segment's file ends where its commits do.
class Appender {
 public:
  Appender(Directory& directory, Place start, uint64_t segment_bytes, size_t zero_step_bytes,
           std::function<void()> on_durable);

  void start(Io& io);
  /// From now on, only what a commit cannot do without.
  void stop_preparing() { preparing_ = false; }
  /// After the reactor has shut down.
  void close_files();

  /// Where the next commit goes.
  Place tail() const { return tail_; }
  SegmentId id_of(uint64_t segment) const { return {segment, salt_seed_ + segment}; }
  bool is_idle() const { return unwritten_.empty() && !step_.in_flight(); }

  /// `commit` must last until `on_durable`, and only then may another follow.
  void append(Bytes commit);

 private:
  struct Target {
    uint64_t number = 0;
    SegmentName name;
    Directory::File file;
    bool linked = false;  // Its directory entry is durable.
    bool out_of_space = false;
    uint64_t allocated = 0;
    uint64_t zeroed = 0;
  };
  enum class Step : uint8_t { create, link, allocate, zero };

  Target target_for(uint64_t number) const;
  void advance();
  bool may_write() const;
  void on_written(int result);

  uint64_t claimed_in(const Target& target) const;
  uint64_t reserve_bytes() const;
  bool start_step(Target& target);
  bool start_allocating(Target& target);
  bool start_zeroing(Target& target);
  IoOperation& begin_step(Step kind, Target& target);
  void on_step(int result);

  Directory& directory_;
  Io* io_ = nullptr;
  uint64_t segment_bytes_;
  uint64_t salt_seed_;
  std::function<void()> on_durable_;
  Target current_;
  Target next_;
  Place tail_;

  Bytes unwritten_;
  Place unwritten_at_;
  uint64_t appended_bytes_ = 0;
  size_t last_commit_bytes_ = 0;
  IoOperation write_{[this](int result) { on_written(result); }};

  bool preparing_ = true;
  bool can_allocate_ = true;
  Pages zeros_;
  Step step_kind_ = Step::create;
  Target* step_target_ = nullptr;
  IoOperation step_{[this](int result) { on_step(result); }};
};

}  // namespace millrace::channel
