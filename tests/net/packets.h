// Two stations, and packets spelled in hexadecimal.
#pragma once

#include <string>
#include <vector>

#include "net/packet.h"

namespace millrace::net {

using Packet = std::vector<std::byte>;

inline constexpr Station kStationA{.mac = {2, 0, 0, 0, 0, 0xa}, .ipv4 = 0x0a000001};
inline constexpr Station kStationB{.mac = {2, 0, 0, 0, 0, 0xb}, .ipv4 = 0x0a000002};

inline Packet from_hex(const std::string& hex) {
  Packet packet;
  for (size_t at = 0; at < hex.size(); at += 2) {
    packet.push_back(static_cast<std::byte>(std::stoi(hex.substr(at, 2), nullptr, 16)));
  }
  return packet;
}

}  // namespace millrace::net
