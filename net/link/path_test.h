#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "alloc/clock.h"

namespace millrace::net::link {

/// Finds out whether a frame keeps getting lost because of its size. Each round sends soundings as
/// large as the frame, of a size in between, and empty. Loss and partitions hit all three alike, so
/// many echoes with none of the largest can only be the path's doing.
class PathTest {
 public:
  PathTest(uint64_t sequence, uint32_t frame_bytes, Instant first_round)
      : sequence_(sequence), frame_bytes_(frame_bytes), next_round_(first_round) {}

  uint64_t sequence() const { return sequence_; }
  uint32_t frame_bytes() const { return frame_bytes_; }
  uint32_t passing_bytes() const { return passing_bytes_; }
  Instant next_round() const { return next_round_; }
  bool is_conclusive() const { return echoes_ >= kEchoesNeeded; }

  void put_off(Instant next_round) { next_round_ = next_round; }

  /// The paddings to send. The largest goes first, when a queue is likeliest to have room for it.
  std::array<uint32_t, 3> start_round() {
    if (trial_bytes_ > passing_bytes_) ceiling_bytes_ = trial_bytes_;
    // A trial may have been lost by chance, so a search that has ended begins again.
    if (ceiling_bytes_ <= passing_bytes_ + 1) ceiling_bytes_ = frame_bytes_;
    trial_bytes_ = (passing_bytes_ + ceiling_bytes_) / 2;
    return {frame_bytes_, trial_bytes_, 0};
  }

  /// False if it shows that the frame's size does pass.
  bool on_echo(uint32_t padding_bytes) {
    passing_bytes_ = std::max(passing_bytes_, padding_bytes);
    ++echoes_;
    return padding_bytes < frame_bytes_;
  }

 private:
  // Chance gives at most two in three echoes to the smaller soundings: (2/3)^128 < 10^-22.
  static constexpr uint32_t kEchoesNeeded = 128;

  uint64_t sequence_;
  uint32_t frame_bytes_;
  Instant next_round_;
  uint32_t passing_bytes_ = 0;
  uint32_t ceiling_bytes_ = 0;
  uint32_t trial_bytes_ = 0;
  uint32_t echoes_ = 0;
};

}  // namespace millrace::net::link
