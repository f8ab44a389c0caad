#include "engine/api/run.h"

#include "engine/cli/command_line.h"
#include "engine/embed/registry_for.h"

namespace millrace {

int run(const Topology& topology, int argc, char** argv) {
  return cli::run_command_line(argc, argv, registry_for(topology), &topology.draft);
}

}  // namespace millrace
