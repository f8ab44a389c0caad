#include "net/link_endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "net/connection.h"

namespace millrace::net {
namespace {

using std::chrono::milliseconds;

constexpr Duration kLongestBeat = milliseconds(100);
constexpr int kFewestBeatsPerTimeout = 8;
constexpr Duration kFirstHelloInterval = milliseconds(2);
constexpr Duration kLastHelloInterval = milliseconds(50);
constexpr Duration kReserveRetryInterval = milliseconds(1);

constexpr std::string_view kRunsOtherTopology =
    "it runs a different topology; start every node from the same file with the same settings and "
    "plug-ins";
constexpr std::string_view kHasRestarted = "it restarted";
constexpr std::string_view kDropsLargePackets =
    "it answers, but a packet that was resent 20 times never arrived; check that the whole path "
    "has an MTU of 1500";

std::string_view explain(Refusal their_refusal) {
  switch (their_refusal) {
    case Refusal::other_topology:
      return kRunsOtherTopology;
    case Refusal::restarted:
      return "it was running with an earlier process of this node; restart every node";
    case Refusal::silent:
      return "it heard nothing from this node for too long, and gave up";
    case Refusal::undelivered:
      return kDropsLargePackets;
    default:
      return "it refused the connection";
  }
}

bool is_well_formed(const LinkHeader& header, size_t payload_bytes) {
  if ((header.flags & ~kKnownFlags) != 0) return false;
  switch (header.kind) {
    case PacketKind::hello:
    case PacketKind::welcome:
    case PacketKind::refusal:
      return payload_bytes == sizeof(uint64_t);
    case PacketKind::ack:
      return payload_bytes == 0;
    case PacketKind::data:
      return true;
  }
  return false;
}

/// Another node, as one core sees it.
struct Peer {
  /// Taken only from a packet that repeats ours, so no leftover of an earlier run can set it.
  uint64_t incarnation = 0;
  Refusal refusal = Refusal::none;  // Set once it is lost, and for good.
  bool heard_since_beat = false;
  Duration silence{};
  Instant next_hello = kNever;
  Duration hello_interval = kFirstHelloInterval;
  std::vector<std::unique_ptr<Connection>> by_core;

  bool is_reached() const { return incarnation != 0; }
  bool is_lost() const { return refusal != Refusal::none; }
};

class LinkEndpoint final : public Endpoint, private PacketSink {
 public:
  LinkEndpoint(const LinkSettings& settings, std::unique_ptr<PacketPort> port)
      : settings_(settings),
        beat_(std::min(kLongestBeat, settings.peer_timeout / kFewestBeatsPerTimeout)),
        port_(std::move(port)),
        context_{.port = *port_, .incarnation = settings.incarnation},
        peers_(settings.node_count) {}

  FramePool& pool() override { return port_->pool(); }
  FramePool& local_pool() override { return port_->local_pool(); }

  void send(CoreAddress to, Frame* frame) override {
    FramePtr owned(frame);
    if (to.node >= peers_.size() || to.core >= kMaxCoresPerNode) {
      throw std::out_of_range(fmt::format("there is no core {} on node {}", to.core, to.node));
    }
    if (peers_[to.node].is_lost()) return;
    Connection& connection = connection_to(to);
    connection.enqueue(owned.release());
    schedule(connection);
  }

  size_t poll(Instant now, Receiver& receiver) override {
    now_ = now;
    receiver_ = &receiver;
    // Packets first: after a pause of ours, the answer that a timer waits for is often here.
    const size_t handled = port_->receive(now, *this);
    if (now >= next_timer_) run_timers();
    return handled;
  }

  void flush(Instant now) override {
    now_ = now;
    std::erase_if(scheduled_, [this](Connection* connection) { return flush_one(*connection); });
    port_->flush(now);
  }

  bool has_handed_over_packets() const override { return port_->has_handed_over_packets(); }
  bool must_be_polled() const override { return port_->must_be_polled(); }
  int wake_descriptor() const override { return port_->wake_descriptor(); }
  uint64_t incarnation_of(uint16_t node) const override { return peers_.at(node).incarnation; }
  void expect(uint16_t /*node*/, uint64_t /*incarnation*/) override {}
  bool all_acknowledged() const override { return context_.unacknowledged_frames == 0; }

  size_t unacknowledged_frames(CoreAddress to) const override {
    const auto& by_core = peers_.at(to.node).by_core;
    if (to.core >= by_core.size() || !by_core[to.core]) return 0;
    return by_core[to.core]->unacknowledged_frames();
  }

  Instant next_deadline() const override {
    const Instant retry = scheduled_.empty() ? kNever : now_ + kReserveRetryInterval;
    return std::min({next_timer_, retry, port_->next_deadline()});
  }

