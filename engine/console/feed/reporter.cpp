#include "engine/console/feed/reporter.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <random>
#include <utility>

namespace millrace::console {
namespace {

using namespace std::chrono_literals;
using runtime::ExecutorReading;
using runtime::LinkReading;

constexpr Duration kInterval = 1s;
constexpr Duration kTimeForCores = 90ms;
constexpr size_t kMaxMarks = 2048;

uint64_t wall_seconds() { return static_cast<uint64_t>(std::time(nullptr)); }

uint64_t open_descriptors() {
  // From Linux 6.2, its size is their number.
  if (struct stat status{}; stat("/proc/self/fd", &status) == 0 && status.st_size > 0)
    return static_cast<uint64_t>(status.st_size);
  std::error_code ignored;
  return static_cast<uint64_t>(
      std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {}));
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::string transport_of(const topo::Graph& graph, const topo::Node& node) {
  if (graph.nodes.size() == 1) return "";
  if (node.transport == topo::Transport::udp) return "udp";
  return node.device.empty() ? "memif" : node.device;
}

/// Keeps them in order of `key`. Returns the place of the one with that of `like`.
template <typename T>
T& place_of(const T& like, std::vector<T>& all, auto key) {
  const auto at = std::ranges::lower_bound(all, std::invoke(key, like), {}, key);
  const bool is_there = at != all.end() && std::invoke(key, *at) == std::invoke(key, like);
  return is_there ? *at : *all.emplace(at);
}

}  // namespace

void PutTimes::note(Instant now, runtime::ChannelReading& channel) {
  if (marks_.empty() || marks_.back().puts != channel.puts) marks_.push_back({now, channel.puts});
  channel.is_older = channel.backlog > channel.puts;
  const uint64_t consumed = channel.puts - std::min(channel.backlog, channel.puts);
  while (!channel.is_older && marks_.size() > 1 && marks_.front().puts <= consumed)
    marks_.pop_front();
  channel.oldest_seconds = channel.backlog == 0 ? 0 : seconds_of(now - marks_.front().at);
  if (marks_.size() < kMaxMarks) return;
  // A mark that goes leaves its puts to the one before, so that no age is understated.
  for (size_t at = 0; at < kMaxMarks / 2; ++at)
    marks_[at] = {marks_[2 * at].at, marks_[2 * at + 1].puts};
  marks_.resize(kMaxMarks / 2);
}

Sketch sketch_of(const topo::Graph& graph) {
  Sketch sketch{.message_timeout_seconds = seconds_of(graph.settings.message_timeout),
                .has_state = graph.state.has_value()};
  for (const topo::Node& node : graph.nodes) sketch.nodes.push_back(node.name);
  for (const topo::Component& one : graph.components) {
    sketch.components.push_back({one.name, one.spec->type, std::string(name_of(one.spec->role)),
                                 one.executors.count, one.tasks.count, one.spec->stateful});
    for (const topo::StreamSpec& stream : one.outputs)
      sketch.components.back().streams.push_back({stream.name, stream.fields});
  }
  std::vector<uint64_t> leaving(graph.components.size());
  for (const topo::Edge& edge : graph.edges) {
    sketch.edges.push_back({edge.from, edge.to, leaving[edge.from]++,
                            graph.components[edge.from].outputs[edge.stream].name,
                            std::string(name_of(edge.grouping))});
  }
  return sketch;
}

Reporter::Reporter(const runtime::NodeRequest& request, const Slot& bulletins, const Slot& wishes)
    : bulletin_slot_(bulletins),
      wish_slot_(wishes),
      bulletin_{.incarnation = std::random_device()(),
                .node = request.node,
                .sketch = sketch_of(request.graph),
                .transport = transport_of(request.graph, request.graph.nodes[request.node]),
                .process = {.pid = static_cast<uint64_t>(getpid()), .cpu_seconds = cpu_seconds()}} {
  for (const topo::CorePlan& core : request.plan.cores[request.node])
    bulletin_.cores.push_back({core.cpu, core.is_pinned, core.idle == topo::IdlePolicy::spin});
  follow_wishes();
}

std::optional<runtime::SampleOrder> Reporter::observe(runtime::Readings news,
                                                      const runtime::Totals& totals) {
  const Instant now = Clock::now();
  const uint64_t sample_before = wishes_.sample.serial;
  follow_wishes();
  take(std::move(news), now);
  if (std::exchange(bulletin_.checkpoints.committed, totals.checkpoints.committed) !=
      totals.checkpoints.committed)
    committed_at_ = now;
  if (now >= post_at_) post(totals, now);
  const bool is_news = sample_before != wishes_.sample.serial ||
                       std::exchange(bulletin_.is_running, totals.is_running) != totals.is_running;
  if (now < ask_at_ && !is_news) return std::nullopt;
  ask_at_ = std::max(ask_at_ + (is_news ? 0s : kInterval), now + kInterval / 2);
  post_at_ = now + kTimeForCores;
  return wishes_.sample;
}

void Reporter::conclude(runtime::Readings news, const runtime::Totals& totals) {
  take(std::move(news), Clock::now());
  bulletin_.is_running = false;
  bulletin_.has_ended = true;
  post(totals, Clock::now());
}

runtime::Wish Reporter::wish() const {
  if (wishes_.must_stop) return runtime::Wish::stop;
  return wishes_.is_paused ? runtime::Wish::deactivate : runtime::Wish::run;
}

void Reporter::take(runtime::Readings news, Instant now) {
  for (ExecutorReading& reading : news.executors) take(std::move(reading), now);
  for (const LinkReading& link : news.links) {
    place_of(link, bulletin_.links,
             [](const LinkReading& one) { return std::pair(one.peer, one.core); }) = link;
  }
}

void Reporter::follow_wishes() try {
  if (const std::optional<std::string> bytes = wish_slot_.get()) wishes_ = unpacked<Wishes>(*bytes);
  const bool has_lapsed = wishes_.log_level_until != 0 && wall_seconds() >= wishes_.log_level_until;
  logging::override_level(has_lapsed ? std::nullopt : logging::level_named(wishes_.log_level));
} catch (const std::runtime_error& error) {
  logging::warn_once("wishes", fmt::format("the console is not obeyed, as {}", error.what()));
}

void Reporter::take(ExecutorReading reading, Instant now) {
  ExecutorReading& kept = place_of(reading, bulletin_.executors, &ExecutorReading::id);
  const bool has_erred = reading.tally[runtime::Count::errors] > kept.tally[runtime::Count::errors];
  reading.error_time = has_erred ? wall_seconds() : kept.error_time;
  if (reading.channel) put_times_[reading.id].note(now, *reading.channel);
  kept = std::move(reading);
}

void Reporter::post(const runtime::Totals& totals, Instant now) {
  post_at_ = kNever;
  ++bulletin_.serial;
  bulletin_.uptime_seconds = seconds_of(now - began_);
  bulletin_.is_active = totals.is_active;
  bulletin_.is_stopping = totals.is_stopping;
  const runtime::CheckpointCounts& counts = totals.checkpoints;
  bulletin_.checkpoints = {counts.committed, counts.epoch, counts.bytes, seconds_of(counts.longest),
                           seconds_of(now - committed_at_)};
  read_process(now);
  bulletin_slot_.put(packed(bulletin_));
  logging::debug(
      fmt::format("node {} has read {}, executed {}, failed {}, and committed {} checkpoints",
                  in_quotes(bulletin_.sketch.nodes[bulletin_.node]), totals.read, totals.executed,
                  totals.failed, counts.committed));
}

void Reporter::read_process(Instant now) {
  ProcessReading& process = bulletin_.process;
  const double before = std::exchange(process.cpu_seconds, cpu_seconds());
  process.cpu_share =
      (process.cpu_seconds - before) / seconds_of(now - std::exchange(posted_at_, now));
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  process.resident_bytes = pages * static_cast<uint64_t>(getpagesize());
  process.descriptors = open_descriptors();
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0)
    process.descriptor_limit = limit.rlim_cur;
}

}  // namespace millrace::console
