#pragma once

#include <string>

struct hwloc_topology;

namespace millrace::topo {

/// Loads a file of `lstopo` XML into a topology that is initialised and not yet loaded. Throws
/// std::runtime_error with a message for the user. It forks, so call it before any thread starts.
void load_machine_file(const std::string& path, hwloc_topology* topology);

}  // namespace millrace::topo
