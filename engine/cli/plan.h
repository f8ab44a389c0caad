#pragma once

#include "engine/cli/load.h"

namespace millrace::cli {

struct PlanRequest {
  Source source;
  std::string machine_xml;  // Empty: this machine.
  bool json = false;
  std::string node{};      // Empty: all of them.
  std::string isolated{};  // CPUs to count as isolated, such as "2-7".
};

/// `millrace plan`: where `run`, with the same --node or none, would put each executor.
int plan(const PlanRequest& request, const topo::Catalog& catalog, std::ostream& out,
         std::ostream& err);

}  // namespace millrace::cli
