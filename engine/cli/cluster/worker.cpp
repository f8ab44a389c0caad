// A worker is two processes. The keeper loads the topology, and starts the node again for each
// rollback. The node alone has threads.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <utility>

#include "engine/agent/takeover.h"
#include "engine/base/files.h"
#include "engine/cli/cluster/request.h"
#include "engine/cli/cluster/unfold.h"
#include "engine/cli/launcher.h"
#include "engine/cluster/error_book.h"
#include "engine/cluster/ledger.h"
#include "engine/cluster/mirror.h"
#include "engine/cluster/process.h"
#include "engine/cluster/pulse.h"
#include "engine/cluster/state_fetch.h"
#include "engine/console/feed/reporter.h"
#include "engine/runtime/state/store.h"
#include "topo/cpu_shares.h"
#include "topo/io_map.h"
#include "topo/paths.h"
#include "topo/text.h"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using cluster::Order;
using cluster::Phase;
using runtime::Outcome;
using runtime::Wish;

constexpr Duration kFenceInterval = 2s;

/// Relative paths mean what they meant to whoever submitted them.
void enter_directory(const cluster::Application& application, const topo::Graph& graph,
                     uint32_t node, const std::string& otherwise, Diagnostics& diagnostics) {
  if (chdir(application.directory.c_str()) == 0) return;
  std::filesystem::current_path(otherwise);
  for (const topo::Component& component : graph.components) {
    for (const std::string& path : topo::host_paths_of(component)) {
      if (path.starts_with('/') || !topo::runs_on(graph, component, node)) continue;
      diagnostics.error(component.where,
                        fmt::format("{} is relative to {}, which this host lacks", in_quotes(path),
                                    in_quotes(application.directory)),
                        "write the whole path, or send the file with --resource");
    }
  }
}

/// The last of the worker's own, but none that `cores` name.
std::vector<unsigned> cpus_of_children(const topo::Graph& graph, const Order& order) {
  std::vector<unsigned> cpus = order.worker().cpus;
  const size_t share = topo::cpus_for_children(graph, {order.node}, cpus.size());
  for (const unsigned cpu : graph.nodes[order.node].cores) std::erase(cpus, cpu);
  for (const topo::Component& component : graph.components) {
    for (const unsigned cpu : component.cores) std::erase(cpus, cpu);
  }
  return {cpus.end() - static_cast<ptrdiff_t>(std::min(share, cpus.size())), cpus.end()};
}

void take_assignment(const Order& order, bool names_idle, topo::Graph& graph) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    topo::Node& node = graph.nodes[index];
    const std::optional<cluster::Link>& link = order.record.workers.at(index).link;
    if (index != order.node) node.cores.clear();
    if (!link) continue;
    node.address = link->address;
    node.device = link->device;
    node.transport = link->device.empty() ? topo::Transport::udp : topo::Transport::dpdk;
    node.interface = link->interface;
  }
  topo::Node& own = graph.nodes.at(order.node);
  if (order.worker().is_pinned) own.helper_cpus = cpus_of_children(graph, order);
  if (own.cores.empty() || !order.worker().is_pinned) {
    own.cores = order.worker().cpus;
    for (const unsigned cpu : own.helper_cpus) std::erase(own.cores, cpu);
  }
  if (!names_idle) own.idle = order.site.idle;
  if (order.worker().is_pinned) return;
  own.idle = topo::IdlePolicy::adaptive;
  for (topo::Component& component : graph.components) component.cores.clear();
}

/// What a node's process does for the cluster, around its run.
class NodeDuty {
 public:
  NodeDuty(const Order& order, const std::string& folder, const cluster::PulseFile& pulse,
           topo::Graph& graph, std::function<void()> mind_log)
      : order_(order),
        pulse_(pulse),
        graph_(graph),
        mind_log_(std::move(mind_log)),
        etcd_(order.etcd),
        ledger_(etcd_, order.record, [this] { beat(); }),
        errors_(order),
        bulletins_(folder + cluster::kBulletinFile),
        wishes_(folder + cluster::kWishesFile) {}

