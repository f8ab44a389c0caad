#include "engine/cluster/desk.h"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "engine/base/files.h"
#include "engine/cluster/daemons.h"
#include "engine/cluster/ledger.h"
#include "engine/cluster/process.h"
#include "engine/components/remote/text.h"
#include "topo/text.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToDescribe = 30s;
constexpr Duration kTimeForHost = 3s;
constexpr size_t kMostErasedAtOnce = 100;

uint32_t count_in(const Json& value, const std::string& what, uint32_t most) {
  if (value.is_number_unsigned() && value >= 1 && value <= most) return value.get<uint32_t>();
  throw std::invalid_argument(fmt::format("{} must be from 1 to {}", what, most));
}

Change change_in(const Json& request) {
  return {.is_fresh = request.value("fresh", false),
          .dropped_state = request.value("drop_state", std::set<std::string>()),
          .wait_seconds = wait_in(request),
          .may_queue = request.value("queue", false)};
}

const Record* find(const View& view, const std::string& name) {
  const auto found = view.topologies.find(name);
  return found == view.topologies.end() ? nullptr : found->second.get();
}

Reply no_such_topology(const std::string& name, const View& view) {
  std::vector<std::string> names;
  for (const auto& [known, record] : view.topologies) {
    if (record->stage != Stage::killed) names.push_back(known);
  }
  return Reply::error(Reply::kNotFound, fmt::format("there is no topology {}; {}", in_quotes(name),
                                                    names.empty() ? "none is submitted"
                                                                  : topo::suggest(name, names)));
}

/// A change was worked out from the one, and is applied to the other.
void require_same_setup(const Record* then, const Record* now) {
  const auto essence = [](const Record* record) {
    return record == nullptr ? ""
                             : fmt::format("{} {} {}", record->id, record->stage == Stage::killed,
                                           encode(record->setup));
  };
  if (essence(then) != essence(now)) throw Refusal("the topology has changed meanwhile; try again");
}

/// `earlier` may be null.
Texts ties_for(const Record* earlier, const Change& change, const Texts& asked) {
  Texts ties =
      earlier != nullptr && earlier->has_run && !change.is_fresh ? earlier->setup.ties : Texts();
  for (const std::string& component : change.dropped_state) ties.erase(component);
  for (const auto& [component, host] : asked) {
    if (ties.try_emplace(component, host).first->second == host) continue;
    throw Refusal(fmt::format(
        "{} has its files on host {}; add --drop-state {} or --fresh to leave them behind",
        in_quotes(component), in_quotes(ties[component]), component));
  }
  return ties;
}

/// Unless it replaces a topology that has run, any name may be in a checkpoint.
void require_droppable(const Change& change, const Record* earlier) {
  if (!change.setup.shape.state_dir.empty() && (earlier == nullptr || earlier->setup.tasks.empty()))
    return;
  std::vector<std::string> names;
  for (const auto& [name, tasks] : change.setup.tasks) names.push_back(name);
  for (const std::string& name : change.dropped_state) {
    if (change.setup.tasks.contains(name) ||
        (earlier != nullptr &&
         (earlier->setup.tasks.contains(name) || earlier->setup.ties.contains(name))))
      continue;
    throw Refusal(
        fmt::format("there is no component {}; {}", in_quotes(name), topo::suggest(name, names)));
  }
}

Json errors_in_reports(const Record& record, const View& view) {
  Json errors = Json::array();
  if (!record.refusal.empty())
    errors.push_back({{"component", nullptr},
                      {"node", nullptr},
                      {"host", nullptr},
                      {"time", nullptr},
                      {"error", record.refusal}});
  for (const Worker& worker : record.workers) {
    const WorkerReport* const report = view.report_of(record, worker);
    if (report == nullptr || report->error.empty()) continue;
    errors.push_back({{"component", nullptr},
                      {"node", worker.node},
                      {"host", worker.host},
                      {"time", report->error_at},
                      {"error", report->error}});
  }
  return errors;
}

}  // namespace

