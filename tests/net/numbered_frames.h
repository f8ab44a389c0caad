// Frames whose size and every byte follow from their number, so that any damage shows.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "alloc/key.h"
#include "net/network.h"

namespace millrace::net {

inline uint32_t numbered_size(uint64_t number, uint32_t capacity) {
  if (number % 8 == 1) return capacity;
  return static_cast<uint32_t>(scramble(number) % (capacity + 1));
}

inline std::byte numbered_byte(uint64_t number, size_t offset) {
  return static_cast<std::byte>((number >> (offset % 3 * 8)) + offset);
}

struct PeerReport {
  uint16_t node = 0;
  PeerEvent event{};
  std::string detail;
};

/// One core's side of a test: sends numbered frames, and checks those that arrive. When a node
/// restarts, what was planned for it is forgotten, and both directions count from 0 again.
class Correspondent final : public Receiver {
 public:
  explicit Correspondent(Endpoint& endpoint) : endpoint_(endpoint) {}

  void plan(CoreAddress to, uint64_t frames) { outgoing_[to].planned += frames; }

  /// Sends as many planned frames as the pool allows, up to `limit` to each core.
  void send_some(size_t limit) {
    for (auto& [to, progress] : outgoing_) {
      for (size_t left = limit; left > 0 && progress.sent < progress.planned; --left) {
        Frame* const frame = endpoint_.pool().acquire();
        if (frame == nullptr) return;
        const uint64_t number = progress.sent++;
        frame->size = numbered_size(number, frame->capacity);
        for (size_t at = 0; at < frame->size; ++at) frame->data[at] = numbered_byte(number, at);
        endpoint_.send(to, frame);
      }
    }
  }

  void on_frame(CoreAddress from, Frame* frame) override {
    const FramePtr owned(frame);
    const uint64_t number = next_from_[from]++;
    bool intact = frame->size == numbered_size(number, endpoint_.pool().frame_capacity());
    for (size_t at = 0; intact && at < frame->size; ++at) {
      intact = frame->data[at] == numbered_byte(number, at);
    }
    ++(intact ? received_ : damaged_);
  }

  void on_peer(uint16_t node, PeerEvent event, std::string_view detail) override {
    reports_.push_back({.node = node, .event = event, .detail = std::string(detail)});
    if (event != PeerEvent::restarted) return;
    const auto is_of_node = [node](const auto& each) { return each.first.node == node; };
    std::erase_if(outgoing_, is_of_node);
    std::erase_if(next_from_, is_of_node);
  }

  bool all_sent_and_acknowledged() const {
    const auto is_sent = [](const auto& each) { return each.second.sent == each.second.planned; };
    return endpoint_.all_acknowledged() && std::ranges::all_of(outgoing_, is_sent);
  }
  uint64_t received() const { return received_; }
  /// Frames that were wrong, repeated or out of order.
  uint64_t damaged() const { return damaged_; }
  const std::vector<PeerReport>& reports() const { return reports_; }

  std::vector<PeerEvent> events() const {
    std::vector<PeerEvent> events;
    events.reserve(reports_.size());
    for (const PeerReport& report : reports_) events.push_back(report.event);
    return events;
  }

  /// Every report, as "NODE: DETAIL".
  std::vector<std::string> losses() const {
    std::vector<std::string> lines;
    lines.reserve(reports_.size());
    for (const PeerReport& report : reports_) {
      lines.push_back(std::to_string(report.node).append(": ").append(report.detail));
    }
    return lines;
  }

 private:
  struct Progress {
    uint64_t planned = 0;
    uint64_t sent = 0;
  };

  Endpoint& endpoint_;
  std::map<CoreAddress, Progress> outgoing_;
  std::map<CoreAddress, uint64_t> next_from_;
  uint64_t received_ = 0;
  uint64_t damaged_ = 0;
  std::vector<PeerReport> reports_;
};

}  // namespace millrace::net
