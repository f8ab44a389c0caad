#include "topo/paths.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace millrace::topo {

std::vector<std::string> expand_input_path(const std::string& pattern) {
  if (pattern == "-" || access(pattern.c_str(), F_OK) == 0) return {pattern};
  glob_t matches{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&matches, globfree);
  if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, nullptr, &matches) != 0) return {};
  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
  std::ranges::sort(paths);
  return paths;
}

}  // namespace millrace::topo
