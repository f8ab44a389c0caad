// What the bolts that work on one record at a time have in common.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/api/component.h"

namespace millrace::components {

/// `errors`, with the fields `error` and `record`. It is declared second.
StreamSpec bolt_error_stream();

/// Reports an error and returns false unless all have the same fields in the same order.
bool check_same_fields(const Options& options, std::span<const StreamSpec> inputs,
                       Diagnostics& found);

/// Those of the option `keep`.
Fields kept_fields(const Options& options);

/// Where a bolt puts the inputs that it can make nothing of.
class BadRecords {
 public:
  /// `errors` comes second among the streams of any bolt but a sink.
  explicit BadRecords(StreamId errors = StreamId{1}) : errors_(errors) {}

  void prepare(TaskContext& context) {
    count_ = &context.metrics().add<CountMetric>("bad_records");
  }
  /// Emits it on `errors`, counts it and reports it. The caller still acks it.
  void divert(const Tuple& input, std::string_view error, Collector& out);

 private:
  StreamId errors_;
  CountMetric* count_ = nullptr;
  std::vector<Value> record_;
};

}  // namespace millrace::components