Desk::Desk(const DaemonSettings& settings, Leader& leader)
    : dir_(settings.dir), leader_(leader), bundles_(settings.dir), caller_(settings.credentials) {}

Reply Desk::serve(const Call& call) {
  if (call.is_post && call.path == std::vector<std::string>{"log-level"})
    return {text_of(change_log_level(request_in(call.body)))};
  const auto view = leader_.mirror().view();
  const std::string problem = leader_.mirror().problem();
  if (!view || !problem.empty()) throw EtcdError(problem);
  if (!leader_.leads(*view))
    return {text_of({{"error", "this coordinator does not lead"}, {"leader", view->leader_url}}),
            Reply::kNotLeader};
  if (call.path == std::vector<std::string>{"leader"})
    return {text_of({{"leader", view->leader_url}})};
  if (call.path == std::vector<std::string>{"capacity"}) return {text_of(listing_of(*view, false))};
  if (call.path == std::vector<std::string>{"hosts"}) {
    Json hosts = Json::array();
    for (const auto& [name, host] : view->hosts) hosts.push_back(hardware_of(*host));
    return {text_of({{"hosts", hosts}})};
  }
  if (call.path[0] != "topologies" || call.path.size() > 3)
    return Reply::error(Reply::kNotFound, "there is no such route");
  if (call.path.size() == 1)
    return call.is_post ? submit(call.body, *view) : Reply{text_of(listing_of(*view))};
  const Record* const record = find(*view, call.path[1]);
  return record == nullptr ? no_such_topology(call.path[1], *view)
                           : serve_topology(call, *record, *view);
}

Reply Desk::serve_topology(const Call& call, const Record& record, const View& view) {
  const std::string verb =
      (call.is_post ? "POST " : "GET ") + (call.path.size() == 3 ? call.path[2] : "");
  const Json request = request_in(call.body);
  if (verb == "GET logs") {
    return {text_of(gather(record, view, "logs",
                           fmt::format("&lines={}&node={}", call.number("lines", 100, kMaxLogLines),
                                       remote::percent_encoded(call.parameter("node")))))};
  }
  if (verb == "GET errors") {
    Json all = gather(record, view, "errors", "");
    for (const Json& error : errors_in_reports(record, view)) all["errors"].push_back(error);
    return {text_of(all)};
  }
  if (verb == "POST forget") {
    leader_.forget(record.name);
    return {};
  }
  if (record.stage == Stage::killed) return no_such_topology(record.name, view);
  if (verb == "GET ") return {text_of(listing_of(record, view))};
  if (verb == "POST rebalance") return rebalance(request, record);
  if (verb == "POST kill") {
    require_known(request, {"wait"});
    return update(record, [&](const Record& now, const View& /*view*/) {
      return kill(now, wait_in(request));
    });
  }
  if (verb == "POST sample" || verb == "POST log-level") {
    return update(record, [&](Record now, const View& /*view*/) {
      apply_wish(call.path[2], request, now.wishes);
      return now;
    });
  }
  if (verb != "POST activate" && verb != "POST deactivate")
    return Reply::error(Reply::kNotFound, "there is no such route");
  return update(record, [&](Record now, const View& /*view*/) {
    if (!now.next) require_under_way(now);
    now.is_active = verb == "POST activate";
    return now;
  });
}

Reply Desk::update(const Record& record,
                   const std::function<Record(const Record&, const View&)>& change) {
  Reply reply;
  leader_.write([&](const View& view) {
    const Record* const now = find(view, record.name);
    if (now == nullptr || now->id != record.id)
      throw Refusal("the topology has changed meanwhile; try again");
    const Record next = change(*now, view);
    reply.body = text_of(listing_of(next, view));
    return next;
  });
  return reply;
}

