#pragma once

#include <vector>

#include "engine/runtime/site.h"

namespace millrace::runtime {

/// What a run would pay for going on with a new process of `node`. An error means that a job with
/// finite input would end with a wrong result; a warning, what a stream has lost.
std::vector<topo::Diagnostic> costs_of_restart(const NodeSite& site, uint32_t node);

}  // namespace millrace::runtime
