// UDP sockets on the loopback interface, and a test for each way of using them.
#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <array>
#include <string>

#include "net/file_descriptor.h"
#include "net/kernel/method.h"
#include "net/kernel/socket.h"

namespace millrace::net::kernel {

inline uint16_t port_of(const sockaddr* address) {
  return ntohs(reinterpret_cast<const sockaddr_in*>(address)->sin_port);  // As IPv6 has it.
}

inline uint16_t port_of(const FileDescriptor& socket) {
  sockaddr_storage address{};
  socklen_t bytes = sizeof(address);
  checked(getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &bytes), "getsockname");
  return port_of(reinterpret_cast<sockaddr*>(&address));
}

/// `join` is bind or connect.
inline FileDescriptor loopback_socket(decltype(connect)* join, int family, uint16_t port) {
  FileDescriptor fd(checked(socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
  const sockaddr_in ipv4{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const sockaddr_in6 ipv6{AF_INET6, htons(port), 0, in6addr_loopback, 0};
  checked(family == AF_INET
              ? join(fd.get(), reinterpret_cast<const sockaddr*>(&ipv4), sizeof(ipv4))
              : join(fd.get(), reinterpret_cast<const sockaddr*>(&ipv6), sizeof(ipv6)),
          "joining loopback");
  return fd;
}

inline FileDescriptor bound_socket(uint16_t port = 0, int family = AF_INET) {
  return loopback_socket(bind, family, port);
}

inline FileDescriptor connected_socket(uint16_t port, int family = AF_INET) {
  return loopback_socket(connect, family, port);
}

inline void send_text(const FileDescriptor& socket, std::string_view text) {
  checked(static_cast<int>(send(socket.get(), text.data(), text.size(), 0)), "send");
}

inline auto every_method() {
  return ::testing::Values(Method::multishot, Method::requests, Method::plain);
}

inline std::string method_name(const ::testing::TestParamInfo<Method>& info) {
  return std::array{"multishot", "requests", "plain"}.at(static_cast<size_t>(info.param));
}

}  // namespace millrace::net::kernel
