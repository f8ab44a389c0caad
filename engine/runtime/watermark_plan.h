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

}  // namespace millrace::runtime
