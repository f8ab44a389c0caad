#include "alloc/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "alloc/codec.h"

namespace millrace {
namespace {

// One zero and one NaN, so that each is one key.
double canonical(double real) {
  if (std::isnan(real)) return std::numeric_limits<double>::quiet_NaN();
  return real == 0 ? 0.0 : real;
}

uint64_t hash_number(uint64_t bits, Type type, uint64_t seed) {
  return XXH3_64bits_withSeed(&bits, sizeof(bits), seed + static_cast<uint64_t>(type));
}

uint64_t hash_container(const Value& container, uint64_t seed) {
  uint64_t sum = 0;  // Addition ignores order; chaining keeps it.
  uint64_t chain = 0;
  bool is_key = true;
  for (const Value& item : container.items()) {
    chain = hash_value(item, chain);
    if (container.type() == Type::set || (container.type() == Type::map && !is_key)) {
      sum += std::exchange(chain, 0);
    }
    is_key = !is_key;
  }
  return hash_number(sum + chain, container.type(), seed);
}

[[gnu::noinline]] uint64_t hash_other(const Value& value, uint64_t seed) {
  if (value.is_integer())
    return hash_number(std::bit_cast<uint64_t>(value.as_int()), Type::int64, seed);
  if (value.is_real()) {
    return hash_number(std::bit_cast<uint64_t>(canonical(value.as_double())), Type::float64, seed);
  }
  if (value.is_container()) return hash_container(value, seed);
  return hash_number(!value.is_null() && value.as_bool() ? 1 : 0, value.type(), seed);
}

void append_container_key(const Value& container, std::string& to) {
  const size_t items_per_entry = container.type() == Type::map ? 2 : 1;
  std::vector<std::string> entries(container.items().size() / items_per_entry);
  size_t count = 0;
  for (const Value& item : container.items()) append_key(item, entries[count++ / items_per_entry]);
  if (container.type() != Type::list) std::ranges::sort(entries);

  const size_t header = to.size();
  to.resize(header + 1 + Codec::kContainerHeaderBytes);
  const size_t first = to.size();
  for (const std::string& entry : entries) to += entry;
  std::byte* at = store(reinterpret_cast<std::byte*>(&to[header]), container.type());
  at = store(at, static_cast<uint32_t>(to.size() - first));
  store(at, static_cast<uint32_t>(count));
}

}  // namespace

uint64_t hash_value(const Value& value, uint64_t seed) {
  if (!value.is_blob()) return hash_other(value, seed);
  const Bytes bytes = value.as_bytes();
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void append_key(const Value& value, std::string& to) {
  if (value.is_container()) {
    append_container_key(value, to);
  } else if (value.is_integer()) {
    append_payload({value.as_int()}, to);
  } else if (value.is_real()) {
    append_payload({canonical(value.as_double())}, to);
  } else {
    append_payload({value}, to);
  }
}

}  // namespace millrace
