#pragma once

#include <vector>

#include "engine/runtime/site.h"

namespace millrace::runtime {

/// What a run would pay for going on with a new process of `node`. An error means that a job with
/// finite input would end with a wrong result; a warning, what a stream has lost.
std::vector<topo::Diagnostic> costs_of_restart(const NodeSite& site, uint32_t node);

/// A bolt with finite input whose results would be wrong once the trees that may pass through
/// `node` are replayed, as they are even if it was only cut off; or null.
const topo::Component* spoiled_by_replays(const NodeSite& site, uint32_t node);

}  // namespace millrace::runtime
