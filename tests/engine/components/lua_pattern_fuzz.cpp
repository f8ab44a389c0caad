#include <cstdint>
#include <cstdlib>

#include "tests/engine/components/lua_models.h"

// The first line is the pattern. Both are short, since LuaJIT limits its matcher's depth.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view both(reinterpret_cast<const char*>(data), size);
  const size_t end = both.find('\n');
  if (end > 64) return 0;
  using millrace::components::test::pattern_disagreement;
  if (!pattern_disagreement(both.substr(0, end), both.substr(end + 1, 64)).empty()) std::abort();
  return 0;
}