Reply Desk::submit(std::string_view body, const View& view) {
  const Json request = request_in(remote::take_until('\n', body));
  require_known(request, {"name", "state_dir", "replace", "fresh", "drop_state", "wait", "queue",
                          "hosts", "plain_links"});
  const auto name = request.at("name").get<std::string>();
  const std::string state_dir = request.value("state_dir", "");
  if (!is_cluster_name(name))
    throw std::invalid_argument("a topology in a cluster cannot be called " + in_quotes(name));
  const Record* const earlier = find(view, name);
  const bool is_there = earlier != nullptr && earlier->stage != Stage::killed;
  if (is_there && !request.value("replace", false))
    throw Refusal(fmt::format(
        "{} is submitted already; kill it, add --replace, or give this one another name with --as",
        in_quotes(name)));

  const std::scoped_lock lock(bundle_mutex_);
  Change change = change_in(request);
  const Texts hosts = request.value("hosts", Texts());
  change.setup = {.bundle = bundles_.add(body),
                  .ties = ties_for(earlier, change, hosts),
                  .encrypts_links = !request.value("plain_links", false)};
  if (earlier != nullptr && !is_there && earlier->setup.shape.state_dir == state_dir)
    forget_checkpoint_if_wiped(*earlier, view);
  describe(change, name, state_dir);
  for (const auto& [component, host] : hosts) {
    if (change.setup.ties.contains(component)) continue;
    throw Refusal(
        fmt::format("--host names {}, which is no component with files of a host; to choose where "
                    "others run, name a node as its host",
                    in_quotes(component)));
  }
  if (!is_there || earlier->is_proven) require_droppable(change, earlier);
  upload_bundle(leader_.etcd(), body);
  Reply reply;
  leader_.write([&](const View& newest) {
    const Record* const now = find(newest, name);
    require_same_setup(earlier, now);
    const Record next =
        is_there ? replace(*now, change, newest) : cluster::submit(now, change, newest);
    reply.body = text_of(listing_of(next, newest));
    return next;
  });
  return reply;
}

Reply Desk::rebalance(const Json& request, const Record& record) {
  require_known(request, {"workers", "executors", "wait", "drop_state", "loads"});
  require_under_way(record);
  const std::scoped_lock lock(bundle_mutex_);
  Change change = change_in(request);
  change.may_queue = true;
  change.setup = record.setup;
  for (const std::string& component : change.dropped_state) change.setup.ties.erase(component);
  if (request.contains("workers"))
    change.setup.workers = count_in(request["workers"], "the number of workers", topo::kMaxNodes);
  const Json executors = request.value("executors", Json::object());
  for (const auto& [component, count] : executors.items())
    change.setup.parallelism[component] =
        count_in(count, "the executors of " + in_quotes(component), topo::kMaxExecutors);
  const Json loads = request.value("loads", Json::object());
  for (const auto& [component, load] : loads.items()) {
    if (record.setup.tasks.contains(component))
      change.setup.loads[component] = count_in(load, "a load", 100);
  }
  bundles_.fetch(record.setup.bundle, leader_.etcd());
  describe(change, record.name, record.setup.shape.state_dir);
  return update(record, [&](const Record& now, const View& view) {
    require_same_setup(&record, &now);
    require_under_way(now);
    return replace(now, change, view);
  });
}

void Desk::describe(Change& change, const std::string& topology, const std::string& state_dir) {
  const std::string folder = dir_ + "/describe";
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  const auto write = [&](const char* name, std::string_view text) {
    write_at(open_log(folder + name), folder + name, 0, text);
  };
  write(kSetupFile, encode(change.setup));
  write(kDroppedFile, fmt::to_string(fmt::join(change.dropped_state, "\n")));
  if (!state_dir.empty() && !change.is_fresh)
    write(kManifestFile,
          read_manifest(leader_.etcd(), checkpoint_prefix(topology, state_dir)).value_or(""));
  const pid_t child = spawn({.words = {"millrace", "describe", folder},
                             .log = folder + "/log",
                             .signal_on_parent_death = SIGKILL});
  const std::optional<int> status = await_exit(child, kTimeToDescribe);
  if (!status) {
    ::kill(-child, SIGKILL);
    await_exit(child, kTimeToDescribe);
    throw Refusal(
        "the topology took over 30 s to load; leave slow work to its `open` and `prepare`");
  }
  if (*status != 0) {
    const std::string said(topo::trimmed(read_whole_file(folder + "/log", 16 * kMiB).value_or("")));
    throw Refusal(WIFEXITED(*status) && !said.empty()
                      ? said
                      : "the process that loaded the topology " + describe_exit(*status));
  }
  change.setup = decode<Setup>(read_whole_file(folder + kSetupFile, 16 * kMiB).value_or(""));
  if (change.setup.shape.name != topology || change.setup.shape.state_dir != state_dir)
    throw std::invalid_argument("the request's name or directory is not that of its bundle");
}

