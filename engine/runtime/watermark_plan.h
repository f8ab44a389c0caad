// Which way watermarks flow: from where a time field first appears to the bolt that tells time by
// it.
#pragma once

#include <optional>
#include <vector>

#include "topo/graph.h"

namespace millrace::runtime {

/// Each bolt that tells event time has a watermark of its own, named by the bolt's position.
using WatermarkId = uint16_t;

struct WatermarkOrigin {
  WatermarkId id = 0;
  uint32_t stream = 0;
  uint32_t field = 0;
  topo::EventTimeSpec time;
};

struct WatermarkPlan {
  std::vector<std::vector<WatermarkId>> by_edge;
  std::vector<std::vector<WatermarkOrigin>> by_component;
};

WatermarkPlan plan_watermarks(const topo::Graph& graph);

/// Whether each of its tasks gets a share of whatever comes, so that one's silence means nothing
/// unless all are silent.
bool is_evenly_fed(const topo::Graph& graph, uint32_t component);

/// Warns of each watermark that starts only after tuples of several tasks have been interleaved:
/// the task that is ahead would make the others' tuples late.
void check_watermarks(const topo::Graph& graph, topo::Diagnostics& diagnostics);

}  // namespace millrace::runtime
