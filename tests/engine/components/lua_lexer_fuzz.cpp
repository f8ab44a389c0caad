#include <cstdint>
#include <cstdlib>

#include "engine/components/lua/compiler.h"
#include "tests/engine/components/lua_models.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace millrace::components;
  const std::string code(reinterpret_cast<const char*>(data), size);
  if (!test::lexer_matches_model(code)) std::abort();
  millrace::Diagnostics found;
  lua::Compiler compiler(millrace::Options(), {"x", "unit price"}, found);
  for (const auto kind : {lua::Source::Kind::expression, lua::Source::Kind::script}) {
    compiler.compile({kind, "code", code, {}});
  }
  return 0;
}
