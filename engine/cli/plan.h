#pragma once

#include "engine/cli/load.h"

namespace millrace::cli {

struct PlanRequest {
  Source source;
  std::string machine_xml;  // Empty: this machine.
  bool json = false;
};

/// `millrace plan`: where each executor would run if all nodes were started on one machine.
int plan(const PlanRequest& request, const topo::Catalog& catalog, std::ostream& out,
         std::ostream& err);

}  // namespace millrace::cli
