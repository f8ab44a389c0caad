// Packets and capture files, written byte by byte from their specifications.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace millrace::testing {

inline std::string little(uint64_t number, size_t bytes) {
  std::string text;
  for (; text.size() < bytes; number >>= 8U) text += static_cast<char>(number);
  return text;
}

inline std::string big(uint64_t number, size_t bytes) {
  const std::string text = little(number, bytes);
  return {text.rbegin(), text.rend()};
}

inline std::string udp_packet(uint16_t port, const std::string& payload) {
  return big(4000, 2) + big(port, 2) + big(8 + payload.size(), 2) + big(0, 2) + payload;
}

struct Ipv4Header {
  uint32_t source = 0x0A000007;
  uint32_t destination = 0xEF010101;
  uint8_t protocol = 17;
  uint16_t fragment = 0;
  std::string options{};
};

inline std::string ipv4_packet(const std::string& body, const Ipv4Header& header = {}) {
  const size_t bytes = 20 + header.options.size();
  return big(0x40 + bytes / 4, 1) + big(0, 1) + big(bytes + body.size(), 2) + big(1, 2) +
         big(header.fragment, 2) + big(64, 1) + big(header.protocol, 1) + big(0, 2) +
         big(header.source, 4) + big(header.destination, 4) + header.options + body;
}

/// From ::7 to ::9.
inline std::string ipv6_packet(const std::string& body, uint8_t next = 17) {
  return big(0x60000000, 4) + big(body.size(), 2) + big(next, 1) + big(64, 1) + big(7, 16) +
         big(9, 16) + body;
}

inline std::string ethernet_frame(const std::string& body, uint16_t type = 0x0800) {
  return std::string(12, '\2') + big(type, 2) + body;
}

struct Captured {
  std::string frame;
  uint64_t nanoseconds = 0;
  size_t kept_bytes = SIZE_MAX;
};

struct CaptureStyle {
  uint32_t link = 1;
  bool is_pcapng = false;
  bool has_nanoseconds = true;
  bool is_big_endian = false;
};

inline std::string capture_file(const std::vector<Captured>& frames,
                                const CaptureStyle& style = {}) {
  const auto number = style.is_big_endian ? big : little;
  const auto block = [&](uint32_t type, std::string body) {
    body.resize((body.size() + 3) / 4 * 4);
    return number(type, 4) + number(body.size() + 12, 4) + body + number(body.size() + 12, 4);
  };
  std::string file;
  if (style.is_pcapng) {
    const std::string resolution = number(9, 2) + number(1, 2) + little(9, 4) + number(0, 4);
    file = block(0x0A0D0D0A, number(0x1A2B3C4D, 4) + number(1, 2) + number(0, 2) + number(-1, 8)) +
           block(1, number(style.link, 2) + number(0, 2) + number(262'144, 4) +
                        (style.has_nanoseconds ? resolution : ""));
  } else {
    file = number(style.has_nanoseconds ? 0xA1B23C4D : 0xA1B2C3D4, 4) + number(2, 2) +
           number(4, 2) + number(0, 8) + number(262'144, 4) + number(style.link, 4);
  }
  const uint64_t unit = style.has_nanoseconds ? 1 : 1000;
  const uint64_t per_second = 1'000'000'000 / unit;
  for (const Captured& each : frames) {
    const std::string kept = each.frame.substr(0, each.kept_bytes);
    const std::string tail = number(kept.size(), 4) + number(each.frame.size(), 4) + kept;
    const uint64_t time = each.nanoseconds / unit;
    file += style.is_pcapng
                ? block(6, number(0, 4) + number(time >> 32U, 4) + number(time, 4) + tail) +
                      block(0xBAD, "a block of no interest")
                : number(time / per_second, 4) + number(time % per_second, 4) + tail;
  }
  return file;
}

}  // namespace millrace::testing