  LinkCounters counters() const override {
    LinkCounters counters = context_.counters;
    port_->add_discards(counters);
    return counters;
  }

 private:
  Connection& connection_to(CoreAddress address) {
    auto& by_core = peers_[address.node].by_core;
    if (address.core >= by_core.size()) by_core.resize(address.core + 1U);
    if (!by_core[address.core]) {
      by_core[address.core] = std::make_unique<Connection>(context_, address);
      scheduled_.reserve(++connections_made_);
    }
    return *by_core[address.core];
  }

  void schedule(Connection& connection) {
    if (connection.is_scheduled()) return;
    connection.set_scheduled(true);
    scheduled_.push_back(&connection);
  }

  void wake_at(Instant deadline) { next_timer_ = std::min(next_timer_, deadline); }

  /// Whether the connection is done with, until its next event.
  bool flush_one(Connection& connection) {
    Peer& peer = peers_[connection.peer().node];
    bool done = true;
    if (peer.is_reached()) {
      done = connection.flush(peer.incarnation, now_);
      wake_at(connection.resend_deadline());
    } else if (peer.next_hello == kNever) {
      greet(peer);
    }
    connection.set_scheduled(!done);
    return done;
  }

  // The handshake. A packet that the reserve has no room for is as good as lost, and is repeated.

  void send_handshake(CoreAddress to, PacketKind kind, uint64_t their_incarnation,
                      Refusal refusal = Refusal::none) {
    const LinkHeader header{.kind = kind,
                            .refusal = refusal,
                            .sender_incarnation = settings_.incarnation,
                            .receiver_incarnation = their_incarnation};
    context_.send_copy(to, header, std::as_bytes(std::span(&settings_.fingerprint, 1)));
  }

  void greet(Peer& peer) {
    // Any core can answer for its node. The last slot is never empty.
    send_handshake(peer.by_core.back()->peer(), PacketKind::hello, 0);
    peer.next_hello = now_ + peer.hello_interval;
    peer.hello_interval = std::min(2 * peer.hello_interval, kLastHelloInterval);
    wake_at(peer.next_hello);
  }

  void reach(Peer& peer, uint64_t incarnation) {
    peer.incarnation = incarnation;
    peer.next_hello = kNever;
    for (const auto& connection : peer.by_core) {
      if (connection) schedule(*connection);
    }
    if (next_beat_ == kNever) {
      listened_until_ = port_->listened_until(now_);
      next_beat_ = now_ + beat_;
      wake_at(next_beat_);
    }
  }

  void refuse(CoreAddress from, const LinkHeader& header, Refusal refusal) {
    if (header.kind == PacketKind::refusal) return;
    send_handshake(from, PacketKind::refusal, header.sender_incarnation, refusal);
  }

  void lose(uint16_t node, Refusal refusal, std::string_view reason) {
    std::erase_if(scheduled_, [node](Connection* each) { return each->peer().node == node; });
    peers_[node] = Peer{};
    peers_[node].refusal = refusal;
    port_->flush(now_);  // The receiver may end the process, and the peer should hear why.
    receiver_->on_peer(node, PeerEvent::unusable, reason);
  }

  // Arriving packets.

  void on_packet(CoreAddress from, FramePtr packet) override {
    if (packet->size < kLinkHeaderBytes) return count_stray();
    const auto header = load<LinkHeader>(packet->data);
    packet->data += kLinkHeaderBytes;
    packet->size -= kLinkHeaderBytes;
    packet->capacity -= kLinkHeaderBytes;
    if (header.magic != kLinkMagic || header.sender_incarnation == 0) return count_stray();

    Peer& peer = peers_[from.node];
    if (peer.is_lost()) {
      refuse(from, header, peer.refusal);
      return count_stray();
    }
    if (header.version != kLinkVersion) return on_other_version(from, header);
    if (!is_well_formed(header, packet->size)) return count_stray();
    if (header.kind == PacketKind::hello) return on_hello(from, header, *packet);
    if (header.receiver_incarnation != settings_.incarnation) return on_stale(from);
    if (!admit(from, header, *packet)) return;

    peer.heard_since_beat = true;
    Connection& connection = connection_to(from);
    if (header.kind == PacketKind::welcome) return;
    schedule(connection);
    connection.receive(header, std::move(packet), now_, *receiver_);
  }

  void count_stray() { ++context_.counters.strays; }

  bool has_our_fingerprint(const Frame& handshake) const {
    return load<uint64_t>(handshake.data) == settings_.fingerprint;
  }

  /// A hello proves nothing about its age, so it cannot end a connection that works.
  void turn_away(CoreAddress from, const LinkHeader& hello, Refusal refusal,
                 std::string_view reason) {
    refuse(from, hello, refusal);
    if (peers_[from.node].is_reached()) return count_stray();
    lose(from.node, refusal, reason);
  }

