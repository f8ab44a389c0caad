// The boundary between the link protocol and whatever carries its packets.
#pragma once

#include "net/link_header.h"
#include "net/network.h"

namespace millrace::net {

class PacketSink {
 public:
  virtual ~PacketSink() = default;
  /// `packet` holds a UDP payload, not yet checked. `from` is another node of the topology, and a
  /// core below kMaxCoresPerNode.
  virtual void on_packet(CoreAddress from, FramePtr packet) = 0;
};

/// One core's way to send and receive datagrams. It may lose, repeat and reorder them.
class PacketPort {
 public:
  virtual ~PacketPort() = default;

  virtual FramePool& pool() = 0;
  virtual FramePool& local_pool() = 0;
  /// Frames as large as pool()'s that the engine cannot use up, for the link's own packets.
  virtual FramePool& reserve() = 0;

  /// Queues the frame and the link header just before it. The caller still owns the frame, and may
  /// release it at any time, but must not change it or transmit it again.
  virtual void transmit(CoreAddress to, Frame& frame) = 0;
  virtual void flush(Instant now) = 0;
  /// Delivers a bounded burst. Returns the packets handled, those passed to other cores included.
  virtual size_t receive(Instant now, PacketSink& sink) = 0;

  /// When the device was last read, which is before `now` if another core reads it for this one.
  virtual Instant listened_until(Instant now) const { return now; }
  virtual bool has_handed_over_packets() const { return false; }
  virtual bool must_be_polled() const { return true; }
  virtual Instant next_deadline() const { return kNever; }
  /// Adds the packets that the port itself discarded.
  virtual void add_discards(LinkCounters& /*counters*/) const {}
};

}  // namespace millrace::net
