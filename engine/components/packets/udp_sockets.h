// The kernel's side of multicast and of sending.
#pragma once

#include "engine/components/packets/endpoint.h"

namespace millrace::components::packets {

/// A socket that gets this group's datagrams and no others. Throws FatalError.
FileDescriptor join_group(const Endpoint& group);

/// Without `time_to_live`, it is the kernel's default. Throws FatalError.
FileDescriptor connect_to(const Endpoint& destination, std::optional<int> time_to_live);

/// Returns how much the kernel granted.
size_t set_receive_buffer(const FileDescriptor& socket, size_t bytes);

}  // namespace millrace::components::packets
