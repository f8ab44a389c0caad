#include "engine/cli/launcher.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "alloc/log.h"
#include "engine/cli/report.h"

namespace millrace::cli {
namespace {

using runtime::Outcome;

constexpr int kPollMilliseconds = 50;
// A node that failed tells its peers if it can, and they then end by themselves and report.
constexpr Duration kGraceAfterFailure = std::chrono::milliseconds(300);

// One that lasted this long did not fail at once, even if it had no input.
constexpr Duration kLongEpoch = std::chrono::seconds(10);

/// The nodes' run from one start to its end.
struct Epoch {
  Ending ending{};
  runtime::CheckpointCounts checkpoints{};
  std::vector<runtime::Setback> setbacks{};  // Empty unless it is to be rolled back.
};

// Returns false once every process is gone.
bool read_news(std::deque<NodeProcess>& nodes) {
  std::vector<pollfd> pipes;
  pipes.reserve(nodes.size());
  for (const NodeProcess& node : nodes) pipes.push_back({node.fd(), POLLIN, 0});
  if (std::ranges::all_of(pipes, [](const pollfd& pipe) { return pipe.fd < 0; })) return false;
  poll(pipes.data(), pipes.size(), kPollMilliseconds);
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (pipes[index].revents != 0) nodes[index].read_news();
  }
  return true;
}

runtime::Totals sum_of(const std::deque<NodeProcess>& nodes) {
  runtime::Totals sum;
  for (const NodeProcess& node : nodes) {
    sum.read += node.totals().read;
    sum.executed += node.totals().executed;
    sum.failed += node.totals().failed;
    sum.checkpoints.committed += node.totals().checkpoints.committed;
    sum.checkpoints.with_progress += node.totals().checkpoints.with_progress;
  }
  return sum;
}

bool has_gone_wrong(const NodeProcess& node) {
  const auto& end = node.end();
  return end && end->outcome >= Outcome::refused;
}

// The user gets each cause once, and not the echoes from the nodes that it brought down.
Ending ending_of(const std::deque<NodeProcess>& nodes) {
  Ending ending;
  std::vector<std::string> causes;
  std::string echo;
  for (const NodeProcess& node : nodes) {
    const auto& end = node.end();
    if (!end) continue;
    ending.outcome = std::max(ending.outcome, end->outcome);
    if (!end->report_part.empty()) ending.report_parts.push_back(end->report_part);
    if (end->is_caused_by_peer) {
      echo = end->error;
    } else if (!end->error.empty() && std::ranges::count(causes, end->error) == 0) {
      causes.push_back(end->error);
    }
  }
  ending.error = causes.empty() ? echo : fmt::format("{}", fmt::join(causes, "\n"));
  return ending;
}

bool has_setback(const NodeProcess& node) { return node.end() && node.end()->setback; }

std::vector<runtime::Setback> setbacks_of(const std::deque<NodeProcess>& nodes) {
  std::vector<runtime::Setback> setbacks;
  for (const NodeProcess& node : nodes) {
    if (has_setback(node)) {
      setbacks.push_back(*node.end()->setback);
    } else if (has_gone_wrong(node) && !node.end()->is_caused_by_peer) {
      return {};
    }
  }
  return setbacks;
}

Epoch run_in_this_process(runtime::NodeRequest request, StopSignals& signals,
                          ProgressLine& progress, const NodeRunner& run) {
  request.watch = [&](const runtime::Totals& totals) {
    progress.update(totals);
    const int requests = signals.count();
    if (requests > 1) die_by(signals.last());
    return requests > 0 ? runtime::Wish::stop : runtime::Wish::run;
  };
  const runtime::NodeResult result = run(request);
  Epoch epoch{{result.outcome, result.error, {node_report(request, result)}},
              result.summary.checkpoints};
  if (result.setback) epoch.setbacks.push_back(*result.setback);
  return epoch;
}

std::deque<NodeProcess> start_nodes(const runtime::NodeRequest& request, bool all_nodes,
                                    StopSignals& signals, const NodeMain& main) {
  std::deque<NodeProcess> nodes;
  const size_t end = all_nodes ? request.graph.nodes.size() : request.node + 1;
  for (runtime::NodeRequest each = request; each.node < end; ++each.node) {
    each.are_peers_started = all_nodes;
    nodes.emplace_back(each, signals, main);
  }
  return nodes;
}

Epoch run_as_processes(const runtime::NodeRequest& request, bool all_nodes, StopSignals& signals,
                       ProgressLine& progress, const Keeper* keeper, const NodeRunner& run) {
  const NodeMain run_and_report = [&](const runtime::NodeRequest& own) {
    NodeEnd end{run(own), {}};
    end.report_part = node_report(own, end.result);
    return end;
  };
  std::deque<NodeProcess> nodes =
      start_nodes(request, all_nodes, signals, keeper != nullptr ? keeper->main : run_and_report);
  bool has_asked_to_stop = false;
  Instant kill_time = kNever;
  while (read_news(nodes)) {
    progress.update(sum_of(nodes));
    if (keeper != nullptr) keeper->on_tick();
    const int requests = signals.count();
    if (requests > 0 && !std::exchange(has_asked_to_stop, true)) {
      std::ranges::for_each(nodes, &NodeProcess::ask_to_stop);
    }
    if (std::ranges::any_of(nodes, has_gone_wrong)) {
      kill_time = std::min(kill_time, Clock::now() + kGraceAfterFailure);
    }
    if (requests > 1 || Clock::now() >= kill_time || std::ranges::any_of(nodes, has_setback)) {
      std::ranges::for_each(nodes, &NodeProcess::kill_and_reap);
    }
    if (requests > 1) die_by(signals.last());
  }
  return {ending_of(nodes), sum_of(nodes).checkpoints, setbacks_of(nodes)};
}

bool needs_processes(const topo::Graph& graph, bool all_nodes) {
  const bool has_peers = graph.nodes.size() > 1;
  // A process can start DPDK only once.
  const bool rolls_back_by_fork = graph.state && (has_peers || !graph.nodes[0].ports.empty());
  return (all_nodes && has_peers) || rolls_back_by_fork;
}

std::optional<std::string> loss_by_crash(const Epoch& epoch, const runtime::NodeRequest& request,
                                         bool all_nodes) {
  constexpr auto kCrash = runtime::Setback::Cause::crash;
  if (std::ranges::count(epoch.setbacks, kCrash, &runtime::Setback::cause) == 0) return {};
  for (uint32_t node = 0; node < request.graph.nodes.size(); ++node) {
    if (!all_nodes && node != request.node) continue;
    if (auto loss = runtime::loss_of_piped_input(request.graph, node)) return loss;
  }
  return {};
}

}  // namespace

