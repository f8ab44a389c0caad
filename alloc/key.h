// Values as keys. Values that compare equal have the same hash and the same key bytes.
#pragma once

#include <cstdint>
#include <string>

#include "alloc/value.h"

namespace millrace {

/// Decides which task owns a key, so it is the same on every host and in every release.
/// Chain several fields by passing one's hash as the next one's seed.
uint64_t hash_value(const Value& value, uint64_t seed = 0);

/// Appends the canonical encoding: integers as int64, reals as double, sets and maps sorted.
/// The result is a valid payload.
void append_key(const Value& value, std::string& to);

/// SplitMix64's finaliser: turns a counter into numbers that pass for random.
constexpr uint64_t scramble(uint64_t number) {
  number = (number ^ (number >> 30U)) * 0xbf58476d1ce4e5b9U;
  number = (number ^ (number >> 27U)) * 0x94d049bb133111ebU;
  return number ^ (number >> 31U);
}

}  // namespace millrace
