#pragma once

#include "engine/api/topology_builder.h"

namespace millrace {

/// The rest of a program's `main`: it takes the commands `run` (the default), `check` and `plan`
/// with the options that `millrace` gives them, and returns the exit status. Call it once, before
/// starting any thread, as it forks a process for each of several nodes.
[[nodiscard]] int run(const Topology& topology, int argc, char** argv);

}  // namespace millrace
