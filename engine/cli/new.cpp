#include "engine/cli/new.h"

#include <absl/strings/str_replace.h>

#include <filesystem>
#include <iostream>

#include "engine/base/files.h"
#include "engine/cli/load.h"
#include "topo/values.h"

namespace millrace::cli {

int write_project(const std::string& directory) {
  namespace fs = std::filesystem;
  const fs::path path = (fs::absolute(directory) / "").lexically_normal().parent_path();
  const std::string name = path.filename();
  if (!topo::is_valid_name(name) || name.starts_with('-') || name.starts_with('.')) {
    std::cerr
        << topo::in_quotes(name)
        << " cannot name a project; use up to 64 ASCII letters, digits, '_', '-' and '.', and "
           "start with a letter\n";
    return kExitBadUsage;
  }
  if (fs::exists(path) && !(fs::is_directory(path) && fs::is_empty(path))) {
    std::cerr << topo::in_quotes(directory)
              << " exists, and is not an empty directory; choose another name\n";
    return kExitBadUsage;
  }
  make_directory(path);
  for (const auto& [file, text] : project_files()) {
    replace_file(path / file,
                 absl::StrReplaceAll(std::string(text),
                                     {{"%NAME%", name}, {"%VERSION%", MILLRACE_VERSION}}));
  }
  return deliver("Wrote " + topo::in_quotes(directory) +
                     ". In it, run:\n\n  cmake -B build && cmake --build build\n"
                     "  ctest --test-dir build\n  millrace run topology.yaml\n",
                 std::cout, std::cerr);
}

}  // namespace millrace::cli
