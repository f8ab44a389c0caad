#pragma once

#include <optional>
#include <string>

namespace millrace::topo {

/// The tightest CPU quota, in CPUs, on this process's cgroup and its ancestors, in version 1 or 2.
/// `root` is put before every path, /proc included.
std::optional<double> cgroup_cpu_quota(const std::string& root = "");

}  // namespace millrace::topo
