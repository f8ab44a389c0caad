#include "engine/embed/registry_for.h"

#include "engine/cli/built_in_registry.h"

namespace millrace {

runtime::Registry registry_for(const Topology& topology) {
  runtime::Registry registry = cli::built_in_registry();
  for (const ComponentType& type : topology.types) registry.add(type);
  for (const auto& [name, make] : topology.groupings) registry.add_grouping(name, make);
  for (const auto& [name, make] : topology.metrics_consumers)
    registry.add_metrics_consumer(name, make);
  registry.topology_serializers = topology.serializers;
  registry.component_serializers = topology.component_serializers;
  return registry;
}

}  // namespace millrace
