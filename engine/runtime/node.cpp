#include "engine/runtime/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "alloc/log.h"
#include "engine/runtime/conference.h"
#include "engine/runtime/crew.h"
#include "engine/runtime/node_setup.h"

namespace millrace::runtime {
namespace {

using Kind = Letter::Kind;

constexpr Duration kPatienceWithPeers = std::chrono::seconds(3);

uint64_t random_seed() {
  std::random_device device;
  return uint64_t{device()} << 32U | device();
}

/// One node's run, as its main thread leads it: meet the peers, prepare, run, and part.
class NodeRun {
 public:
  explicit NodeRun(const NodeRequest& request)
      : request_(request),
        site_{.graph = request.graph,
              .plan = request.plan,
              .node = request.node,
              .wiring = wire(request.graph),
              .seed = random_seed()},
        mesh_(site_.wiring, request.plan, request.node),
        board_(mesh_),
        conference_(request.graph, request.node, board_, [this] { watch(); }) {
    for (ExecutorId id = 0; id < site_.wiring.executors.size(); ++id) {
      if (site_.wiring.executors[id].node == request.node) stats_.try_emplace(id);
    }
  }

  NodeResult run() && {
    result_.outcome = Outcome::refused;
    try {
      configure_components(request_, site_);
      consumers_ = make_metrics_consumers(request_);
      result_.outcome = Outcome::failed;
      open_channels(request_, site_);
      network_ = open_network(request_, mesh_);
      run_cores();
      if (has_run_ && result_.outcome != Outcome::failed)
        close_channels(site_, result_.outcome == Outcome::finished);
    } catch (const std::exception& error) {
      if (result_.outcome != Outcome::refused) result_.outcome = Outcome::failed;
      result_.error = error.what();
    }
    summarise(site_.wiring, stats_, result_.summary);
    return std::move(result_);
  }

 private:
  void run_cores() {
    Crew crew({site_, request_.machine, board_, mesh_, network_.get(), stats_});
    result_.outcome = lead();
    const std::optional<Failure> failure = conference_.news().failure;
    if (failure && !failure->peer) conference_.tell_all(Kind::failed, failure->message);
    conference_.adjourn();
    crew.dismiss();
    deliver(board_.take_metrics(), consumers_);
    result_.summary.link = crew.link_counters();
    if (network_) result_.summary.dpdk_memory_bytes = network_->memory_bytes();

    // A task may yet have failed to close.
    const std::optional<Failure> last = board_.await_news({}).failure;
    if (!last || (last->peer && result_.outcome != Outcome::failed)) return;
    result_.outcome = Outcome::failed;
    result_.error = last->message;
    result_.is_caused_by_peer = last->peer.has_value();
  }

  Outcome lead() {
    if (const std::optional<Outcome> early = meet_peers()) return *early;
    if (const std::optional<Outcome> early = judge_start()) return *early;
    if (const std::optional<Outcome> early = prepare_all()) return *early;
    const Instant start = Clock::now();
    has_run_ = true;
    board_.advance(Phase::running);
    const Outcome outcome = await_end();
    result_.summary.elapsed = Clock::now() - start;
    return outcome;
  }

  std::optional<Outcome> meet_peers() {
    const Announcement own = announcement_of(site_);
    conference_.tell_all(Kind::announce, encode(own));
    const Instant since = Clock::now();
    const bool is_well = conference_.await([&] {
      if (!all_said(Kind::announce)) mind_silent_peers(Clock::now() - since);
      return all_said(Kind::announce) || board_.is_stopping() || any_said(Kind::abandon);
    });
    if (!is_well) return Outcome::failed;
    if (!all_said(Kind::announce)) {
      conference_.tell_all(Kind::abandon);
      return Outcome::stopped;
    }
    std::vector<Announcement> announcements(request_.graph.nodes.size(), own);
    for (const auto& [node, text] : conference_.heard(Kind::announce)) {
      announcements[node] = decode_announcement(as_bytes(text));
    }
    learn_from(announcements, site_);
    return std::nullopt;
  }

