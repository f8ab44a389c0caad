#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "engine/runtime/absences.h"
#include "engine/runtime/bolt_executor.h"
#include "engine/runtime/flow_graph.h"
#include "engine/runtime/idler.h"
#include "engine/runtime/post_office.h"
#include "engine/runtime/site.h"
#include "net/reactor.h"

namespace millrace::runtime {

/// What a core's thread is given.
struct CoreKit {
  const NodeSite& node;
  uint32_t index;
  Board& board;
  Mesh& mesh;
  FramePool& local_pool;
  net::Endpoint* endpoint;  // Null on a node with no peers.
  net::Reactor& io;
  bool has_housekeeping_cpu;
  std::map<ExecutorId, ExecutorStats>& stats;
  net::FeedPorts* feed_ports = nullptr;
};

/// The loop of one pinned thread: poll, run what arrived to completion, flush.
class Core final : private Addressee {
 public:
  Core(const CoreKit& kit, FlowGraph& graph);

  /// Takes turns and rests until Phase::exiting, then closes. Trouble goes to the board.
  void run();

  // For a caller that drives the core itself.
  /// Returns whether it did anything.
  bool take_turn();
  /// What the last turn found: when there is work next, and whether it may come unannounced.
  Instant wake_time() const { return site_.wake_time; }
  bool must_poll() const { return site_.must_poll; }
  void collect_metrics();
  /// Shuts its I/O down and closes its tasks.
  void close();

 private:
  struct Inlet {
    BoltExecutor::Input* input = nullptr;
    size_t graph_node = 0;
  };

  template <typename Step>
  void reporting_failure(Step step);
  void turn();
  void prepare();
  void chain_executors();
  void add_bolt_executor(ExecutorId id);
  void run_executors();
  void sweep();
  void take_readings();
  void read_executors(size_t most);
  void read_links(Readings& readings) const;
  void report_finished();
  void spin();
  void rest(uint64_t revision);
  bool has_arrivals() const;
  void sleep(Duration at_most);

  void on_frame(LaneId lane, Frame* frame) override;
  void on_packet(net::CoreAddress from, FramePtr frame) override;
  void on_returned(LaneId lane, FramePtr frame) override;
  void on_control(const Control& control) override;
  void on_peer(uint16_t node, net::PeerEvent event, std::string_view detail) override;

  CoreKit kit_;
  Courier courier_;
  CoreSite site_;
  Idler idler_;
  FlowGraph& graph_;
  std::optional<PostOffice> post_office_;
  std::optional<Absences> absences_;
  IoOperation link_wait_{[](int /*result*/) {}};
  Phase phase_ = Phase::connecting;

  std::vector<std::unique_ptr<Executor>> executors_;  // Upstream first.
  std::vector<Executor*> executor_by_id_;
  std::vector<Inlet> inlets_;      // By lane.
  std::vector<OutLane*> outlets_;  // By lane.
  FrameQueue refused_;             // Came after the halt. They belong to other cores' pools.
  Instant next_sweep_ = kNever;
  Instant next_metrics_ = kNever;
  size_t finished_executors_ = 0;
  uint64_t reading_calls_ = 0;  // Those that it has heard.
  size_t executors_read_ = 0;
  Instant read_at_{};
  bool is_prepared_ = false;
};

}  // namespace millrace::runtime
