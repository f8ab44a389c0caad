#include "engine/cli/report.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/cli/launcher.h"

namespace millrace::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// A count is then 3, and not 3.0.
Json with_whole_numbers(const auto& metrics) {
  Json all = Json::object();
  for (const auto& [name, value] : metrics) {
    const bool is_whole = std::abs(value) < 0x1p53 && value == std::trunc(value);
    all[name] = is_whole ? Json(static_cast<int64_t>(value)) : Json(value);
  }
  return all;
}

double per_second(uint64_t count, double seconds) {
  return seconds > 0 ? std::round(static_cast<double>(count) / seconds) : 0;
}

Json mean_microseconds(Duration sum, uint64_t count) {
  return count == 0 ? Json() : Json(seconds_of(sum) * 1e6 / static_cast<double>(count));
}

Json latency_json(const Histogram& latency) {
  if (latency.samples() == 0) return nullptr;
  const auto microseconds = [](Duration time) { return static_cast<double>(time.count()) / 1000; };
  return {{"samples", latency.samples()},
          {"p50", microseconds(latency.quantile(0.5))},
          {"p90", microseconds(latency.quantile(0.9))},
          {"p99", microseconds(latency.quantile(0.99))},
          {"p99.9", microseconds(latency.quantile(0.999))},
          {"p99.99", microseconds(latency.quantile(0.9999))},
          {"max", microseconds(latency.max())}};
}

Json checkpoints_json(const runtime::CheckpointCounts& counts) {
  return {{"epoch", counts.epoch},
          {"committed", counts.committed},
          {"bytes", counts.bytes},
          {"longest_seconds",
           counts.longest == Duration::zero() ? Json() : Json(seconds_of(counts.longest))}};
}

/// A component's figures, summed over the nodes that run its executors.
struct ComponentTotal {
  ComponentStats counts;
  Json nodes = Json::array();
  double seconds = 0;
};

constexpr std::array kCounts = {&ComponentStats::emitted,   &ComponentStats::transferred,
                                &ComponentStats::executed,  &ComponentStats::acked,
                                &ComponentStats::failed,    &ComponentStats::timed_out,
                                &ComponentStats::unsettled, &ComponentStats::dropped,
                                &ComponentStats::errors,    &ComponentStats::dead_letters};
constexpr std::array kTimes = {&ComponentStats::execute_time, &ComponentStats::process_time,
                               &ComponentStats::complete_time, &ComponentStats::back_pressure_time};

// Sums and buckets, since means and quantiles cannot be added up.
Json share_json(const runtime::Summary& summary, uint32_t index) {
  const ComponentStats& stats = summary.components.at(index);
  Json share = {{"index", index},
                {"last_error", stats.last_error},
                {"busiest", stats.busiest_execute_time.count()}};
  for (const auto count : kCounts) share["counts"].push_back(stats.*count);
  for (const auto time : kTimes) share["times"].push_back((stats.*time).count());
  for (const auto& [latency, count] : stats.latency.buckets()) {
    share["latency"].push_back({latency.count(), count});
  }
  for (const auto& [name, value] : stats.metrics) {
    share["metrics"].push_back({name, value, summary.summed_metrics.contains({index, name})});
  }
  return share;
}

void add_share(const Json& share, ComponentStats& sum) {
  const auto time_of = [](const Json& json) { return Duration(json.get<int64_t>()); };
  for (size_t at = 0; at < kCounts.size(); ++at) {
    sum.*kCounts.at(at) += share["counts"][at].get<uint64_t>();
  }
  for (size_t at = 0; at < kTimes.size(); ++at) sum.*kTimes.at(at) += time_of(share["times"][at]);
  sum.busiest_execute_time = std::max(sum.busiest_execute_time, time_of(share["busiest"]));
  if (auto error = share["last_error"].get<std::string>(); !error.empty()) {
    sum.last_error = std::move(error);
  }
  for (const Json& bucket : share.value("latency", Json())) {
    sum.latency.record(time_of(bucket[0]), bucket[1].get<uint64_t>());
  }
  for (const Json& metric : share.value("metrics", Json())) {
    double& value = sum.metrics[metric[0].get<std::string>()];
    // JSON has null for a value that is not finite.
    const double more = metric[1].is_null() ? std::nan("") : metric[1].get<double>();
    value = more + (metric[2].get<bool>() ? value : 0);
  }
}

