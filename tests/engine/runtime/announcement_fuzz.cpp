#include <cstdlib>

#include "engine/runtime/announcement.h"
#include "engine/runtime/control.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace millrace::runtime;
  std::string once;
  try {
    once = encode(decode_announcement(std::as_bytes(std::span(data, size))));
  } catch (const ProtocolError&) {
    return 0;
  }
  if (encode(decode_announcement(millrace::as_bytes(once))) != once) std::abort();
  return 0;
}