  void mind_silent_peers(Duration waited) {
    if (waited > kPatienceWithPeers && !std::exchange(has_told_of_wait_, true)) {
      log::info("waiting for node " + conference_.silent_peers(Kind::announce));
    }
    if (!request_.are_peers_started || waited < request_.graph.settings.peer_timeout) return;
    const topo::Node& self = request_.graph.nodes[request_.node];
    const FatalError error(
        self.where,
        fmt::format("node {} cannot reach node {}", in_quotes(self.name),
                    conference_.silent_peers(Kind::announce)),
        self.device.empty()
            ? "memif needs descriptors and shared memory, so raise `ulimit -n` and `ulimit -f`"
            : "check that their devices are up and on one Ethernet segment");
    board_.fail({error.what()});
  }

  std::optional<Outcome> judge_start() {
    for (const topo::Diagnostic& remark : site_.start.remarks) {
      if (remark.severity == topo::Severity::error) {
        if (!result_.error.empty()) result_.error += '\n';
        result_.error += to_string(remark);
      } else if (request_.node == 0 && site_.start.verdict == Verdict::resume) {
        log::warn(FatalError(remark.where, remark.problem, remark.remedy).what());
      }
    }
    if (site_.start.verdict == Verdict::resume && request_.node == 0) {
      log::info(request_.graph.file + ": going on from the stored run; add --fresh to start over");
    }
    if (site_.start.verdict == Verdict::refuse) return Outcome::refused;
    if (site_.start.verdict == Verdict::already_finished) return Outcome::already_finished;
    return std::nullopt;
  }

  // No input is consumed until every task of every node has opened.
  std::optional<Outcome> prepare_all() {
    board_.advance(Phase::preparing);
    if (!conference_.await(
            [&] { return conference_.news().prepared_cores == mesh_.core_count(); })) {
      return Outcome::failed;
    }
    const auto spins = [](const topo::CorePlan& core) {
      return core.idle == topo::IdlePolicy::spin;
    };
    if (std::ranges::any_of(request_.plan.cores[request_.node], spins)) lock_all_memory();
    conference_.tell_all(Kind::ready);
    if (!conference_.await([&] { return all_said(Kind::ready) || any_said(Kind::abandon); })) {
      return Outcome::failed;
    }
    return any_said(Kind::abandon) ? std::optional(Outcome::stopped) : std::nullopt;
  }

  // Cores run on until every node has ended: a peer may still need a packet resent.
  Outcome await_end() {
    if (!conference_.await(
            [&] { return conference_.news().finished_cores == mesh_.core_count(); })) {
      return Outcome::failed;
    }
    const bool was_cut_short = conference_.news().was_cut_short;
    conference_.tell_all(was_cut_short ? Kind::stopped : Kind::finished);
    const bool is_well = conference_.await([&] {
      return conference_.heard(Kind::finished).size() + conference_.heard(Kind::stopped).size() ==
             conference_.peer_count();
    });
    if (!is_well) return Outcome::failed;
    return was_cut_short || any_said(Kind::stopped) ? Outcome::stopped : Outcome::finished;
  }

  void watch() {
    deliver(board_.take_metrics(), consumers_);
    const Wish wish = request_.watch(totals_of(site_.wiring, stats_));
    wish == Wish::stop ? board_.request_stop() : board_.set_active(wish == Wish::run);
    if (!board_.is_stopping()) return;
    const Duration timeout = request_.graph.settings.stop_timeout;
    if (stop_deadline_ == kNever) {
      stop_deadline_ = Clock::now() + timeout;
      conference_.tell_all(Kind::stop);
    } else if (Clock::now() > stop_deadline_) {
      const FatalError error(
          {request_.graph.file},
          fmt::format("tuples were still on their way {:g} s after the request to stop",
                      std::chrono::duration<double>(timeout).count()),
          "free the sink that holds them up, or raise `stop_timeout` under `config`");
      board_.fail({error.what()});
    }
  }

  bool all_said(Kind kind) { return conference_.heard(kind).size() == conference_.peer_count(); }
  bool any_said(Kind kind) { return !conference_.heard(kind).empty(); }

  const NodeRequest& request_;
  NodeSite site_;
  Mesh mesh_;
  Board board_;
  Conference conference_;
  std::map<ExecutorId, ExecutorStats> stats_;
  std::unique_ptr<net::Network> network_;
  std::vector<std::unique_ptr<MetricsConsumer>> consumers_;
  Instant stop_deadline_ = kNever;
  bool has_told_of_wait_ = false;
  bool has_run_ = false;
  NodeResult result_;
};

}  // namespace

NodeResult run_node(const NodeRequest& request) { return NodeRun(request).run(); }

}  // namespace millrace::runtime
