// `millrace bench compare`: whether two results differ beyond their noise.
#pragma once

#include <string>

namespace millrace::cli {

struct CompareOptions {
  std::string before;  // BEFORE: the JSON result to compare against.
  std::string after;   // AFTER
  bool json = false;   // --json
  /// --fail-if-worse: exit 1 if any figure is worse, or if none could be judged.
  bool fail_if_worse = false;
  /// --tolerance PERCENT: a change counts only if it is shown to be larger. From 0 to 1000.
  double tolerance_percent = 0;
};

/// Prints the comparison and returns the exit status. It checks the options itself.
int bench_compare(const CompareOptions& options);

}  // namespace millrace::cli
