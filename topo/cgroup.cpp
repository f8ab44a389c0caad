#include "topo/cgroup.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "topo/text.h"

namespace millrace::topo {
namespace {

struct Mount {
  bool is_unified = false;  // Version 2.
  std::string group;        // The cgroup that shows at `directory`.
  std::string directory;
};

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool lists_cpu(const std::string& controllers) {
  return std::ranges::count(split(controllers, ','), "cpu") > 0;
}

/// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
std::string unescaped(std::string_view field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      text +=
          static_cast<char>((field[i + 1] & 3) << 6 | (field[i + 2] & 7) << 3 | (field[i + 3] & 7));
      i += 3;
    } else {
      text += field[i];
    }
  }
  return text;
}

std::vector<Mount> cpu_mounts(const std::string& root) {
  std::vector<Mount> mounts;
  for (const std::string& line : split(contents(root + "/proc/self/mountinfo"), '\n')) {
    // id parent device root mount-point options [tag]... - type source super-options
    const std::vector<std::string> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    if (dash[1] == "cgroup2" || (dash[1] == "cgroup" && lists_cpu(dash[3]))) {
      mounts.push_back({dash[1] == "cgroup2", unescaped(fields[3]), root + unescaped(fields[4])});
    }
  }
  return mounts;
}

/// The process's cgroup as a path below the mount's directory.
std::optional<std::string> own_group(const std::string& root, const Mount& mount) {
  for (const std::string& line : split(contents(root + "/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');  // id:controllers:path
    if (fields.size() < 3 || !(mount.is_unified ? fields[1].empty() : lists_cpu(fields[1])))
      continue;
    std::string group = line.substr(fields[0].size() + fields[1].size() + 2);
    if (mount.group == "/") return group;
    if ((group + "/").starts_with(mount.group + "/")) return group.substr(mount.group.size());
  }
  return std::nullopt;
}

std::optional<double> quota_in(const std::string& directory, bool is_unified) {
  std::istringstream text(is_unified ? contents(directory + "/cpu.max")
                                     : contents(directory + "/cpu.cfs_quota_us") + " " +
                                           contents(directory + "/cpu.cfs_period_us"));
  double quota_us = 0;  // No limit reads "max" in version 2, and -1 in version 1.
  double period_us = 0;
  if (!(text >> quota_us >> period_us) || quota_us <= 0 || period_us <= 0) return std::nullopt;
  return quota_us / period_us;
}

}  // namespace

std::optional<double> cgroup_cpu_quota(const std::string& root) {
  std::optional<double> tightest;
  for (const Mount& mount : cpu_mounts(root)) {
    const std::optional<std::string> group = own_group(root, mount);
    if (!group) continue;
    std::string directory = mount.directory;
    for (const std::string& step : split(*group, '/')) {
      if (step == "..") break;  // Outside the cgroup namespace, where nothing can be seen.
      directory.append("/").append(step);
      const std::optional<double> quota = quota_in(directory, mount.is_unified);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace millrace::topo
