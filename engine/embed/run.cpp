#include "engine/api/run.h"

#include <iostream>
#include <stdexcept>

#include "engine/cli/command_line.h"
#include "engine/cli/load.h"
#include "engine/embed/registry_for.h"

namespace millrace {

int run(const Topology& topology, int argc, char** argv) {
  try {
    return cli::run_command_line(argc, argv, registry_for(topology), &topology.draft);
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what();
    return cli::kExitBadUsage;
  }
}

}  // namespace millrace