Ending launch(runtime::NodeRequest request, bool all_nodes, StopSignals& signals,
              ProgressLine& progress, const Keeper* keeper, const NodeRunner& run) {
  runtime::Rollbacks rollbacks;
  if (request.graph.state) request.rollbacks = &rollbacks;
  while (true) {
    const Instant start = Clock::now();
    Epoch epoch = keeper != nullptr || needs_processes(request.graph, all_nodes)
                      ? run_as_processes(request, all_nodes, signals, progress, keeper, run)
                      : run_in_this_process(request, signals, progress, run);
    epoch.ending.rollbacks = rollbacks.count();
    if (const auto loss = loss_by_crash(epoch, request, all_nodes)) {
      epoch.ending.error += '\n' + *loss;
      epoch.setbacks.clear();
    }
    if (epoch.setbacks.empty() || signals.count() > 0) return std::move(epoch.ending);
    logging::warn(epoch.ending.error + "; rolling back to the last checkpoint");
    if (epoch.checkpoints.committed > 0) {
      request.fresh = false;
      request.dropped_state.clear();
    }
    const bool has_progressed = epoch.checkpoints.with_progress > 0;
    const bool was_long = Clock::now() - start > kLongEpoch;
    if (has_progressed || was_long) rollbacks.note_progress();
    if (has_progressed && was_long) rollbacks.forget_tries();
    std::this_thread::sleep_for(rollbacks.add(epoch.setbacks.front()));
  }
}

Ending launch_once(const runtime::NodeRequest& request, bool all_nodes, StopSignals& signals,
                   const NodeMain& main, const std::function<bool()>& may_go_on) {
  std::deque<NodeProcess> nodes = start_nodes(request, all_nodes, signals, main);
  Instant kill_time = kNever;
  while (read_news(nodes)) {
    if (std::ranges::any_of(nodes, has_gone_wrong)) {
      kill_time = std::min(kill_time, Clock::now() + kGraceAfterFailure);
    }
    if (!may_go_on() || Clock::now() >= kill_time) {
      std::ranges::for_each(nodes, &NodeProcess::kill_and_reap);
    }
  }
  return ending_of(nodes);
}

}  // namespace millrace::cli
