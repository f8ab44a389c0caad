// A socket's options and counters. All throw std::system_error.
#pragma once

#include <cstddef>
#include <cstdint>

namespace millrace::net::kernel {

/// More than any datagram holds.
inline constexpr size_t kOversizeBytes = 65536;
inline constexpr size_t kMaxIpv4PayloadBytes = 65535 - 20 - 8;

/// Returns `result`, unless it is a system call's failure at `what`.
int checked(int result, const char* what);

void set_option(int socket, int level, int name, int value);
int option_of(int socket, int level, int name);

/// Whether the kernel can cut a message into datagrams (UDP_SEGMENT, from Linux 4.18).
bool can_segment(int socket);

/// How many datagrams the kernel has dropped for this socket. It wraps round.
uint32_t drops_of(int socket);

/// Has the kernel discard all that comes from now on. What it has queued can still be read.
void admit_no_more(int socket);

}  // namespace millrace::net::kernel
