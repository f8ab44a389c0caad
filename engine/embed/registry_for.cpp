#include "engine/embed/registry_for.h"

#include <sstream>
#include <stdexcept>

#include "engine/cli/built_in_registry.h"
#include "engine/cli/load.h"
#include "engine/runtime/plugin_loader.h"

namespace millrace {

runtime::Registry registry_for(const Topology& topology) {
  runtime::Registry registry = cli::built_in_registry();
  for (const ComponentType& type : topology.types) registry.add(type);
  for (const auto& [name, make] : topology.groupings) registry.add_grouping(name, make);
  for (const auto& [name, make] : topology.metrics_consumers)
    registry.add_metrics_consumer(name, make);
  registry.topology_serializers = topology.serializers;
  registry.component_serializers = topology.component_serializers;
  Diagnostics diagnostics;
  runtime::load_plugins(topology.plugins, registry, diagnostics);
  std::ostringstream errors;
  cli::print(diagnostics, errors);
  if (diagnostics.has_errors()) throw std::invalid_argument(errors.str());
  return registry;
}

}  // namespace millrace
