// The arithmetic that makes a NIC's receive-side scaling choose a queue by destination port.
#pragma once

#include <span>
#include <vector>

#include "net/ip.h"

namespace millrace::net {

inline constexpr size_t kLeastRssKeyBytes = 16;

/// What a NIC computes for a UDP datagram. The key has at least kLeastRssKeyBytes.
uint32_t toeplitz_hash(std::span<const uint8_t> key, UdpAddress from, UdpAddress to);

/// A key under which, whoever sends, `table_size` consecutive destination ports each have their own
/// entry of a redirection table. The size is a power of two, from 2 to 32,768.
std::vector<uint8_t> port_steering_key(size_t key_bytes, size_t table_size);

/// The redirection table that sends the port of core N, which is `first`'s plus N, to the queue
/// N modulo `queues`. Where cores outnumber entries, the first cores have their way.
std::vector<uint16_t> port_steering_table(std::span<const uint8_t> key, size_t table_size,
                                          UdpAddress first, size_t cores, size_t queues);

}  // namespace millrace::net
