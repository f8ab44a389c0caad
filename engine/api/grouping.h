#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/api/context.h"

namespace millrace {

/// Chooses a tuple's receivers. Each sending executor has an instance of its own.
class CustomGrouping {
 public:
  virtual ~CustomGrouping() = default;

  /// `fields` are the stream's, and `targets` are the subscriber's tasks.
  virtual void prepare(const std::vector<std::string>& fields, TaskRange targets) = 0;
  /// Appends any number of the targets to `chosen`.
  virtual void choose(TaskId sender, Values values, std::vector<TaskId>& chosen) = 0;
};

using GroupingFactory = std::function<std::unique_ptr<CustomGrouping>()>;

}  // namespace millrace
