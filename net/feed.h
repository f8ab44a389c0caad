// Raw datagrams in and out, through the kernel or through a DPDK port of the node.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "alloc/bytes.h"
#include "alloc/clock.h"
#include "net/file_descriptor.h"
#include "net/io.h"
#include "net/ip.h"

struct sockaddr;

namespace millrace::net {

struct FeedPacket {
  /// Where the device or the kernel put it.
  Bytes payload;
  const sockaddr* sender = nullptr;
  /// Since the Unix epoch: when the kernel took it in, or when DPDK's burst was read.
  std::chrono::nanoseconds received{};
};

/// One task's incoming datagrams. Only its own core may use it.
class Feed {
 public:
  virtual ~Feed() = default;
  /// It lasts until the next call. If there is none, the core will take a turn when there is.
  virtual std::optional<FeedPacket> next() = 0;
  /// How many were dropped on this host, for want of room, since the last call.
  virtual uint64_t take_drops() = 0;
  /// From here, next() yields what has arrived, and then nothing, however fast more come.
  virtual void stop() = 0;
  /// Whether, since stop(), next() has yielded all that it ever will.
  virtual bool is_drained() const = 0;
};

/// One task's datagrams to one address. They leave in order, by the end of the core's turn.
class DatagramSender {
 public:
  struct Tally {
    uint64_t settled = 0;  // Datagrams so far that the kernel or the device took or refused.
    uint64_t refused = 0;
    int last_error = 0;  // An errno, for the latest that was refused.
  };

  virtual ~DatagramSender() = default;
  virtual size_t max_payload_bytes() const = 0;
  /// Copies the payload. False if there is no room now; the core will take a turn when there is.
  virtual bool try_send(Bytes payload) = 0;
  virtual Tally tally() = 0;
};

/// `socket` is a bound UDP socket. The result may be destroyed once `io` has shut down.
std::unique_ptr<Feed> make_kernel_feed(FileDescriptor socket, Io& io);
/// `socket` is a connected UDP socket. The result may be destroyed once `io` has shut down.
std::unique_ptr<DatagramSender> make_kernel_sender(FileDescriptor socket, Io& io);

/// One core's use of one of its node's `ports`. Both throw std::runtime_error with the cause.
class FeedPort {
 public:
  virtual ~FeedPort() = default;
  /// `address` is the port's own (or 0.0.0.0 for it), or a group, which is joined by IGMP: for
  /// datagrams from `source` alone, if that is not 0. One feed on a port may have an address.
  virtual std::unique_ptr<Feed> open_feed(UdpAddress address, uint32_t source) = 0;
  virtual std::unique_ptr<DatagramSender> open_sender(UdpAddress to, uint8_t time_to_live) = 0;
};

}  // namespace millrace::net
