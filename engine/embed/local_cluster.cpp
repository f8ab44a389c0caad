#include "engine/api/local_cluster.h"

#include <fmt/core.h>

#include "alloc/log.h"
#include "engine/embed/registry_for.h"
#include "engine/runtime/core.h"
#include "engine/runtime/node_setup.h"
#include "engine/runtime/state/coordinator.h"
#include "net/reactor.h"

namespace millrace {
namespace {

using runtime::Phase;

// A request made in one turn is carried out in the next, and what it brings is seen in the third.
constexpr int kQuietTurns = 3;
constexpr Duration kIdleSpoutPoll = std::chrono::milliseconds(1);

topo::Graph graph_on_one_node(const Topology& topology, const runtime::Registry& registry) {
  Diagnostics diagnostics;
  std::optional<topo::Graph> graph =
      topo::validate(topology.draft, registry.catalog(), diagnostics, runtime::stored_task_counts);
  if (graph) {
    registry.check(*graph, diagnostics);
    graph->nodes.resize(1);
    for (topo::Component& component : graph->components) component.node = 0;
    for (topo::Executor& executor : graph->executors) executor.node = 0;
    topo::check_paths(*graph, std::nullopt, topo::Severity::error, diagnostics);
  }
  std::string errors;
  for (const topo::Diagnostic& found : diagnostics.all()) {
    if (found.severity == topo::Severity::error) {
      errors += to_string(found) + '\n';
    } else {
      logging::warn(topo::describe(found.where, found.problem, found.remedy));
    }
  }
  if (!graph || !errors.empty()) throw std::invalid_argument(errors);
  return std::move(*graph);
}

topo::Plan plan_on_one_core(const topo::Graph& graph) {
  topo::Plan plan;
  plan.cores = {{topo::CorePlan{}}};
  plan.placements.resize(graph.executors.size(), topo::Placement{});
  return plan;
}

}  // namespace

class LocalCluster::Run {
 public:
  explicit Run(const Topology& topology)
      : registry_(registry_for(topology)), graph_(graph_on_one_node(topology, registry_)) {
    runtime::configure_components(request_, site_);
    consumers_ = runtime::make_metrics_consumers(request_);
    runtime::find_checkpoint(request_, site_);
    runtime::open_channels(request_, site_);
    runtime::learn_from({runtime::announcement_of(site_)}, site_);
    if (site_.start.verdict == runtime::Verdict::refuse) {
      throw std::runtime_error(to_string(site_.start.remarks.back()));
    }
    has_ended_ = site_.start.verdict == runtime::Verdict::already_finished;
    for (runtime::ExecutorId id = 0; id < site_.wiring.executors.size(); ++id)
      stats_.try_emplace(id);
    if (has_ended_) return;
    if (site_.store) coordinator_.emplace(site_, board_, conference_);
    core_.emplace(runtime::CoreKit{site_, 0, board_, mesh_, pool_, nullptr, *io_, false, stats_},
                  flow_graph_);
    board_.advance(Phase::preparing);
    turn();
    board_.advance(Phase::running);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { close_core(); }

  bool run_until(const std::function<bool()>& is_met) {
    uint64_t turns = 0;
    for (int quiet = 0; !is_met(); ++turns) {
      if (has_ended_ || quiet == kQuietTurns) return false;
      check_patience(turns, "is still busy; for an endless spout, call run_until");
      quiet = turn() ? 0 : quiet + 1;
    }
    return true;
  }
  void run_until_idle() {
    run_until([] { return false; });
  }

  void advance(Duration time) {
    const Instant target = now_ + std::max(time, Duration::zero());
    for (run_until_idle(); now_ < target; run_until_idle()) now_ = std::min(next_event(), target);
  }

  void run_to_end() {
    run_until_idle();
    for (uint64_t steps = 0; !has_ended_; ++steps) {
      check_patience(steps,
                     "does not end; have each spout return Next::exhausted, and each bolt ack");
      // With no timer to go to, only I/O from outside can bring it on.
      if (next_event() == kNever) io_->sleep(std::chrono::microseconds(10));
      if (next_event() != kNever) now_ = next_event();
      run_until_idle();
    }
  }

  ComponentStats stats(std::string_view name) {
    const auto found = std::ranges::find(graph_.components, name, &topo::Component::name);
    if (found == graph_.components.end())
      throw std::out_of_range("there is no component " + in_quotes(name));
    if (core_) core_->collect_metrics();
    runtime::deliver(board_.take_metrics(), consumers_);
    runtime::Summary summary;
    summarise(site_.wiring, stats_, summary);
    return summary.components.at(static_cast<uint32_t>(found - graph_.components.begin()));
  }

  runtime::Board& board() { return board_; }
  Instant now() const { return now_; }
  bool has_ended() const { return has_ended_; }

 private:
  bool turn() {
    const bool has_worked = core_->take_turn();
    if (!consumers_.empty()) runtime::deliver(board_.take_metrics(), consumers_);
    const bool is_checkpoint_due =
        coordinator_ && board_.phase() == Phase::running && now_ >= coordinator_->next_deadline();
    if (!board_.has_news() && !is_checkpoint_due) return has_worked;
    conference_.listen({});
    const runtime::Board::News& news = conference_.news();
    if (coordinator_ && !news.failure) {
      if (news.finished_cores > 0) coordinator_->note_end();
      coordinator_->step(now_);
    }
    const bool is_over = news.finished_cores > 0 && (!coordinator_ || coordinator_->is_concluded());
    if (news.failure || is_over) end(/*has_finished=*/!news.was_cut_short);
    return true;
  }

  void end(bool has_finished) {
    close_core();
    if (const auto failure = board_.await_news({}).failure)
      throw std::runtime_error(failure->message);
    runtime::close_channels(site_, has_finished);
    if (coordinator_) coordinator_->close(has_finished);
  }

  void close_core() {
    has_ended_ = true;
    if (!core_) return;
    core_->close();
    core_.reset();
    runtime::deliver(board_.take_metrics(), consumers_);
  }

  Instant next_event() const {
    if (!core_) return kNever;
    const Instant checkpoint = coordinator_ ? coordinator_->next_deadline() : kNever;
    const Instant timer = std::max(std::min(core_->wake_time(), checkpoint), now_ + Duration(1));
    return core_->must_poll() ? std::min(timer, now_ + kIdleSpoutPoll) : timer;
  }

  void check_patience(uint64_t turns, std::string_view complaint) const {
    if (turns < kMaxTurns) return;
    throw std::runtime_error(fmt::format("topology {} {}", in_quotes(graph_.name), complaint));
  }

  Instant now_{std::chrono::hours(1)};
  runtime::Registry registry_;
  topo::Graph graph_;
  topo::Plan plan_ = plan_on_one_core(graph_);
  topo::Machine no_machine_ = topo::Machine::synthetic("pu:1");
  runtime::NodeRequest request_{graph_, plan_, no_machine_, registry_};
  runtime::NodeSite site_{.graph = graph_,
                          .plan = plan_,
                          .wiring = runtime::wire(graph_),
                          .driven_clock = &now_,
                          .seed = 1};
  runtime::Mesh mesh_{site_.wiring, plan_, 0};
  runtime::Board board_{mesh_};
  runtime::Conference conference_{graph_, 0, board_};
  std::optional<runtime::Coordinator> coordinator_;
  PagePool pool_{mesh_.needs()[0].local_pool};
  std::map<runtime::ExecutorId, runtime::ExecutorStats> stats_;
  std::vector<std::unique_ptr<MetricsConsumer>> consumers_;
  // Its file operations are done when they are asked for, so that a test need not wait for them.
  std::unique_ptr<net::Reactor> io_ = net::make_plain_reactor(mesh_.doorbell(0));
  runtime::FlowGraph flow_graph_;
  std::optional<runtime::Core> core_;
  bool has_ended_ = false;
};

LocalCluster::LocalCluster(const Topology& topology) : run_(std::make_unique<Run>(topology)) {}

LocalCluster::~LocalCluster() = default;

void LocalCluster::run_until_idle() { run_->run_until_idle(); }

bool LocalCluster::run_until(const std::function<bool()>& is_met) {
  return run_->run_until(is_met);
}

void LocalCluster::advance(Duration time) { run_->advance(time); }

void LocalCluster::run_to_end() { run_->run_to_end(); }

void LocalCluster::stop() {
  run_->board().request_stop();
  run_->run_to_end();
}

void LocalCluster::activate() { run_->board().set_active(true); }

void LocalCluster::deactivate() { run_->board().set_active(false); }

Instant LocalCluster::now() const { return run_->now(); }

bool LocalCluster::has_ended() const { return run_->has_ended(); }

ComponentStats LocalCluster::stats(std::string_view component) { return run_->stats(component); }

}  // namespace millrace
