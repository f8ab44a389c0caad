#include "engine/cli/agent.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <charconv>
#include <iostream>
#include <sstream>
#include <thread>

#include "alloc/log.h"
#include "engine/agent/java_options.h"
#include "engine/agent/monitor.h"
#include "engine/channel/carryover.h"
#include "engine/cli/check.h"
#include "engine/cli/signals.h"
#include "engine/components/flume/base/child.h"
#include "engine/runtime/node.h"
#include "topo/flume/substitution.h"
#include "topo/io_map.h"
#include "topo/paths.h"
#include "topo/source_text.h"
#include "topo/text.h"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using runtime::Outcome;

constexpr const char* kMonitorName = "flume-monitor";
constexpr rlim_t kMostDescriptors = 1U << 17U;
constexpr Duration kMetricsInterval = 200ms;
// A file is read only once it has stayed the same for this long, as it may be half written.
constexpr Duration kTimeToSettle = 200ms;

// A new graph that fails sooner than this gives way to the one before.
constexpr Duration kTimeToProve = 5s;

struct Compiled {
  topo::flume::Agent agent;
  topo::Graph graph;
  topo::Machine machine;
  topo::Plan plan;
};

class MonitorFeed final : public MetricsConsumer {
 public:
  explicit MonitorFeed(agent::Monitor& monitor) : monitor_(monitor) {}
  void consume(const MetricsBatch& batch) override { monitor_.consume(batch); }

 private:
  agent::Monitor& monitor_;
};

/// With `only_unread`, those that have no sink.
std::set<std::string> memory_channels_of(const topo::Graph& graph, bool only_unread) {
  std::set<std::string> names;
  for (const topo::Edge& edge : graph.edges) {
    const topo::Component& from = graph.components[edge.from];
    const bool is_memory = from.spec->role == Role::channel && from.spec->type == "memory";
    if (is_memory && (!only_unread || graph.components[edge.to].spec->type == "hold"))
      names.insert(from.name);
  }
  return names;
}

class AgentRun {
 public:
  AgentRun(const AgentRequest& request, runtime::Registry& registry)
      : request_(request), source_(request.source), registry_(registry) {}

  int run() {
    texts_ = seen_ = read_files();
    std::unique_ptr<Compiled> current = compile();
    if (!current || !start_console(*current)) return kExitBadUsage;
    start_monitor();
    std::unique_ptr<Compiled> previous;
    while (true) {
      const runtime::NodeResult result = run_graph(*current);
      const bool has_failed = result.outcome >= Outcome::refused;
      if (has_failed) logging::error(result.error);
      if (has_failed && previous && result.summary.elapsed < kTimeToProve &&
          signals_.count() == 0) {
        logging::warn(
            "the new configuration cannot start, so the agent goes back to the one before");
        current = std::move(previous);
        continue;
      }
      if (previous) report_losses(memory_channels_of(current->graph, false));
      if (result.outcome == Outcome::finished && !source_.flume.drains) idle();
      // Even after a signal, as the next graph has to drain what this one has left for it.
      if (!next_) return conclude(result.outcome);
      previous = std::exchange(current, std::move(next_));
    }
  }

 private:
  std::vector<std::optional<std::string>> read_files() const {
    Diagnostics ignored;
    std::vector<std::optional<std::string>> texts{topo::read_source_file(source_.file, ignored)};
    for (const std::string& file : source_.further_files)
      texts.push_back(topo::read_source_file(file, ignored));
    return texts;
  }

  std::unique_ptr<Compiled> compile() {
    Diagnostics diagnostics;
    topo::flume::Agent agent;
    source_.agent = &agent;
    source_.text = texts_.front();
    std::optional<topo::Graph> graph = load(source_, registry_.catalog(), diagnostics);
    source_.load_plugins = nullptr;  // Once is all that they can be.
    std::unique_ptr<Compiled> compiled;
    if (graph) {
      topo::check_paths(*graph, std::nullopt, topo::Severity::error, diagnostics);
      if (!machine_) machine_ = topo::discover_for(*graph);
      const std::optional<topo::Plan> plan =
          topo::make_plan(*graph, *machine_, std::nullopt, diagnostics);
      if (!diagnostics.has_errors())
        compiled = std::make_unique<Compiled>(Compiled{std::move(agent), *graph, *machine_, *plan});
    }
    std::ostringstream said;
    print(diagnostics, said);
    if (!said.view().empty())
      (compiled ? logging::tell : logging::error)(topo::trimmed(said.view()));
    return compiled;
  }

  bool start_console(const Compiled& compiled) try {
    if (!request_.console.address.empty())
      console_.emplace(request_.console, request_for(compiled), true);
    return true;
  } catch (const std::invalid_argument& refusal) {
    logging::error(refusal.what());
    return false;
  }

