#pragma once

#include <functional>
#include <string>

#include "engine/api/basics.h"
#include "engine/api/component.h"
#include "engine/components/shell/messages.h"

namespace millrace::shell {

/// Takes what a child says besides tuples: its log, errors and metrics, and its standard error.
class Remarks {
 public:
  using Report = std::function<void(std::string_view error)>;

  Remarks(const Options& options, TaskContext& context, Report report);

  /// False if it is of another kind.
  bool take(const ChildMessage& message);
  void take_standard_error(std::string_view lines);

  /// The end of what it has lately said of errors, for when it is lost. It forgets them.
  std::string last_words();

 private:
  class Figures;

  void write(logging::Level level, std::string_view lines) const;
  void remember(std::string_view words);

  TaskContext& context_;
  Report report_;
  Figures& figures_;
  std::string words_;
  Instant said_at_{};
};

}  // namespace millrace::shell
