#include "net/ip/rss.h"

#include <algorithm>
#include <array>
#include <bit>

namespace millrace::net {

uint32_t toeplitz_hash(std::span<const uint8_t> key, UdpAddress from, UdpAddress to) {
  const std::array<uint32_t, 3> input = {from.ipv4, to.ipv4, uint32_t{from.port} << 16U | to.port};
  uint32_t hash = 0;
  uint64_t window = 0;
  const auto take_key_word = [&] {
    for (const uint8_t byte : key.first(sizeof(uint32_t))) window = window << 8U | byte;
    key = key.subspan(sizeof(uint32_t));
  };
  take_key_word();
  for (const uint32_t word : input) {
    take_key_word();
    for (unsigned bit = 0; bit < 32; ++bit) {
      if ((word << bit) >> 31U != 0) hash ^= static_cast<uint32_t>((window << bit) >> 32U);
    }
  }
  return hash;
}

// Input bit I, counted from the front, adds the key's bits I to I + 31. With only key bit 127 - K
// set, only the last K of the 96 input bits reach it, and each lands on its own one of the hash's
// K low bits. Those inputs are the low bits of the destination port.
std::vector<uint8_t> port_steering_key(size_t key_bytes, size_t table_size) {
  const auto bit = static_cast<size_t>(127 - std::countr_zero(table_size));
  std::vector<uint8_t> key(key_bytes);
  key.at(bit / 8) = static_cast<uint8_t>(0x80U >> (bit % 8));
  return key;
}

std::vector<uint16_t> port_steering_table(std::span<const uint8_t> key, size_t table_size,
                                          UdpAddress first, size_t cores, size_t queues) {
  std::vector<uint16_t> table(table_size);
  for (size_t core = 0; core < std::min(cores, table_size); ++core) {
    const UdpAddress to{.ipv4 = first.ipv4, .port = static_cast<uint16_t>(first.port + core)};
    table[toeplitz_hash(key, {}, to) % table_size] = static_cast<uint16_t>(core % queues);
  }
  return table;
}

}  // namespace millrace::net
