#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "alloc/record.h"
#include "engine/runtime/acker.h"
#include "engine/runtime/courier.h"
#include "engine/runtime/stats.h"

namespace millrace::runtime {

class OutLane;

/// What the lanes of one executor share.
struct Outlet {
  Courier& courier;
  ExecutorStats& stats;
  uint32_t max_parked_in_pool;
  uint32_t parked_frames = 0;
  uint64_t frames_sent = 0;
  std::vector<OutLane*> unflushed{};  // Lanes with an open or a parked frame.
};

/// The sending end of a lane: writes records straight into the frame that will carry them, and
/// parks full frames until there is credit. To another node it has none until the receiver grants
/// some.
class OutLane {
 public:
  OutLane(LaneId id, const LaneSpec& spec, Outlet& outlet, uint64_t edge_seed);

  LaneId id() const { return id_; }
  bool is_parked() const { return !parked_.empty(); }

  /// Returns where the tuple's payload goes. Write it before any other call on this lane.
  std::byte* begin_tuple(const Lineage& lineage, uint32_t payload_bytes, uint16_t source_task,
                         uint16_t target_task) {
    const size_t bytes = sizeof(RecordHeader) + payload_bytes;
    const bool is_traced = lineage.serial != serial_;
    if (bytes + (is_traced ? trace_bytes(lineage.root_count) : 0) > room()) [[unlikely]] {
      return begin_tuple_in_new_frame(lineage, payload_bytes, source_task, target_task);
    }
    // Field by field: a header put together on the stack stalls the load that copies it.
    std::byte* at = store(cursor_, payload_bytes | (is_traced ? RecordHeader::kHasTrace : 0));
    at = store(store(at, source_task), target_task);
    if (is_traced) at = encode_trace(lineage, at);
    cursor_ = at + payload_bytes;
    serial_ = lineage.serial;
    ++edge_counter_;
    return at;
  }
  /// The edge id of the tuple begun last. It takes no room: the receiver counts too.
  uint64_t last_edge() const { return scramble(edge_counter_); }

  void put_marker(Marker marker, TaskId source_task, Bytes detail);

  /// `drain`, `end` or `stop`, which a new process of the receiver is sent again.
  void put_ending(Marker marker);

  uint16_t receiving_node() const { return peer_->address.node; }
  /// The receiver's process has gone, with all that was sent.
  void sever(bool keeps_unsent);
  /// Finds the core of the receiver's new process.
  void join() { peer_ = &outlet_.courier.peer_of(receiver_); }

  /// Sends what credit allows. Without credit the open frame stays open, and so fills up.
  /// Returns whether all has left.
  bool flush();

  /// Tuples in frames that are not known to be executed. Only for a lane that reports load.
  uint64_t backlog() const;

  void on_returned(FramePtr frame) { consumed_ += credits_for(*frame); }
  void on_credit(uint64_t consumed);
  void renew_unsent(Acker& acker) const;

 private:
  size_t room() const { return static_cast<size_t>(limit_ - cursor_); }
  uint64_t credit() const { return window_ - (sent_ - consumed_); }
  uint64_t credits_for(const Frame& frame) const;

  std::byte* begin_tuple_in_new_frame(const Lineage& lineage, uint32_t payload_bytes,
                                      uint16_t source_task, uint16_t target_task);
  void withhold_credit();
  uint64_t oldest_unsent_seed() const;
  void make_room(size_t bytes);
  void open_frame(size_t record_bytes);
  void park_open_frame();
  void send_parked();
  bool try_send_whole();
  bool try_send_fragment();
  void send(Frame* frame, uint64_t credits);

  std::byte* cursor_ = nullptr;
  std::byte* limit_ = nullptr;
  uint64_t serial_ = 0;  // Of the lineage that the open frame's last trace holds.
  uint64_t edge_counter_;

  LaneId id_;
  uint32_t window_;
  Outlet& outlet_;
  ExecutorId receiver_;
  Peer* peer_;
  FramePool& pool_;
  FramePtr open_;
  FrameQueue parked_;
  uint64_t sent_ = 0;
  uint64_t consumed_ = 0;
  std::vector<uint64_t> seeds_sent_;  // The edge seed under each credit, if the lane reports load.
  uint32_t fragmented_bytes_ = 0;     // Of the first parked frame.
  std::optional<Marker> ending_;
  bool is_listed_ = false;  // In Outlet::unflushed.
};

}  // namespace millrace::runtime
