// Unaligned little-endian access, the basis of every wire and disk format.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace millrace {

static_assert(std::endian::native == std::endian::little, "formats are read in place");

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kCacheLineBytes = 64;

template <typename T>
  requires std::is_trivially_copyable_v<T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

/// Returns the byte after the stored value.
template <typename T>
  requires std::is_trivially_copyable_v<T>
std::byte* store(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof(T));
  return to + sizeof(T);
}

/// memcpy without the call, for the few bytes that most fields have.
inline std::byte* copy_bytes(std::byte* to, const std::byte* from, size_t size) {
  if (size > 16) {
    std::memcpy(to, from, size);
  } else if (size > 8) {
    store(to, load<uint64_t>(from));
    store(to + size - 8, load<uint64_t>(from + size - 8));
  } else if (size >= 4) {
    store(to, load<uint32_t>(from));
    store(to + size - 4, load<uint32_t>(from + size - 4));
  } else if (size > 0) {
    to[0] = from[0];
    to[size / 2] = from[size / 2];
    to[size - 1] = from[size - 1];
  }
  return to + size;
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace millrace