  void on_other_version(CoreAddress from, const LinkHeader& header) {
    const bool refuses_us =
        header.kind == PacketKind::refusal && header.receiver_incarnation == settings_.incarnation;
    if (!refuses_us && header.kind != PacketKind::hello) return count_stray();
    turn_away(from, header, Refusal::other_version,
              fmt::format("it speaks version {} of the link protocol and this node version {}; "
                          "run the same release of Millrace on every node",
                          header.version, kLinkVersion));
  }

  void on_hello(CoreAddress from, const LinkHeader& header, const Frame& payload) {
    if (has_our_fingerprint(payload)) {
      send_handshake(from, PacketKind::welcome, header.sender_incarnation);
    } else {
      turn_away(from, header, Refusal::other_topology, kRunsOtherTopology);
    }
  }

  /// The packet is for an earlier process of this node. Connecting shows its sender the restart.
  void on_stale(CoreAddress from) {
    count_stray();
    schedule(connection_to(from));
  }

  /// Judges a packet that repeats our incarnation. False if it shows that the peer is lost.
  bool admit(CoreAddress from, const LinkHeader& header, const Frame& payload) {
    const auto reject = [&](Refusal refusal, std::string_view reason) {
      refuse(from, header, refusal);
      lose(from.node, refusal, reason);
      return false;
    };
    Peer& peer = peers_[from.node];
    if (peer.is_reached() && header.sender_incarnation != peer.incarnation) {
      return reject(Refusal::restarted, kHasRestarted);
    }
    if (header.kind == PacketKind::refusal) {
      const bool says_why = header.refusal != Refusal::none;
      return reject(says_why ? header.refusal : Refusal::silent, explain(header.refusal));
    }
    if (header.kind == PacketKind::welcome && !has_our_fingerprint(payload)) {
      return reject(Refusal::other_topology, kRunsOtherTopology);
    }
    if (!peer.is_reached()) reach(peer, header.sender_incarnation);
    return true;
  }

  // Timers. One deadline stands for all, so a turn in which none is due costs one comparison.

  void run_timers() {
    if (now_ >= next_beat_) beat();
    next_timer_ = next_beat_;
    for (Peer& peer : peers_) {
      if (now_ >= peer.next_hello) greet(peer);
      wake_at(peer.next_hello);
      for (const auto& connection : peer.by_core) {
        if (connection) run_resend_timer(*connection);
      }
    }
  }

  void run_resend_timer(Connection& connection) {
    if (now_ >= connection.resend_deadline()) {
      connection.on_resend_deadline(now_);
      schedule(connection);
    }
    wake_at(connection.resend_deadline());
  }

  void beat() {
    next_beat_ = now_ + beat_;
    // A long gap between beats is our own pause, and says nothing of the peer.
    const Instant listened_until = port_->listened_until(now_);
    const Duration listened =
        std::min(listened_until - std::exchange(listened_until_, listened_until), 2 * beat_);
    for (size_t node = 0; node < peers_.size(); ++node) {
      if (peers_[node].is_reached()) beat_for(static_cast<uint16_t>(node), listened);
    }
  }

  void beat_for(uint16_t node, Duration listened) {
    Peer& peer = peers_[node];
    const bool heard = std::exchange(peer.heard_since_beat, false);
    peer.silence = heard ? Duration::zero() : peer.silence + listened;
    if (peer.silence >= settings_.peer_timeout) {
      const std::chrono::duration<double> timeout = settings_.peer_timeout;
      return lose(node, Refusal::silent, fmt::format("it was silent for {:g}s", timeout.count()));
    }
    for (const auto& connection : peer.by_core) {
      if (!connection) continue;
      if (connection->is_stuck()) return lose(node, Refusal::undelivered, kDropsLargePackets);
      if (connection->heartbeat()) schedule(*connection);
    }
  }

  LinkSettings settings_;
  Duration beat_;
  std::unique_ptr<PacketPort> port_;
  LinkContext context_;
  std::vector<Peer> peers_;
  std::vector<Connection*> scheduled_;
  size_t connections_made_ = 0;

  Instant now_{};
  Receiver* receiver_ = nullptr;  // Of the poll that is running.
  Instant next_timer_ = kNever;
  Instant next_beat_ = kNever;
  Instant listened_until_{};
};

}  // namespace

std::unique_ptr<Endpoint> make_link_endpoint(const LinkSettings& settings,
                                             std::unique_ptr<PacketPort> port) {
  return std::make_unique<LinkEndpoint>(settings, std::move(port));
}

}  // namespace millrace::net
