#pragma once

#include <array>
#include <exception>
#include <map>
#include <string>
#include <vector>

#include "alloc/record.h"
#include "engine/runtime/control.h"
#include "engine/runtime/mesh.h"

namespace millrace::runtime {

/// A core that this one sends to.
struct Peer {
  enum class Kind : uint8_t { self, same_node, other_node };

  Kind kind = Kind::self;
  net::CoreAddress address{};
  Ring<Parcel>* ring = nullptr;
  net::Doorbell* doorbell = nullptr;  // Null for a core that never sleeps.
  bool is_muted = false;              // Its process has gone, and controls for it are dropped.
  uint32_t control_in_flight = 0;     // On this node.
  // On another: frames sent, and which of them the latest control frames were.
  uint64_t packets_sent = 0;
  uint64_t control_packets_sent = 0;
  std::array<uint64_t, kLinkControlWindow> control_packets{};
  std::vector<Control> controls{};  // Not yet sent.
};

/// Where a courier delivers.
class Addressee {
 public:
  virtual ~Addressee() = default;
  /// Both take over the frame. A packet has an envelope of this version, and is otherwise
  /// unchecked.
  virtual void on_frame(LaneId lane, Frame* frame) = 0;
  virtual void on_packet(net::CoreAddress from, FramePtr frame) = 0;
  virtual void on_returned(LaneId lane, FramePtr frame) = 0;
  virtual void on_control(const Control& control) = 0;
  virtual void on_peer(uint16_t node, net::PeerEvent event, std::string_view detail) = 0;
};

/// Moves one core's frames and controls: to itself, over rings, and over links.
class Courier final : private net::Receiver {
 public:
  /// `endpoint` is null on a node with no peers.
  Courier(net::CoreAddress self, Mesh& mesh, const std::vector<topo::CorePlan>& cores,
          FramePool& local_pool, net::Endpoint* endpoint, Addressee& addressee);

  /// Learns the core of each executor.
  void set_directory(const std::vector<net::CoreAddress>& directory);
  void mute(uint16_t node);
  /// Ends mute(). Of `directory`, only that node's entries count.
  void rejoin(uint16_t node, const std::vector<net::CoreAddress>& directory);
  size_t executor_count() const { return peer_of_.size(); }
  Peer& peer_of(ExecutorId executor) { return *peer_of_[executor]; }
  FramePool& pool_for(const Peer& peer) {
    return peer.kind == Peer::Kind::other_node ? endpoint_->pool() : local_pool_;
  }

  /// A frame for this core waits for deliver_own_frames(), so that no bolt is re-entered.
  void send(Peer& to, LaneId lane, Frame* frame);
  /// Hands an executed frame back to its owner on this node.
  void give_back(Peer& to, LaneId lane, Frame* frame);
  /// Leaves at the end of the turn, with the others for that core.
  void post(Peer& to, Control control) {
    if (to.controls.empty()) with_controls_.push_back(&to);
    // Field by field: a control put together on the stack stalls the load that copies it.
    to.controls.emplace_back(control.kind, control.target, control.subject, control.value);
  }

  /// These return whether they did anything.
  bool receive(Instant now);
  bool deliver_own_frames() {
    const bool had_frames = !own_frames_.empty();
    while (!own_frames_.empty()) {
      Frame* const frame = own_frames_.pop();
      addressee_.on_frame(envelope_of(*frame).lane, frame);
    }
    return had_frames;
  }
  bool flush(Instant now) {
    const bool sent = !with_controls_.empty() && flush_controls();
    if (endpoint_ != nullptr) flush_link(now);
    return sent;
  }
  /// Has the link send what it was given now, unless it is in the midst of receiving.
  void hurry(Instant now) {
    if (has_packets_to_send_ && !is_link_receiving_) flush_link(now);
  }

  bool has_arrivals() const;

 private:
  void on_frame(net::CoreAddress from, Frame* frame) override;
  void on_peer(uint16_t node, net::PeerEvent event, std::string_view detail) override;

  Peer& peer_at(net::CoreAddress address);
  static void push(Peer& to, const Parcel& parcel);
  void unpack(Peer& from, const Parcel& parcel);
  void unpack(net::CoreAddress from, FramePtr frame);
  void apply_controls(const Frame& frame);
  void poll_link(Instant now);
  void unpack_latest_packet();
  void flush_link(Instant now) {
    has_packets_to_send_ = false;
    endpoint_->flush(now);
  }
  bool flush_controls();
  bool flush_controls(Peer& to);
  Frame* acquire_control_frame(Peer& to);
  Frame* acquire_control_packet(Peer& to);

  struct Inlet {
    Ring<Parcel>* ring;
    Peer* from;
  };

  net::CoreAddress self_;
  FramePool& local_pool_;
  net::Endpoint* endpoint_;
  Addressee& addressee_;
  std::map<net::CoreAddress, Peer> peers_;
  std::vector<Peer*> peer_of_;
  std::vector<Inlet> inlets_;
  FrameQueue own_frames_;
  std::vector<Peer*> with_controls_;
  std::vector<Peer*> flushing_;
  std::vector<Control> own_controls_;
  // It waits for the end of the burst, so that an answer to it can be hurried.
  FramePtr latest_packet_;
  net::CoreAddress latest_sender_{};
  bool got_packet_ = false;
  bool is_link_receiving_ = false;
  bool has_packets_to_send_ = false;
  std::exception_ptr error_;
};

}  // namespace millrace::runtime