  void start_monitor() {
    const auto property = [&](const char* name, const char* fallback) {
      return topo::flume::system_property(source_.flume, std::string("flume.monitoring.") + name)
          .value_or(fallback);
    };
    const std::string type = property("type", "");
    if (type.empty()) return;
    if (topo::lowered(type) != "http" && !type.ends_with(".HTTPMetricsServer")) {
      return logging::warn("there is no monitoring of the type " + in_quotes(type) +
                           "; write -Dflume.monitoring.type=http");
    }
    const std::string digits = property("port", "41414");
    uint16_t port = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), port).ptr !=
            digits.data() + digits.size() ||
        port == 0) {
      throw std::runtime_error("-Dflume.monitoring.port cannot be " + in_quotes(digits) +
                               "; write a port from 1 to 65535");
    }
    monitor_.emplace(property("bind", "0.0.0.0"), port);
    registry_.add_metrics_consumer(kMonitorName,
                                   [this] { return std::make_unique<MonitorFeed>(*monitor_); });
  }

  runtime::NodeResult run_graph(Compiled& compiled) {
    topo::Graph& graph = compiled.graph;
    if (monitor_) {
      graph.settings.metrics_consumers = {kMonitorName};
      graph.settings.metrics_interval = kMetricsInterval;
      monitor_->begin(graph, compiled.agent.parts);
    }
    carryover_.want(memory_channels_of(graph, true));
    logging::info(fmt::format("agent {} is {}", in_quotes(graph.name),
                              source_.flume.drains ? "draining its channels" : "starting"));
    const runtime::NodeRequest request = request_for(compiled);
    return console_ ? console_->run_node(request) : runtime::run_node(request);
  }

  runtime::NodeRequest request_for(const Compiled& compiled) {
    return {.graph = compiled.graph,
            .plan = compiled.plan,
            .machine = compiled.machine,
            .registry = registry_,
            .watch =
                [this](const runtime::Totals&) {
                  return should_stop() ? runtime::Wish::stop : runtime::Wish::run;
                },
            .carryover = &carryover_};
  }

  /// As in Flume, an agent whose sources have ended stays up.
  void idle() {
    while (!should_stop()) std::this_thread::sleep_for(50ms);
  }

  bool should_stop() {
    const int requests = signals_.count();
    if (requests > 1) die_by(signals_.last());
    if (requests == 0 && !next_ && request_.reloads && Clock::now() >= next_poll_) poll_files();
    return requests > 0 || next_ || (console_ && console_->wants_stop());
  }

  void poll_files() {
    const bool is_settled = std::exchange(seen_, read_files()) == seen_;
    next_poll_ = Clock::now() + (is_settled ? Duration(std::chrono::seconds(request_.poll_seconds))
                                            : kTimeToSettle);
    if (!is_settled || seen_ == texts_) return;
    texts_ = seen_;
    next_ = compile();
    if (!next_)
      return logging::warn(source_.file +
                           " has changed, but has errors, so the agent runs on as it was");
    logging::info(source_.file + " has changed, so the agent reloads");
    carryover_.want(memory_channels_of(next_->graph, false));
  }

  /// Of memory channels other than `kept`. Returns whether there were any.
  bool report_losses(const std::set<std::string>& kept) {
    bool has_lost = false;
    for (const auto& [channel, count] : carryover_.counts()) {
      if (kept.contains(channel)) continue;
      carryover_.take(channel);
      has_lost = true;
      logging::warn(
          fmt::format("the memory channel {} has lost {}, which no sink took; use a file channel",
                      in_quotes(channel), topo::counted(count, "event")));
    }
    return has_lost;
  }

  int conclude(Outcome outcome) {
    if (report_losses({}) || outcome == Outcome::failed) return kExitFailed;
    if (outcome == Outcome::refused) return kExitBadUsage;
    if (!source_.flume.drains) return kExitDone;
    logging::info(outcome == Outcome::finished
                      ? "the channels are empty"
                      : "the drain was stopped before the channels were empty");
    return outcome == Outcome::finished ? kExitDone : kExitFailed;
  }

  const AgentRequest& request_;
  Source source_;
  runtime::Registry& registry_;
  StopSignals signals_;
  std::optional<topo::Machine> machine_;  // As it was before any thread was pinned.
  std::optional<console::LocalConsole> console_;
  std::optional<agent::Monitor> monitor_;
  channel::Carryover carryover_;
  std::vector<std::optional<std::string>> texts_;  // As they were last compiled.
  std::vector<std::optional<std::string>> seen_;
  Instant next_poll_{};
  std::unique_ptr<Compiled> next_;
};

}  // namespace

bool adopt_java_options(AgentRequest& request) {
  if (request.conf_dir.find('=') != std::string::npos &&
      access(request.conf_dir.c_str(), F_OK) != 0) {
    std::cerr << "-c names Flume's directory, and sets nothing; write the key under 'config' in "
                 "the file, where --set can give it a value\n";
    return false;
  }
  std::vector<std::string> options;
  if (!request.conf_dir.empty()) options = agent::source_environment(request.conf_dir);
  options.insert(options.end(), request.java_options.begin(), request.java_options.end());
  Diagnostics diagnostics;
  agent::apply_java_options(options, request.source.flume, diagnostics);
  print(diagnostics, std::cerr);
  return !diagnostics.has_errors();
}

int run_agent(AgentRequest request, runtime::Registry& registry) {
  if (!adopt_java_options(request)) return kExitBadUsage;
  // As a JVM does.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, kMostDescriptors));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  request.source.must_be_flume = true;
  if (request.is_dry_run) return check(request.source, registry.catalog(), std::cout, std::cerr);
  request.source.flume.run_command = flume::output_of;
  return AgentRun(request, registry).run();
}

}  // namespace millrace::cli
