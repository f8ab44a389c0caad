#include "net/kernel/port.h"

#include <fmt/core.h>

#include <system_error>

#include "alloc/log.h"
#include "net/kernel/inlet.h"
#include "net/kernel/send_batch.h"
#include "net/kernel/socket.h"

namespace millrace::net::kernel {
namespace {

static_assert(SendBatch::kMaxPackets <= LendingPool::kMaxLoans);

PoolShape shape_for(const CoreNeeds& needs, size_t frame_capacity, uint32_t frame_count) {
  PoolShape shape = needs.local_pool;
  shape.frame_capacity = static_cast<uint32_t>(frame_capacity);
  shape.frame_count = frame_count;
  return shape;
}

bool is_shortage(int error) { return error == EAGAIN || error == ENOBUFS || error == ENOMEM; }

std::string_view remedy_for(int send_error) {
  if (send_error == EMSGSIZE) return "raise the interface's MTU, or lower the nodes' `mtu`";
  if (send_error == EPERM) return "let the nodes' UDP ports through this host's firewall";
  return "check this host's interfaces and routes";
}

class KernelPort final : public PacketPort {
 public:
  KernelPort(int socket, const Directory& directory, PortPools& pools, Method method)
      : socket_(socket),
        directory_(directory),
        pools_(pools),
        inlet_(make_inlet(socket, pools.receive, method)),
        batcher_(socket, method),
        can_segment_(can_segment(socket)),
        takes_trains_by_node_(directory.node_count()) {}
  ~KernelPort() override { end_batch(); }

  FramePool& pool() override { return pools_.send; }
  FramePool& local_pool() override { return pools_.local; }
  FramePool& reserve() override { return pools_.reserve; }

  bool takes_trains() const override { return true; }
  void allow_trains(uint16_t node, bool are_allowed) override {
    takes_trains_by_node_[node] = are_allowed;
  }

  void transmit(CoreAddress to, Frame& frame) override {
    // A resend goes alone, and so gets through even where trains do not.
    const bool may_couple =
        can_segment_ && frame.pool == &pools_.send && takes_trains_by_node_[to.node];
    batch_.add(directory_.address_of(to),
               {frame.data - kLinkHeaderBytes, kLinkHeaderBytes + frame.size}, may_couple);
    if (!borrow(frame) || batch_.is_full()) send_batch();
  }

  void flush(Instant /*now*/) override {
    if (!batch_.messages().empty()) send_batch();
  }

  size_t receive(Instant /*now*/, PacketSink& sink) override {
    size_t handled = 0;
    for (; handled < Inlet::kFrames; ++handled) {
      std::optional<Arrival> arrival = inlet_->next();
      if (!arrival) break;
      const std::optional<CoreAddress> from =
          directory_.peer_at(*reinterpret_cast<const sockaddr_in*>(arrival->sender));
      if (from && !arrival->is_cut_short) {
        sink.on_packet(*from, std::move(arrival->frame));
      } else {
        ++strays_;
      }
      // What has come must not wait for a system call that most likely finds no more.
      if (inlet_->is_costly_to_poll() && !inlet_->holds_arrivals()) return handled + 1;
    }
    return handled;
  }

  bool has_handed_over_packets() const override { return inlet_->holds_arrivals(); }
  bool must_be_polled() const override { return false; }
  int wake_descriptor() const override { return socket_; }

  void add_discards(LinkCounters& counters) const override {
    counters.strays += strays_;
    counters.overflows += unsent_ + drops_of(socket_);
  }

 private:
  /// Whether the frame's bytes will now last until the batch has left.
  bool borrow(Frame& frame) {
    if (frame.pool != &pools_.send && frame.pool != &pools_.reserve) return false;
    static_cast<LendingPool*>(frame.pool)->lend(frame);
    return true;
  }

  // What the kernel refuses is lost as it might be on the wire: the link resends, and slows down.
  void send_batch() {
    for (std::span<mmsghdr> rest = batch_.messages(); !rest.empty();) {
      const Batcher::Outcome outcome = batcher_.send(rest);
      rest = rest.subspan(outcome.moved);
      if (outcome.error == 0 || outcome.error == EINTR) continue;
      if (is_shortage(outcome.error)) {
        for (const mmsghdr& message : rest) unsent_ += message.msg_hdr.msg_iovlen;
        break;
      }
      on_refusal(outcome.error, rest.front().msg_hdr);
      rest = rest.subspan(1);
    }
    end_batch();
  }

  void end_batch() {
    batch_.clear();
    pools_.send.end_loans();
    pools_.reserve.end_loans();
  }

  void on_refusal(int error, const msghdr& message) {
    unsent_ += message.msg_iovlen;
    // The route has IPsec or, on older kernels, a device that cannot compute checksums.
    if (message.msg_iovlen > 1 && (error == EIO || error == EINVAL)) {
      can_segment_ = false;
      return;
    }
    if (std::exchange(explained_error_, error) == error) return;
    const auto& to = *static_cast<const sockaddr_in*>(message.msg_name);
    const std::string cause = std::generic_category().message(error);
    logging::warn_once("UDP send: " + cause,
                       fmt::format("the kernel refuses packets for {} ({}); {}", host_text(to),
                                   cause, remedy_for(error)));
  }

  int socket_;
  const Directory& directory_;
  PortPools& pools_;
  std::unique_ptr<Inlet> inlet_;
  Batcher batcher_;
  SendBatch batch_;
  bool can_segment_;
  std::vector<bool> takes_trains_by_node_;
  uint64_t strays_ = 0;
  uint64_t unsent_ = 0;
  int explained_error_ = 0;
};

}  // namespace

PortPools::PortPools(const CoreNeeds& needs, uint32_t mtu_bytes)
    : send(shape_for(needs, frame_capacity_for(mtu_bytes), needs.send_frames)),
      reserve(shape_for(needs, frame_capacity_for(mtu_bytes), kReserveFrames)),
      // It covers every place where a packet that arrived can rest, so that acks always get in.
      receive(shape_for(needs, kLinkHeaderBytes + frame_capacity_for(mtu_bytes) + kFrameTailroom,
                        needs.receive_frames + kReorderFrames + 2 * Inlet::kFrames)),
      local(needs.local_pool) {}

std::unique_ptr<PacketPort> make_port(int socket, const Directory& directory, PortPools& pools,
                                      Method method) {
  return std::make_unique<KernelPort>(socket, directory, pools, method);
}

}  // namespace millrace::net::kernel
