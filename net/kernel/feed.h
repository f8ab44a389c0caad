// make_kernel_feed and make_kernel_sender, with a choice of method.
#pragma once

#include "net/feed.h"
#include "net/kernel/method.h"

namespace millrace::net::kernel {

std::unique_ptr<Feed> make_feed(FileDescriptor socket, Io& io, Method method);
std::unique_ptr<DatagramSender> make_sender(FileDescriptor socket, Io& io, Method method);

}  // namespace millrace::net::kernel
