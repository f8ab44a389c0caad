// The JSON that `--report` writes.
#pragma once

#include <string>
#include <vector>

#include "engine/runtime/node.h"

namespace millrace::cli {

/// One node's part of a report, as one line of JSON.
std::string node_report(const runtime::NodeRequest& request, const runtime::NodeResult& result);

/// The whole report. `parts` come from node_report().
std::string run_report(const topo::Graph& graph, runtime::Outcome outcome, const std::string& error,
                       const std::vector<std::string>& parts);

}  // namespace millrace::cli