// As under `run`, to remove the directory is to start over.
void Desk::forget_checkpoint_if_wiped(const Record& killed, const View& view) {
  const std::string& state_dir = killed.setup.shape.state_dir;
  const auto lacks_it = [&](const std::string& host) {
    try {
      return view.hosts.contains(host) &&
             caller_.call(view.hosts.at(host)->url,
                          fmt::format("state/{}?host={}", killed.name, host), kTimeForHost)
                     .status == Reply::kGone;
    } catch (const std::runtime_error&) {
      return false;
    }
  };
  if (!state_dir.empty() && std::ranges::all_of(killed.hosts_used, lacks_it))
    leader_.erase_under({checkpoint_prefix(killed.name, state_dir)}, *leader_.mirror().view());
}

Json Desk::gather(const Record& record, const View& view, const std::string& what,
                  const std::string& query) {
  std::map<std::string, std::future<Json>> answers;
  Json all{{what, Json::array()}, {"silent_hosts", Json::object()}, {"gone_hosts", Json::array()}};
  for (const std::string& host : record.hosts_used) {
    if (!view.hosts.contains(host) &&
        std::ranges::count(record.workers, host, &Worker::host) == 0) {
      all["gone_hosts"].push_back(host);
      continue;
    }
    answers[host] = std::async(std::launch::async | std::launch::deferred, [&] {
      if (!view.hosts.contains(host)) throw std::runtime_error("it is not in the cluster");
      const Json answer = parse_json(
          caller_
              .call(view.hosts.at(host)->url,
                    fmt::format("{}/{}?host={}{}", what, record.name, host, query), kTimeForHost)
              .body);
      if (!answer.contains(what))
        throw std::runtime_error(answer.value("error", "it is no supervisor"));
      return answer[what];
    });
  }
  for (auto& [host, answer] : answers) {
    try {
      Json items = answer.get();
      for (Json& item : items) {
        item["host"] = host;
        all[what].push_back(std::move(item));
      }
    } catch (const std::runtime_error& error) {
      all["silent_hosts"][host] = error.what();
    }
  }
  return all;
}

void Desk::sweep() {
  const std::unique_lock lock(bundle_mutex_, std::try_to_lock);
  const auto view = leader_.mirror().view();
  if (!lock || !view || !view->unreadable.empty()) return;
  std::set<std::string> named;
  for (const auto& [name, record] : view->topologies) {
    for (const std::optional<Setup>& setup :
         {std::optional(record->setup), record->next, record->previous}) {
      if (setup) named.insert(setup->bundle);
    }
  }
  bundles_.keep_only(named);
  if (!leader_.leads(*view)) return;
  std::vector<std::string> unnamed;
  const Answer all = leader_.etcd().commit(Transaction().list_under(kBundleKeys));
  for (const Entry& entry : all.entries) {
    const std::string prefix = entry.key.substr(0, entry.key.rfind('/'));
    if (named.insert(prefix.substr(prefix.rfind('/') + 1)).second &&
        unnamed.size() < kMostErasedAtOnce)
      unnamed.push_back(prefix + '/');
  }
  if (!unnamed.empty()) leader_.erase_under(unnamed, *view);
}

}  // namespace millrace::cluster
