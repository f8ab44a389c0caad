// Frames between nodes: all that the engine sees of links, packets and DPDK.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "alloc/clock.h"
#include "alloc/frame.h"
#include "alloc/page_pool.h"
#include "net/doorbell.h"

namespace millrace::net {

struct CoreAddress {
  uint16_t node = 0;
  uint16_t core = 0;

  friend auto operator<=>(const CoreAddress&, const CoreAddress&) = default;
};

struct NodeAddress {
  std::string name;
  uint32_t ipv4 = 0;       // Host byte order. Nodes joined by memif may leave both 0.
  uint16_t base_port = 0;  // Core N has the UDP port base_port + N.
};

struct CoreNeeds {
  unsigned cpu = 0;
  /// Frames of Endpoint::pool() that the engine may have acquired, or sent and not had
  /// acknowledged.
  uint32_t send_frames = 0;
  /// Received frames that the engine may hold.
  uint32_t receive_frames = 0;
  /// The pool for frames that stay on this node.
  PoolShape local_pool;
  Doorbell* doorbell = nullptr;
};

struct NetworkSettings {
  std::vector<NodeAddress> nodes;
  uint16_t self = 0;
  /// A PCI address or a virtual device string. Empty: a memif to each other node.
  std::string device;
  /// The same on all nodes of one run, and different between runs. Names the memif sockets.
  std::string rendezvous;
  /// A peer with another fingerprint runs another topology, and is refused.
  uint64_t fingerprint = 0;
  /// A peer that was reached, and is then silent for this long, is lost.
  Duration peer_timeout = std::chrono::seconds(10);
  std::vector<CoreNeeds> cores;
};

struct LinkCounters {
  uint64_t frames_sent = 0;
  uint64_t frames_received = 0;
  uint64_t retransmissions = 0;  // Each is a copy, and the only copy that the link makes.
  uint64_t duplicates = 0;
  uint64_t strays = 0;     // Malformed, stale or not ours.
  uint64_t overflows = 0;  // Dropped because a queue on this node was full or stuck, and resent.
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  /// Takes over the mbuf that arrived. Must be released on this core. May call Endpoint::send.
  virtual void on_frame(CoreAddress from, Frame* frame) = 0;
  /// The node went silent, restarted or is incompatible; `reason` is a clause for the user.
  virtual void on_peer_lost(uint16_t node, std::string_view reason) = 0;
};

/// One core's connections. Frames to one core arrive once and in order. Used by that core alone.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  /// Frames that fit one packet.
  virtual FramePool& pool() = 0;
  /// Frames that stay on this node.
  virtual FramePool& local_pool() = 0;

  /// Takes over a frame of pool(), and releases it once acknowledged. Connects on first use, and
  /// queues for as long as the peer has not started.
  virtual void send(CoreAddress to, Frame* frame) = 0;
  /// Receives a bounded burst and runs timers. Returns the number of packets handled.
  virtual size_t poll(Instant now, Receiver& receiver) = 0;
  /// Hands the device all that is ready to leave, acknowledgements included. Ends each turn.
  virtual void flush(Instant now) = 0;

  /// Whether another core has handed over packets. Checked after arming the doorbell.
  virtual bool has_handed_over_packets() const = 0;
  /// Whether this core reads a device, which cannot ring the doorbell.
  virtual bool must_be_polled() const = 0;
  /// When poll() next has a timer to run.
  virtual Instant next_deadline() const = 0;
  virtual bool all_acknowledged() const = 0;
  /// Of the frames given to send() for that core. They are acknowledged in order.
  virtual size_t unacknowledged_frames(CoreAddress to) const = 0;
  virtual LinkCounters counters() const = 0;
};

/// A node's DPDK environment, devices and pools. A process can open one, once.
class Network {
 public:
  /// Call it from the main thread, whose CPU mask it leaves as it was. Throws std::runtime_error
  /// with the cause and the remedy.
  static std::unique_ptr<Network> open(const NetworkSettings& settings);
  virtual ~Network() = default;

  /// Call it on the core's own thread, once that is pinned, and destroy the result there too, after
  /// every core has stopped polling. Its pools live as long as the network.
  virtual std::unique_ptr<Endpoint> attach(uint16_t core) = 0;
  /// Bytes of DPDK memory, memif's shared rings included.
  virtual size_t memory_bytes() const = 0;
};

}  // namespace millrace::net
