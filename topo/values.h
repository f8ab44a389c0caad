// From the text of one value to what it means.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "topo/draft.h"
#include "topo/graph.h"
#include "topo/options.h"

namespace millrace::topo {

inline constexpr size_t kMaxNameBytes = 64;
inline constexpr unsigned kMaxCpuIndex = 8191;  // Linux's own limit.

/// Reports what is wrong with `entry` if it returns nothing.
std::optional<Options::Setting> parse_setting(const OptionSpec& spec, const DraftEntry& entry,
                                              Diagnostics& diagnostics);

/// "from 1 to 8", "at least 10ms", or nothing if `spec` has no bounds worth stating.
std::string describe_bounds(const OptionSpec& spec);

/// Each item is a CPU or a range, such as "2-5". The order is kept.
std::optional<std::vector<unsigned>> parse_cpus(const std::vector<std::string>& items);

/// "10.0.0.1", in host byte order. Only the address of a single host will do.
std::optional<uint32_t> parse_host(std::string_view text);
/// The length of "255.255.255.0", "24" or "/24".
std::optional<uint8_t> parse_netmask(std::string_view text);
/// "10.0.0.1:7400".
std::optional<Address> parse_address(std::string_view text);

/// Whether a topology, node or component may be called this.
bool is_valid_name(std::string_view name);

}  // namespace millrace::topo
