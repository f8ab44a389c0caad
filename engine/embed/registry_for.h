#pragma once

#include "engine/api/topology_builder.h"
#include "engine/runtime/registry.h"

namespace millrace {

/// The built-in types, and all that the topology brings with it. Throws std::invalid_argument, a
/// line for each, if plug-ins cannot be loaded.
runtime::Registry registry_for(const Topology& topology);

}  // namespace millrace
