#include "engine/console/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/cluster/mirror.h"
#include "engine/cluster/requests.h"
#include "engine/console/bottleneck.h"
#include "engine/console/page_files.h"
#include "engine/console/prometheus.h"
#include "engine/console/storm_api.h"

namespace millrace::console {
namespace {

using namespace std::chrono_literals;
using cluster::Call;
using cluster::Reply;
using cluster::text_of;
using Path = std::vector<std::string>;

Reply page_file(std::string_view name) {
  const auto found = page_files().find(name);
  if (found == page_files().end()) return Reply::error(Reply::kNotFound, "there is no such file");
  return {.body = std::string(found->second),
          .type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                  : name.ends_with(".css") ? "text/css; charset=utf-8"
                  : name.ends_with(".svg") ? "image/svg+xml"
                                           : "text/html; charset=utf-8"};
}

size_t component_in(const History& history, const std::string& name) {
  if (const std::optional<size_t> found = history.find(name)) return *found;
  throw Answered{Reply::error(Reply::kNotFound,
                              history.components().empty()
                                  ? "no worker has reported yet"
                                  : fmt::format("there is no component {}", in_quotes(name)))};
}

}  // namespace

Console::Console(cluster::Server::Handler desk, std::function<Harvest()> harvest, std::string url)
    : desk_(std::move(desk)),
      harvest_(std::move(harvest)),
      url_(std::move(url)),
      thread_([this](const std::stop_token& stop) { follow(stop); }) {}

// A large cluster is asked less often, so that asking takes at most a quarter of the time.
void Console::follow(const std::stop_token& stop) {
  for (Duration rest = 200ms; cluster::nap(stop, rest);) {
    const Instant start = Clock::now();
    try {
      take(harvest_());
    } catch (const std::exception& error) {
      logging::warn_once("console", fmt::format("the console is out of date: {}", error.what()));
    }
    const Duration took = Clock::now() - start;
    rest = std::max<Duration>(1s - took, 3 * took);
  }
}

void Console::take(Harvest harvest) {
  if (harvest.is_blind) return;
  const std::scoped_lock lock(mutex_);
  const Instant now = Clock::now();
  std::erase_if(histories_, [&](const auto& one) {
    return !harvest.ids.contains(one.first) || harvest.ids[one.first] != ids_[one.first];
  });
  ids_ = std::move(harvest.ids);
  // A generation's last words come before the first of the next.
  for (const bool has_ended : {true, false}) {
    for (Harvest::Item& item : harvest.items) {
      if (item.bulletin.has_ended == has_ended)
        histories_[item.topology].take(std::exchange(item.bulletin, {.has_ended = has_ended}),
                                       item.host, item.generation, now);
    }
  }
  for (auto& [name, history] : histories_) history.advance(now);
}

// The planner's own estimates could put the executors of a slow bolt on one core again.
Reply Console::pass_on(Call call) {
  if (!call.is_post || call.path.size() != 3 || call.path[2] != "rebalance") return desk_(call);
  Json request = cluster::request_in(call.body);
  const auto executors = request.value("executors", std::map<std::string, uint64_t>());
  request.emplace("loads", expected_loads(histories().of(call.path[1]), executors));
  const std::string body = text_of(request);
  call.body = body;
  return desk_(call);
}

Json Console::ask(Path path, const Json& body) {
  const std::string text = body.is_null() ? "" : text_of(body);
  Reply reply = pass_on({.is_post = !text.empty(), .path = std::move(path), .body = text});
  if (reply.status != 200) throw Answered{std::move(reply)};
  return Json::parse(reply.body);
}

Reply Console::serve_api(const Call& call) try {
  const Path& path = call.path;
  const std::string verb = path.size() >= 3 && path[0] == "topologies" ? path[2] : "";
  if (call.is_post) {
    if (verb == "sample") require_stream(call);
    return pass_on(call);
  }
  if (path == Path{"overview"}) {
    Json listing = ask({"topologies"});
    return {text_of(overview_of(std::move(listing), histories().all))};
  }
  if (path == Path{"hardware"}) {
    Json hosts = ask({"hosts"});
    return {text_of(hardware_of(std::move(hosts), histories().all))};
  }
  const bool is_own = path.size() == 3 ? verb == "stats" || verb == "chart"
                                       : path.size() == 4 && verb == "components";
  return is_own ? serve_topology(call) : desk_(call);
} catch (const Answered& early) {
  return early.reply;
}

Reply Console::serve_topology(const Call& call) {
  const Path& path = call.path;
  const Window window = window_named(call.parameter("window"));
  Json topology = ask({"topologies", path[1]});
  const Json listing = path[2] == "stats" ? ask({"capacity"}) : Json();
  const Locked locked = histories();
  const History& history = locked.of(path[1]);
  if (path[2] == "stats") return {text_of(stats_of(std::move(topology), listing, history, window))};
  if (path[2] == "components") {
    Json all = component_of(component_in(history, path[3]), history, window,
                            topology.at("sample").at("serial"));
    all["sample"] = topology["sample"];
    return {text_of(all)};
  }
  const std::string component = call.parameter("component");
  const Charts& charts = component.empty()
                             ? history.charts()
                             : history.components()[component_in(history, component)].charts;
  return {text_of(chart_of(charts.over(window), history.now()))};
}

void Console::require_stream(const Call& call) {
  ask({"topologies", call.path[1]});
  const Json request = cluster::request_in(call.body);
  const Locked locked = histories();
  const History& history = locked.of(call.path[1]);
  const ComponentSketch& component =
      history.sketch().components[component_in(history, request.at("component"))];
  const std::string stream = request.value("stream", "default");
  if (std::ranges::count(component.streams, stream, &StreamSketch::name) == 0)
    throw std::invalid_argument(
        fmt::format("{} has no stream {}", in_quotes(component.name), in_quotes(stream)));
}

Reply Console::metrics() {
  const Reply reply = cluster::reply_from([&] { return desk_({.path = {"topologies"}}); });
  const Json listing = reply.status == 200 ? Json::parse(reply.body) : Json();
  return {.body = metrics_of(listing, histories().all),
          .type = "text/plain; version=0.0.4; charset=utf-8"};
}

Reply Console::serve_site(const Call& call) {
  const Path& path = call.path;
  if (path.size() > 2 && path[0] == "api" && path[1] == "v1") {
    Call inner = call;
    inner.path.erase(inner.path.begin(), inner.path.begin() + 2);
    if (inner.path.size() > 1 && inner.path.back().empty()) inner.path.pop_back();
    return storm::serve(inner, *this);
  }
  if (!call.is_post) {
    if (path == Path{""}) return page_file("index.html");
    if (path.size() == 2 && path[0] == "page") return page_file(path[1]);
    if (path == Path{"metrics"}) return metrics();
  }
  return Reply::error(Reply::kNotFound, "there is no such route");
}

}  // namespace millrace::console
