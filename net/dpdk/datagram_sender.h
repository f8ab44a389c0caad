#pragma once

#include <memory>
#include <vector>

#include "alloc/frame.h"
#include "net/feed.h"
#include "net/packet.h"

namespace millrace::net::dpdk {

class NicShare;
class PortSender;

/// One core's senders on one port. It must outlive them.
class SenderGroup {
 public:
  /// `pool` is an MbufPool, which the senders share.
  std::unique_ptr<DatagramSender> open(NicShare& share, FramePool& pool, const UdpRoute& route);

  /// Returns how many of them have news.
  size_t poll(Instant now);
  /// Whether any waits for the device or for ARP.
  bool has_waiting() const;

 private:
  friend class PortSender;

  std::vector<PortSender*> senders_;
};

}  // namespace millrace::net::dpdk