  runtime::NodeResult run(runtime::NodeRequest request) try {
    pulse_->is_running = false;
    beat();
    request.fresh = order_.record.is_fresh && !pulse_->has_run;
    request.dropped_state = pulse_->has_run ? std::set<std::string>() : order_.record.dropped_state;
    request.ledger = &ledger_;
    request.on_error = [this](const std::string& component, const std::string& error) {
      errors_.add(component, error);
    };
    request.watch = [this, launcher = request.watch](const runtime::Totals& totals) {
      return watch(totals, launcher(totals));
    };
    if (graph_.state && !request.fresh && order_.record.hosts_used.size() > 1) {
      const auto manifest = ledger_.read();
      if (manifest && !runtime::was_superseded(graph_, *manifest))
        fetch_state(order_, graph_, *manifest, etcd_, request.dropped_state, [this] { beat(); });
    }
    console::Reporter reporter(request, bulletins_, wishes_);
    request.observer = &reporter;
    watchdog_ = std::jthread([this](const std::stop_token& stop) { end_if_replaced(stop); });
    runtime::NodeResult result = runtime::run_node(request);
    errors_.write();
    if (const auto last = bulletins_.get(); last && result.outcome <= Outcome::stopped) {
      console::Slot(order_.log_stem() + cluster::kLastWordsExtension)
          .put(console::packed(
              console::Deliveries{{order_.record.name, order_.record.fence(), *last}}));
    }
    pulse_->is_running = false;
    return result;
  } catch (const std::exception& error) {
    return {Outcome::failed, error.what()};
  }

 private:
  void beat() { pulse_->node_beat = Clock::now(); }

  Wish watch(const runtime::Totals& totals, Wish wish) {
    mind_log_();
    errors_.write_if_due();
    // After a wait for etcd, the cores have yet to be asked again.
    pulse_->node_beat = std::max(pulse_->node_beat.load(), totals.alive_at);
    const bool is_running =
        totals.is_running && (!graph_.state || totals.checkpoints.committed > 0);
    if (is_running && !pulse_->has_run.exchange(true)) pulse_.sync();
    pulse_->is_running = is_running;
    pulse_->is_active = pulse_->may_be_active.load();
    const Wish pause = pulse_->may_consume ? Wish::deactivate : Wish::hold;
    if (!pulse_->must_stop) return std::max(wish, pulse_->is_active ? Wish::run : pause);
    // Tasks read it once they hear of the stop, so it is not written again without need.
    const Duration timeout = pulse_->stop_milliseconds.load() * 1ms;
    if (graph_.settings.stop_timeout != timeout) graph_.settings.stop_timeout = timeout;
    return Wish::stop;
  }

  /// Its supervisor would do this, but may be gone.
  void end_if_replaced(const std::stop_token& stop) {
    while (cluster::nap(stop, kFenceInterval)) {
      try {
        if (etcd_.get(cluster::kFenceKeys + order_.record.name) == order_.record.fence()) continue;
      } catch (const cluster::EtcdError&) {
        continue;
      }
      logging::warn("this worker has been replaced, and ends");
      kill(0, SIGKILL);
    }
  }

  const Order& order_;
  const cluster::PulseFile& pulse_;
  topo::Graph& graph_;
  std::function<void()> mind_log_;
  cluster::Etcd etcd_;
  cluster::EtcdLedger ledger_;
  cluster::ErrorBook errors_;
  console::Slot bulletins_;
  console::Slot wishes_;
  std::jthread watchdog_;
};

class WorkerRun {
 public:
  WorkerRun(std::string folder, runtime::Registry& registry)
      : folder_(std::move(folder)),
        registry_(registry),
        pulse_(folder_),
        log_serial_(pulse_->log_serial),
        order_(
            Order::decode(read_whole_file(folder_ + cluster::kOrderFile, 16 * kMiB).value_or(""))) {
    pulse_->pid = getpid();
  }

  Ending run() try {
    const cluster::Record& record = order_.record;
    logging::info(fmt::format("worker {} of {} starts, in generation {}",
                              in_quotes(order_.worker().node), in_quotes(record.name),
                              record.generation));
    Diagnostics diagnostics;
    std::optional<topo::Graph> graph = load(diagnostics);
    const topo::Machine machine = graph ? topo::discover_for(*graph) : topo::Machine::discover();
    std::optional<topo::Plan> plan;
    if (graph) plan = topo::make_plan(*graph, machine, order_.node, diagnostics);
    std::ostringstream said;
    print(diagnostics, said);
    if (!graph || !plan || diagnostics.has_errors())
      return {Outcome::refused, std::string(topo::trimmed(said.str()))};
    for (const std::string& line : topo::split(said.str(), '\n')) {
      if (!line.empty()) logging::info(line);
    }
    for (topo::CorePlan& core : plan->cores[order_.node]) {
      core.is_pinned = order_.worker().is_pinned;
      core.shared = !core.is_pinned;
    }
    return launch_node(*graph, *plan, machine);
  } catch (const std::exception& error) {
    return {Outcome::failed, error.what()};
  }

