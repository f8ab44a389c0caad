// From a file's bytes to clean text, for every reader.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "topo/diagnostics.h"

namespace millrace::topo {

inline constexpr size_t kMaxFileBytes = 1 << 20;

/// Stops just past kMaxFileBytes, so an endless file is no trouble.
std::optional<std::string> read_source_file(const std::string& path, Diagnostics& diagnostics);

/// UTF-8, UTF-16 or UTF-32 as valid UTF-8 with LF line ends, no BOM and no control characters.
std::optional<std::string> decode_text(std::string_view bytes, const std::string& file,
                                       Diagnostics& diagnostics);

/// The same for a topology, which has at most kMaxFileBytes.
std::optional<std::string> decode_source(std::string_view bytes, const std::string& file,
                                         Diagnostics& diagnostics);

}  // namespace millrace::topo
