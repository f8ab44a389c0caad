#include <cstdint>
#include <cstdlib>

#include "tests/engine/components/packets/properties.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace test = millrace::components::test;
  if (!test::arbiter_keeps_its_promises({reinterpret_cast<const char*>(data), size})) std::abort();
  return 0;
}
