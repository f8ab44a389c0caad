#pragma once

#include "net/kernel/method.h"
#include "net/uring.h"

namespace millrace::net::kernel {

/// An io_uring for one direction of one socket. Null for Method::plain, and where io_uring is
/// denied, which is warned of once.
Ring open_socket_ring(unsigned entries, Method method);

/// Ends the ring's one request, which has `tag`, and waits for that. Closing the ring would do it
/// only in the background, and the socket would keep its port meanwhile.
void cancel_and_wait(io_uring& ring, uint64_t tag);

}  // namespace millrace::net::kernel