 private:
  cluster::BundleCache::Unpacked unpack() const {
    const cluster::BundleCache bundles(order_.daemon_dir);
    cluster::Etcd etcd(order_.etcd);
    bundles.fetch(order_.record.setup.bundle, etcd);
    return bundles.unpack(order_.record.setup.bundle);
  }

  std::optional<topo::Graph> load(Diagnostics& diagnostics) {
    const auto bundle = unpack();
    std::optional<cluster::Application> application =
        open_application(bundle, registry_, diagnostics);
    if (!application) return std::nullopt;
    topo::Draft& draft = application->draft;
    for (const topo::DraftEntry& entry : order_.site.config.entries) {
      if (!has_entry(draft.config, entry.key)) draft.config.entries.push_back(entry);
    }
    std::optional<topo::Graph> graph = graph_of(draft, order_.record.setup, registry_, diagnostics);
    if (!graph) return std::nullopt;
    take_assignment(order_,
                    !draft.nodes.empty() && has_entry(draft.nodes.at(order_.node).block, "idle"),
                    *graph);
    enter_directory(*application, *graph, order_.node, bundle.directory, diagnostics);
    if (!diagnostics.has_errors())
      topo::check_paths(*graph, order_.node, topo::Severity::error, diagnostics);
    agent::check_takeover(*graph, topo::Severity::error, diagnostics);
    if (graph->nodes.size() > 1 && order_.record.setup.encrypts_links)
      graph->key_file = write_key();
    return graph;
  }

  /// Each generation has its own, so a worker that was replaced cannot disturb its successors.
  std::string write_key() const {
    std::string path = folder_ + "/key";
    std::filesystem::remove(path);
    write_at(cluster::open_log(path), path, 0, order_.record.link_key + order_.record.fence());
    return path;
  }

  void mind_log() try {
    const uint32_t serial = pulse_->log_serial;
    if (std::exchange(log_serial_, serial) != serial)
      dup2(dup2(cluster::open_log(order_.log_stem() + ".log").get(), STDOUT_FILENO), STDERR_FILENO);
  } catch (const std::system_error& error) {
    logging::warn(error.what());
  }

  Ending launch_node(topo::Graph& graph, const topo::Plan& plan, const topo::Machine& machine) {
    const auto node_main = [&](const runtime::NodeRequest& request) {
      return NodeEnd{
          duty_.emplace(order_, folder_, pulse_, graph, [this] { mind_log(); }).run(request), {}};
    };
    const Keeper keeper{node_main, [this] {
                          pulse_->keeper_beat = Clock::now();
                          mind_log();
                        }};
    ProgressLine progress(false);
    return launch({.graph = graph,
                   .plan = plan,
                   .machine = machine,
                   .registry = registry_,
                   .node = order_.node,
                   .generation = order_.record.generation},
                  false, signals_, progress, &keeper);
  }

  StopSignals signals_;
  std::string folder_;
  runtime::Registry& registry_;
  cluster::PulseFile pulse_;
  uint32_t log_serial_;
  Order order_;
  // In the node's process, which never destroys it, so no call to etcd holds up a rollback.
  std::optional<NodeDuty> duty_;
};

Phase phase_after(Outcome outcome) {
  if (outcome == Outcome::finished || outcome == Outcome::already_finished) return Phase::finished;
  if (outcome == Outcome::stopped) return Phase::stopped;
  return outcome == Outcome::refused ? Phase::refused : Phase::failed;
}

}  // namespace

int run_worker(const std::string& folder, runtime::Registry& registry) {
  prctl(PR_SET_NAME, "millrace");
  logging::stamp_times();
  // Commands that a topology starts must not keep the worker's lock.
  if (fcntl(cluster::kInheritedFd, F_SETFD, FD_CLOEXEC) != 0 || getpgrp() != getpid())
    throw std::invalid_argument("only a supervisor starts a worker");
  const Ending ending = WorkerRun(folder, registry).run();
  const Phase phase = phase_after(ending.outcome);
  if (!ending.error.empty()) logging::warn(ending.error);
  if (ending.outcome == Outcome::already_finished)
    logging::info("this run had already finished; submit it with --fresh to run it again");
  logging::info(
      fmt::format("the worker has {}", phase == Phase::refused ? "been refused" : name_of(phase)));
  replace_file(folder + cluster::kEndFile, fmt::format("{}\n{}", name_of(phase), ending.error));
  return phase >= Phase::refused ? kExitFailed : kExitDone;
}

}  // namespace millrace::cli
