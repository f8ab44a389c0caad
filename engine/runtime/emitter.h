#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/api/collector.h"
#include "engine/runtime/grouping.h"
#include "engine/runtime/out_lane.h"

namespace millrace::runtime {

/// Routes one executor's tuples: from a stream, through each subscriber's grouping, into lanes.
class Emitter {
 public:
  Emitter(ExecutorId id, const topo::Graph& graph, const Wiring& wiring, Courier& courier,
          ExecutorStats& stats, uint64_t seed);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter() = default;

  /// Returns the XOR of the new tuples' edge ids if they are tracked. Throws, having sent nothing,
  /// LimitError for a tuple past the limits and std::invalid_argument for one that breaks its
  /// stream's declaration.
  uint64_t emit(const Lineage& lineage, TaskId source, Values values, Route route);

  /// Goes on every lane but those that close a cycle.
  void broadcast(Marker marker);
  /// Sends a source's position on towards the channel that stores it.
  void send_position(TaskId source, Bytes position);

  /// Returns whether anything was sent.
  bool flush();
  bool congested() const { return outlet_.parked_frames != 0; }
  bool is_flushed() const { return outlet_.unflushed.empty(); }
  uint64_t frames_sent() const { return outlet_.frames_sent; }
  std::deque<OutLane>& lanes() { return lanes_; }

 private:
  struct Subscriber {
    topo::Grouping grouping;
    topo::Range tasks;
    TaskPicker picker;
    std::vector<OutLane*> lane_of_task{};
  };
  struct Stream {
    const topo::StreamSpec* spec;
    size_t field_count;
    std::vector<Subscriber> subscribers{};
  };
  struct Emission {
    const Lineage& lineage;
    Values values;
    uint32_t payload_bytes;
    uint16_t source_task;
    uint64_t edges = 0;
    uint32_t deliveries = 0;
  };

  Stream& checked_stream(Values values, Route route);
  [[noreturn]] void throw_misuse(Values values, Route route) const;
  static void deliver(Emission& emission, const Subscriber& subscriber, uint32_t position);

  Outlet outlet_;
  std::deque<OutLane> lanes_;
  std::vector<OutLane*> forward_lanes_;
  OutLane* position_lane_ = nullptr;
  std::vector<Stream> streams_;
};

}  // namespace millrace::runtime
