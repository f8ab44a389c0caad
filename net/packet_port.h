// The boundary between the link protocol and whatever carries its packets.
#pragma once

#include "net/network.h"

namespace millrace::net {

/// What the link puts before a frame.
inline constexpr size_t kLinkHeaderBytes = 40;
/// The most cores that a node can have. Each takes a UDP port.
inline constexpr uint16_t kMaxCoresPerNode = 256;

class PacketSink {
 public:
  virtual ~PacketSink() = default;
  /// `packet` holds a UDP payload, not yet checked, which the sink may change in place. `from` is
  /// another node of the topology, and a core below kMaxCoresPerNode.
  virtual void on_packet(CoreAddress from, FramePtr packet) = 0;
};

/// Of the frames in a packet of `mtu_bytes`, which also holds IPv4 and UDP headers.
constexpr uint32_t frame_capacity_for(uint32_t mtu_bytes) {
  return mtu_bytes - 20 - 8 - kLinkHeaderBytes - kFrameTailroom;
}

/// Frames that a connection may have sent and not had acknowledged.
inline constexpr uint32_t kWindowFrames = 256;
/// Early frames that one core keeps, over all its connections, while it waits for missing ones.
inline constexpr uint32_t kReorderFrames = 256;
/// Frames in a port's reserve.
inline constexpr uint32_t kReserveFrames = 256;

/// One core's way to send and receive datagrams. It may lose, repeat and reorder them.
class PacketPort {
 public:
  virtual ~PacketPort() = default;

  virtual FramePool& pool() = 0;
  virtual FramePool& local_pool() = 0;
  /// Frames as large as pool()'s that the engine cannot use up, for the link's own packets.
  virtual FramePool& reserve() = 0;

  /// Whether packets cross only shared memory, which corrupts nothing.
  virtual bool is_shared_memory() const { return false; }

  /// Whether a train of packets that arrives as one, as it does over veth, is cut up for this port.
  virtual bool takes_trains() const { return false; }
  /// Passes on what the process now at `node` says of its own takes_trains().
  virtual void allow_trains(uint16_t /*node*/, bool /*are_allowed*/) {}

  /// Queues the kLinkHeaderBytes before the frame's data, and its `size` bytes. Those include the
  /// link's trailer, and so may reach kFrameTailroom past its capacity. The caller still owns the
  /// frame, and may release it at any time, but must not change it or transmit it again.
  virtual void transmit(CoreAddress to, Frame& frame) = 0;
  virtual void flush(Instant now) = 0;
  /// Delivers a bounded burst. Returns the packets handled, those passed to other cores included.
  virtual size_t receive(Instant now, PacketSink& sink) = 0;

  /// When the device was last read, which is before `now` if another core reads it for this one.
  virtual Instant listened_until(Instant now) const { return now; }
  virtual bool has_handed_over_packets() const { return false; }
  virtual bool must_be_polled() const { return true; }
  virtual int wake_descriptor() const { return -1; }
  virtual Instant next_deadline() const { return kNever; }
  /// Adds the packets that the port itself discarded.
  virtual void add_discards(LinkCounters& /*counters*/) const {}
};

}  // namespace millrace::net
