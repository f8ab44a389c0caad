// Which serializers each component has, and whether the ends of each stream agree.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/api/serializers_table.h"
#include "topo/graph.h"

namespace millrace::runtime {

/// The registrations that are not in the graph's `config`.
struct SerializerSources {
  /// What the config key `serializers` may name.
  std::map<std::string, std::shared_ptr<const Serializer>> named{};
  SerializerList topology{};
  std::map<std::string, SerializerList> by_type{};
  std::map<std::string, SerializerList> by_component{};
  /// Component types that never pack or unpack an object, and so disagree with nobody.
  std::set<std::string> plain_types{};
};

struct SerializerPlan {
  std::vector<std::shared_ptr<const Serializers>> by_component;
  /// Equal on two nodes only if each component packs each type alike on both.
  uint64_t digest = 0;
};

/// From weakest to strongest: the topology's names and objects, then the component type's objects,
/// then the component's names and objects.
SerializerPlan plan_serializers(const topo::Graph& graph, const SerializerSources& sources,
                                topo::Diagnostics& diagnostics);

}  // namespace millrace::runtime
