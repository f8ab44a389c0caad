// Whatever passes the bounds check can be read, hashed and encoded again.
#include <cstdlib>

#include "alloc/record.h"

namespace {

using namespace millrace;

void read_all_of(Bytes payload) {
  std::vector<Value> values;
  decode_payload(payload, values);
  std::string again;
  append_payload(values, again);
  if (validate_payload(as_bytes(again)) != values.size()) std::abort();
  for (const Value& value : values) {
    std::string key;
    append_key(value, key);
    const std::byte* start = as_bytes(key).data();
    if (hash_value(Codec::decode(start)) != hash_value(value)) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes bytes = std::as_bytes(std::span(data, size));
  if (validate_payload(bytes)) read_all_of(bytes);
  if (!validate_records(bytes, {.fields = 1, .first_target = 0, .target_count = 60000})) return 0;
  Lineage lineage;
  for (RecordCursor cursor(bytes); !cursor.done();) {
    const Record record = cursor.next(lineage);
    if (!record.header.is_marker()) read_all_of(record.payload);
  }
  return 0;
}
