// The files that a topology names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "topo/diagnostics.h"
#include "topo/graph.h"

namespace millrace::topo {

/// What an input_path names, in byte order: itself if it exists or is -, or else its glob's
/// matches other than directories.
std::vector<std::string> expand_input_path(const std::string& pattern);

/// A remedy for a path that does not exist: "did you mean 'x'?", if its directory has the like.
std::string suggest_path(const std::string& path);

/// Reports, with `severity`, each path of `node` (or of every node) that would fail in a run, and
/// each device that it needs and the file leaves out. Opens and writes nothing.
void check_paths(const Graph& graph, std::optional<uint32_t> node, Severity severity,
                 Diagnostics& diagnostics);

}  // namespace millrace::topo
