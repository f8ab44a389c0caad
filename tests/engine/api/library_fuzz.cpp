// Any file can be inspected as a plug-in without reading outside it.
#include <cstdlib>

#include "engine/runtime/plugin_loader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto facts = millrace::runtime::inspect_library(std::as_bytes(std::span(data, size)));
  if (facts.stamp && !facts.is_library) std::abort();
  return 0;
}