Json component_json(const topo::Component& component, const ComponentTotal& total) {
  const auto& [counts, nodes, seconds] = total;
  const bool is_bolt = component.spec->role == Role::bolt;
  return {
      {"name", component.name},
      {"role", name_of(component.spec->role)},
      {"nodes", nodes},
      {"emitted", counts.emitted},
      {"transferred", counts.transferred},
      {"executed", counts.executed},
      {"acked", counts.acked},
      {"failed", counts.failed},
      {"timed_out", counts.timed_out},
      {"unsettled", counts.unsettled},
      {"dropped", counts.dropped},
      {"dead_letters", counts.dead_letters},
      {"errors", counts.errors},
      {"last_error", counts.last_error.empty() ? Json() : Json(counts.last_error)},
      {"execute_latency_us", mean_microseconds(counts.execute_time, is_bolt ? counts.executed : 0)},
      {"process_latency_us", mean_microseconds(counts.process_time, is_bolt ? counts.acked : 0)},
      {"complete_latency_us", mean_microseconds(counts.complete_time, is_bolt ? 0 : counts.acked)},
      {"capacity", seconds > 0 ? seconds_of(counts.busiest_execute_time) / seconds : 0},
      {"back_pressure_seconds", seconds_of(counts.back_pressure_time)},
      {"metrics", with_whole_numbers(counts.metrics)},
      {"rate", per_second(is_bolt ? counts.executed : counts.emitted, seconds)},
      {"latency_us", latency_json(counts.latency)}};
}

// The slowest component's, since one figure should not flatter.
Json headline_latency(const Json& components) {
  Json slowest = nullptr;
  for (const Json& component : components) {
    const Json& latency = component["latency_us"];
    if (latency.is_null() || (!slowest.is_null() && latency["p99"] <= slowest["p99"])) continue;
    slowest = latency;
    slowest["component"] = component["name"];
  }
  return slowest;
}

}  // namespace

std::string node_report(const runtime::NodeRequest& request, const runtime::NodeResult& result) {
  const runtime::Summary& summary = result.summary;
  const double seconds = seconds_of(summary.elapsed);
  Json cpus = Json::array();
  for (const topo::CorePlan& core : request.plan.cores[request.node]) cpus.push_back(core.cpu);
  Json components = Json::array();
  for (const auto& entry : summary.components) {
    components.push_back(share_json(summary, entry.first));
  }
  return dump(
      {{"name", request.graph.nodes[request.node].name},
       {"seconds", seconds},
       {"cpus", cpus},
       {"dpdk_memory_bytes", summary.dpdk_memory_bytes},
       {"checkpoints", request.graph.state ? checkpoints_json(summary.checkpoints) : Json()},
       {"copies",
        {{"fan_out", summary.copies.fan_out},
         {"fragment", summary.copies.fragment},
         {"reassembly", summary.copies.reassembly},
         {"retransmission", summary.link.retransmissions},
         {"staging", summary.copies.staging}}},
       {"link",
        {{"frames_sent", summary.link.frames_sent},
         {"frames_received", summary.link.frames_received},
         {"duplicates", summary.link.duplicates},
         {"tail_probes", summary.link.tail_probes},
         {"slowdowns", summary.link.slowdowns},
         {"corrupt", summary.link.corrupt},
         {"strays", summary.link.strays},
         {"overflows", summary.link.overflows}}},
       {"components", components}},
      -1);
}

std::string run_report(const topo::Graph& graph, const Ending& ending) {
  static constexpr std::array kOutcomes = {"finished", "stopped", "already-finished", "refused",
                                           "failed"};
  Json nodes = Json::array();
  std::map<uint32_t, ComponentTotal> in_graph_order;
  double seconds = 0;
  for (const std::string& part : ending.report_parts) {
    Json node = Json::parse(part);
    for (const Json& share : node["components"]) {
      ComponentTotal& total = in_graph_order[share["index"].get<uint32_t>()];
      add_share(share, total.counts);
      total.nodes.push_back(node["name"]);
      total.seconds = std::max(total.seconds, node["seconds"].get<double>());
    }
    node.erase("components");
    seconds = std::max(seconds, node["seconds"].get<double>());
    nodes.push_back(node);
  }
  Json components = Json::array();
  uint64_t tuples = 0;
  for (const auto& [index, total] : in_graph_order) {
    if (graph.components[index].spec->role == Role::spout) tuples += total.counts.emitted;
    components.push_back(component_json(graph.components[index], total));
  }
  return dump({{"version", kReportVersion},
               {"name", graph.name},
               {"guarantee", name_of(graph.guarantee)},
               {"outcome", kOutcomes.at(static_cast<size_t>(ending.outcome))},
               {"error", ending.error.empty() ? Json() : Json(ending.error)},
               {"rollbacks", ending.rollbacks},
               {"seconds", seconds},
               {"tuples", tuples},
               {"rate", per_second(tuples, seconds)},
               {"latency_us", headline_latency(components)},
               {"components", components},
               {"nodes", nodes}},
              2) +
         '\n';
}

}  // namespace millrace::cli
