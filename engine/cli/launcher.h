// Runs nodes, and tells how they ended.
#pragma once

#include <string>
#include <vector>

#include "engine/cli/progress.h"
#include "engine/cli/signals.h"
#include "engine/runtime/node.h"

namespace millrace::cli {

struct Ending {
  runtime::Outcome outcome = runtime::Outcome::finished;
  std::string error{};
  std::vector<std::string> report_parts{};
};

// For both, a first signal asks for a clean stop, and a second ends every node at once.

Ending run_in_this_process(runtime::NodeRequest request, StopSignals& signals,
                           ProgressLine& progress);

/// Forks a process for each node of the graph, so call it before this one has threads. No child
/// outlives the call, or the caller.
Ending run_as_processes(const runtime::NodeRequest& request, StopSignals& signals,
                        ProgressLine& progress);

}  // namespace millrace::cli
