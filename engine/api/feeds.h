// Raw datagrams for a task: from a socket that it made, or from TaskContext::port.
#pragma once

#include "net/feed.h"

namespace millrace {

using net::DatagramSender;
using net::Feed;
using net::FeedPacket;
using net::FeedPort;
using net::make_kernel_feed;
using net::make_kernel_sender;
using net::UdpAddress;

}  // namespace millrace
