#include <cstdint>
#include <cstdlib>

#include "tests/engine/components/live_models.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (!millrace::components::test::expression_is_sound(input)) std::abort();
  return 0;
}
