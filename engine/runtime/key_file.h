#pragma once

#include <string>

#include "topo/graph.h"

namespace millrace::runtime {

inline constexpr size_t kMinSecretBytes = 16;
inline constexpr size_t kMaxSecretBytes = 4096;

/// The secret in the topology's `key` file, without a BOM or the white space round it; empty if
/// there is no key. Throws FatalError.
std::string read_secret(const topo::Graph& graph);

}  // namespace millrace::runtime
