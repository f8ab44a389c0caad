#include "engine/api/metrics.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "alloc/log.h"

namespace millrace {

void CountMetric::collect(const std::string& name, MetricPoints& points) {
  points.push_back({name, static_cast<double>(std::exchange(count_, 0)), true});
}

void MultiCountMetric::add(std::string_view key, int64_t amount) {
  auto found = counts_.find(key);
  if (found == counts_.end())
    found = counts_.emplace(counts_.size() < kMaxKeys ? key : "other", 0).first;
  found->second += amount;
}

void MultiCountMetric::collect(const std::string& name, MetricPoints& points) {
  for (const auto& [key, count] : std::exchange(counts_, {})) {
    points.push_back({fmt::format("{}.{}", name, key), static_cast<double>(count), true});
  }
}

void GaugeMetric::collect(const std::string& name, MetricPoints& points) {
  points.push_back({name, read_ ? read_() : value_});
}

void HistogramMetric::collect(const std::string& name, MetricPoints& points) {
  points.push_back({name + ".count", static_cast<double>(histogram_.samples()), true});
  if (histogram_.samples() == 0) return;
  for (const auto& [suffix, fraction] :
       {std::pair{".p50", 0.5}, {".p99", 0.99}, {".p999", 0.999}, {".max", 1.0}}) {
    points.push_back({name + suffix, static_cast<double>(histogram_.quantile(fraction).count())});
  }
  histogram_ = {};
}

Metric& Metrics::insert(const std::string& name, std::unique_ptr<Metric> metric) {
  const auto [entry, is_new] = metrics_.try_emplace(name, std::move(metric));
  if (!is_new) throw std::invalid_argument("there already is a metric " + topo::in_quotes(name));
  return *entry->second;
}

MetricPoints Metrics::collect() {
  MetricPoints points;
  for (const auto& [name, metric] : metrics_) metric->collect(name, points);
  return points;
}

void LoggingMetricsConsumer::consume(const MetricsBatch& batch) {
  std::string line = fmt::format("metrics {}[{}", batch.component, batch.tasks.first);
  if (batch.tasks.count > 1) line += fmt::format("-{}", batch.tasks.end() - 1);
  line += fmt::format("] over {:.3f}s:", seconds_of(batch.interval));
  for (const MetricPoint& point : batch.points) {
    // A multi-count's keys are users' data, and may hold anything.
    const bool is_plain = std::ranges::all_of(
        point.name, [](char each) { return each > ' ' && each < 0x7f && each != '='; });
    line += fmt::format(" {}=", is_plain ? point.name : topo::in_quotes(point.name));
    line +=
        point.is_increment ? fmt::format("{:.0f}", point.value) : fmt::format("{:g}", point.value);
  }
  if (!batch.last_error.empty()) line += " last_error=" + topo::in_quotes(batch.last_error);
  logging::info(line);
}

}  // namespace millrace
