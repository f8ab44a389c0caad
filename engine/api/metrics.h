// A task's own metrics. Only its thread touches them, so they need no locks or atomics.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "alloc/histogram.h"
#include "topo/graph.h"

namespace millrace {

struct MetricPoint {
  std::string name;
  double value = 0;
  bool is_increment = false;  // Those of successive intervals, and of different tasks, add up.
};
using MetricPoints = std::vector<MetricPoint>;

/// Derive from it for a type of your own.
class Metric {
 public:
  virtual ~Metric() = default;
  /// Appends its points for the interval that has ended, and starts the next.
  virtual void collect(const std::string& name, MetricPoints& points) = 0;
};

class CountMetric final : public Metric {
 public:
  void add(int64_t amount = 1) { count_ += amount; }
  void collect(const std::string& name, MetricPoints& points) override;

 private:
  int64_t count_ = 0;
};

/// A count for each key, named NAME.KEY. Past kMaxKeys in one interval, the rest are NAME.other.
class MultiCountMetric final : public Metric {
 public:
  static constexpr size_t kMaxKeys = 10'000;

  void add(std::string_view key, int64_t amount = 1);
  void collect(const std::string& name, MetricPoints& points) override;

 private:
  std::map<std::string, int64_t, std::less<>> counts_;
};

/// The value last set, or else what its function returns.
class GaugeMetric final : public Metric {
 public:
  explicit GaugeMetric(std::function<double()> read = {}) : read_(std::move(read)) {}

  void set(double value) { value_ = value; }
  void collect(const std::string& name, MetricPoints& points) override;

 private:
  std::function<double()> read_;
  double value_ = 0;
};

/// Folds each interval's values into a new Reducer, which has `void add(value)` and
/// `double result() const`. An interval with no values has no point.
template <typename Reducer>
class ReducedMetric final : public Metric {
 public:
  template <typename Sample>
  void add(const Sample& sample) {
    if (!reducer_) reducer_.emplace();
    reducer_->add(sample);
  }
  void collect(const std::string& name, MetricPoints& points) override {
    if (reducer_) points.push_back({name, reducer_->result()});
    reducer_.reset();
  }

 private:
  std::optional<Reducer> reducer_;
};

struct Mean {
  void add(double value) {
    sum += value;
    ++count;
  }
  double result() const { return sum / count; }

  double sum = 0;
  double count = 0;
};

/// NAME.count, .p50, .p99, .p999 and .max of whole numbers from 0, within 1%.
class HistogramMetric final : public Metric {
 public:
  void add(int64_t value) { histogram_.record(Duration(value)); }
  /// In nanoseconds.
  void add(Duration time) { histogram_.record(time); }
  void collect(const std::string& name, MetricPoints& points) override;

 private:
  Histogram histogram_;
};

class Metrics {
 public:
  /// `auto& seen = context.metrics().add<CountMetric>("seen")`. The metric outlives the task.
  /// Throws std::invalid_argument if the name is taken.
  template <std::derived_from<Metric> Kind, typename... Arguments>
  Kind& add(const std::string& name, Arguments&&... arguments) {
    return static_cast<Kind&>(
        insert(name, std::make_unique<Kind>(std::forward<Arguments>(arguments)...)));
  }

  MetricPoints collect();

 private:
  Metric& insert(const std::string& name, std::unique_ptr<Metric> metric);

  std::map<std::string, std::unique_ptr<Metric>> metrics_;
};

/// One interval's points: a task's own, or the built-in ones of an executor.
struct MetricsBatch {
  std::string component;
  topo::Range tasks;
  Duration interval{};
  MetricPoints points{};
  std::string last_error{};  // An executor's, if it had one in the interval.
};

/// Called on the node's main thread, so it may block.
class MetricsConsumer {
 public:
  virtual ~MetricsConsumer() = default;
  virtual void consume(const MetricsBatch& batch) = 0;
};

using MetricsConsumerFactory = std::function<std::unique_ptr<MetricsConsumer>()>;

/// Writes a line for each batch to standard error. Its name is `log`.
class LoggingMetricsConsumer final : public MetricsConsumer {
 public:
  void consume(const MetricsBatch& batch) override;
};

}  // namespace millrace
