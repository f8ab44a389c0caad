// Any bytes are refused with a TypeError, or are an object that packs the same way twice.
#include <cstdlib>

#include "tests/engine/api/packed_samples.h"

namespace {

using namespace millrace;
using sample::Everything;

void try_to_read(const Value& value) {
  const Serializers* const serializers = &sample::registered();
  Everything object;
  try {
    object = unpack<Everything>(serializers, value);
  } catch (const TypeError&) {
    return;
  }
  try {
    const Packed first = pack(serializers, object);
    const Packed second = pack(serializers, unpack<Everything>(serializers, first));
    if (Value(first) != Value(second)) std::abort();
  } catch (const LimitError&) {
    // It came in a longer form, which allowed it more memory.
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const uint64_t kHeader = serializer_for<Everything>()->header();
  const Bytes bytes = std::as_bytes(std::span(data, size));
  std::string packed(as_text(std::as_bytes(std::span(&kHeader, 1))));
  try_to_read(as_bytes(packed.append(as_text(bytes))));
  if (!validate_payload(bytes)) return 0;
  std::vector<Value> values;
  decode_payload(bytes, values);
  for (const Value& value : values) try_to_read(value);
  return 0;
}
