// Unsigned numbers of 1 to 8 bytes, in either byte order.
#pragma once

#include "engine/api/basics.h"

namespace millrace::components::packets {

enum class ByteOrder : uint8_t { big, little };

struct WireNumber {
  size_t size = 1;
  ByteOrder order = ByteOrder::big;

  uint64_t max() const { return UINT64_MAX >> spare_bits(); }

  uint64_t read(const std::byte* from) const {
    uint64_t bits = 0;
    copy_bytes(reinterpret_cast<std::byte*>(&bits), from, std::min(size, sizeof(bits)));
    return order == ByteOrder::big ? __builtin_bswap64(bits) >> spare_bits() : bits;
  }

  /// Writes the low bytes of `bits`.
  void write(uint64_t bits, std::byte* to) const {
    if (order == ByteOrder::big) bits = __builtin_bswap64(bits << spare_bits());
    copy_bytes(to, reinterpret_cast<const std::byte*>(&bits), std::min(size, sizeof(bits)));
  }

  /// The low bytes of `bits`, as a two's complement number.
  int64_t as_signed(uint64_t bits) const {
    return static_cast<int64_t>(bits << spare_bits()) >> spare_bits();
  }

 private:
  size_t spare_bits() const { return 64 - 8 * size; }
};

/// One at a known place in a datagram.
struct PlacedNumber {
  WireNumber number;
  size_t offset = 0;

  size_t end() const { return offset + number.size; }
  uint64_t read(Bytes datagram) const { return number.read(datagram.data() + offset); }
};

}  // namespace millrace::components::packets
