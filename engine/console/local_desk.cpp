#include "engine/console/local_desk.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "engine/base/files.h"
#include "engine/cluster/desk.h"
#include "engine/cluster/offer.h"

namespace millrace::console {
namespace {

using namespace std::chrono_literals;
using cluster::Reply;
using cluster::text_of;
using Path = std::vector<std::string>;

constexpr uint64_t kKeptLogBytes = kMiB;
constexpr Duration kLongestSilence = 5s;
constexpr double kLeastSecondsToStop = 2;

uint64_t start_of_kept_log(const FileDescriptor& log) {
  const auto size = static_cast<uint64_t>(stat_of(log, "the log").st_size);
  return size - std::min(size, kKeptLogBytes);
}

}  // namespace

bool LocalDesk::Node::is_running() const {
  return last.is_running && Clock::now() - heard_at < kLongestSilence;
}

LocalDesk::LocalDesk(const Feeds& feeds, const runtime::NodeRequest& request, bool has_all_nodes,
                     pid_t run)
    : feeds_(feeds),
      run_(run),
      name_(request.graph.name),
      id_(fmt::to_string(run)),
      guarantee_(name_of(request.graph.guarantee)),
      host_{.name = cluster::own_host_name(), .cpus = request.machine.cpus(), .slots = 0},
      sketch_(sketch_of(request.graph)),
      nodes_(request.graph.nodes.size()) {
  std::erase_if(host_.cpus, [](const topo::Cpu& cpu) { return !cpu.in_mask; });
  cluster::add_hardware(topo::Machine::discover_with_devices(), host_);
  host_.cores_per_worker =
      static_cast<uint32_t>(host_.cpus.size() / (has_all_nodes ? nodes_.size() : 1));
  for (size_t at = 0; at < nodes_.size(); ++at) {
    nodes_[at].is_here = has_all_nodes || at == request.node;
    host_.slots += nodes_[at].is_here ? 1 : 0;
  }
}

Harvest LocalDesk::harvest() {
  Harvest harvest{{{name_, id_}}};
  for (const Slot& slot : feeds_.bulletins) {
    if (const std::optional<std::string> bytes = slot.get())
      harvest.items.push_back({name_, "", host_.name, unpacked<Bulletin>(*bytes)});
  }
  if (const uint64_t old = start_of_kept_log(feeds_.log); old > 0)
    fallocate(feeds_.log.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(old));
  const std::scoped_lock lock(mutex_);
  for (const Harvest::Item& item : harvest.items) note(item.bulletin);
  if (Clock::now() >= end_at_) kill(run_, SIGTERM);  // The second ends it at once.
  return harvest;
}

void LocalDesk::note(const Bulletin& bulletin) {
  Node& node = nodes_.at(bulletin.node);
  const bool is_same_process = node.last.incarnation == bulletin.incarnation;
  if (is_same_process && node.last.serial == bulletin.serial) return;
  if (!is_same_process) sketch_ = bulletin.sketch;
  if (!is_same_process && node.last.serial > 0 && !node.last.has_ended && !node.last.is_stopping)
    ++node.restarts;
  node.heard_at = Clock::now();
  node.last = {.incarnation = bulletin.incarnation,
               .serial = bulletin.serial,
               .is_running = bulletin.is_running,
               .is_active = bulletin.is_active,
               .is_stopping = bulletin.is_stopping,
               .has_ended = bulletin.has_ended,
               .cores = bulletin.cores,
               .process = bulletin.process};
  node.executors.clear();
  for (const runtime::ExecutorReading& one : bulletin.executors) {
    const ComponentSketch& component = bulletin.sketch.components[one.component];
    if (component.role != "channel" || !one.is_source) ++node.executors[component.name];
    if (one.last_error.empty()) continue;
    Json& error = errors_[component.name];
    if (!error.is_null() && error["time"] > one.error_time) continue;
    error = {{"component", component.name},
             {"node", bulletin.sketch.nodes[bulletin.node]},
             {"host", host_.name},
             {"time", one.error_time},
             {"error", one.last_error}};
  }
}

std::string LocalDesk::unreadiness() {
  const std::scoped_lock lock(mutex_);
  return status() == "ACTIVE" || status() == "INACTIVE" || status() == "FINISHED"
             ? ""
             : fmt::format("it is {}", status());
}

std::string_view LocalDesk::status() const {
  if (wishes_.must_stop) return "KILLED";
  // An agent stays up when its sources have ended.
  if (std::ranges::all_of(nodes_,
                          [](const Node& node) { return !node.is_here || node.last.has_ended; }))
    return "FINISHED";
  for (const Node& node : nodes_) {
    if (node.last.is_stopping) return "ENDING";
    if (node.is_here && !node.is_running() && !node.last.has_ended)
      return node.restarts > 0 || node.last.is_running ? "RECOVERING" : "STARTING";
  }
  return wishes_.is_paused ? "INACTIVE" : "ACTIVE";
}

Reply LocalDesk::serve(const cluster::Call& call) {
  const std::scoped_lock lock(mutex_);
  const Path& path = call.path;
  if (!call.is_post) {
    if (path == Path{"leader"}) return {text_of({{"leader", ""}})};
    if (path == Path{"topologies"} || path == Path{"capacity"})
      return {text_of(listing(path[0] == "topologies"))};
    if (path == Path{"hosts"}) return {text_of({{"hosts", Json::array({hardware_of(host_)})}})};
  }
  if (path == Path{"topologies"}) throw cluster::Refusal("this is a run, and no cluster");
  if (path[0] != "topologies" || path.size() > 3)
    return Reply::error(Reply::kNotFound, "there is no such route");
  if (path[1] != name_)
    return Reply::error(Reply::kNotFound, "the only topology here is " + in_quotes(name_));
  const std::string verb = path.size() == 3 ? path[2] : "";
  if (call.is_post) return change(verb, cluster::request_in(call.body));
  if (verb.empty()) return {text_of(topology())};
  Json all{{"silent_hosts", Json::object()}, {"gone_hosts", Json::array()}, {verb, Json::array()}};
  if (verb == "logs") {
    if (!call.parameter("node").empty()) throw cluster::Refusal("the nodes of a run share one log");
    all[verb].push_back(logs(call.number("lines", 100, cluster::kMaxLogLines)));
  } else if (verb == "errors") {
    for (const auto& [component, error] : errors_) all[verb].push_back(error);
  } else {
    return Reply::error(Reply::kNotFound, "there is no such route");
  }
  return {text_of(all)};
}

Reply LocalDesk::change(const std::string& verb, const Json& request) {
  if (verb == "rebalance")
    throw cluster::Refusal(
        "only a cluster rebalances; change 'parallelism' in the file, and run it again");
  if (verb == "kill") {
    cluster::require_known(request, {"wait"});
    if (const std::optional<double> wait = cluster::wait_in(request))
      end_at_ =
          Clock::now() + std::chrono::ceil<Duration>(std::max(*wait, kLeastSecondsToStop) * 1s);
    wishes_.must_stop = true;  // Not by a signal, which after Ctrl-C would be the second.
  } else if (verb == "activate" || verb == "deactivate") {
    wishes_.is_paused = verb == "deactivate";
  } else if (!cluster::apply_wish(verb, request, wishes_)) {
    return Reply::error(Reply::kNotFound, "there is no such route");
  }
  feeds_.wishes.put(packed(wishes_));
  return {text_of(topology())};
}

Json LocalDesk::listing(bool has_topologies) const {
  std::set<uint64_t> pinned;
  for (const Node& node : nodes_) {
    for (const CoreSketch& core : node.last.cores) {
      if (core.is_pinned) pinned.insert(core.cpu);
    }
  }
  const size_t free_cpus = host_.cpus.size() - std::min(pinned.size(), host_.cpus.size());
  return {{"leader", ""},
          {"topologies", has_topologies ? Json::array({topology()}) : Json::array()},
          {"hosts", Json::array({listing_of(host_, {0, free_cpus})})}};
}

Json LocalDesk::topology() const {
  cluster::Record record{.name = name_,
                         .id = id_,
                         .submitted_at = host_.started_at,
                         .generation = 1,
                         .setup = {.shape = {.guarantee = guarantee_, .names_its_nodes = true}},
                         .wishes = wishes_};
  for (const ComponentSketch& component : sketch_.components) {
    record.setup.parallelism[component.name] = static_cast<uint32_t>(component.executors);
    record.setup.tasks[component.name] = static_cast<uint32_t>(component.tasks);
  }
  Json all = listing_of(record, cluster::View());
  all["status"] = status();
  for (size_t at = 0; at < nodes_.size(); ++at) {
    const Node& node = nodes_[at];
    cluster::Worker worker{.node = sketch_.nodes.at(at), .host = node.is_here ? host_.name : ""};
    for (const CoreSketch& core : node.last.cores) {
      worker.cpus.push_back(static_cast<unsigned>(core.cpu));
      worker.is_pinned = core.is_pinned;
    }
    const cluster::WorkerReport report{.phase = node.last.has_ended ? cluster::Phase::finished
                                                : node.is_running() ? cluster::Phase::running
                                                                    : cluster::Phase::starting,
                                       .is_active = node.last.is_active,
                                       .pid = static_cast<int>(node.last.process.pid),
                                       .restarts = node.restarts};
    Json& row = all["workers"].emplace_back(listing_of(worker, report, node.executors));
    if (!node.is_here) row["phase"] = "elsewhere";
  }
  return all;
}

Json LocalDesk::logs(uint64_t lines) const {
  std::string text;
  read_at(feeds_.log, "the log", start_of_kept_log(feeds_.log), kKeptLogBytes, text);
  return {{"node", name_}, {"host", host_.name}, {"text", cluster::last_lines_of(text, lines)}};
}

}  // namespace millrace::console
