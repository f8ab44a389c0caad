#include "net/kernel/port.h"

#include <fmt/core.h>

#include <array>
#include <system_error>

#include "alloc/log.h"
#include "net/kernel/batcher.h"
#include "net/kernel/inlet.h"
#include "net/kernel/socket.h"

namespace millrace::net::kernel {
namespace {

constexpr size_t kBatchPackets = Batcher::kMaxMessages;
static_assert(kBatchPackets <= LendingPool::kMaxLoans);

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
        batcher_(socket, method) {
    for (size_t index = 0; index < kBatchPackets; ++index) {
      msghdr& message = messages_[index].msg_hdr;
      message.msg_name = &packets_[index].address;
      message.msg_namelen = sizeof(sockaddr_in);
      message.msg_iov = &packets_[index].bytes;
      message.msg_iovlen = 1;
    }
  }
  ~KernelPort() override { end_batch(); }

  FramePool& pool() override { return pools_.send; }
  FramePool& local_pool() override { return pools_.local; }
  FramePool& reserve() override { return pools_.reserve; }

  void transmit(CoreAddress to, Frame& frame) override {
    packets_[queued_++] = {.address = directory_.address_of(to),
                           .bytes = {frame.data - kLinkHeaderBytes, kLinkHeaderBytes + frame.size},
                           .node = to.node};
    if (!borrow(frame) || queued_ == kBatchPackets) send_batch();
  }

  void flush(Instant /*now*/) override {
    if (queued_ > 0) send_batch();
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
  struct Packet {
    sockaddr_in address{};
    iovec bytes{};
    uint16_t node = 0;
  };

  /// Whether the frame's bytes will now last until the batch has left.
  bool borrow(Frame& frame) {
    if (frame.pool != &pools_.send && frame.pool != &pools_.reserve) return false;
    static_cast<LendingPool*>(frame.pool)->lend(frame);
    return true;
  }

  // What the kernel refuses is lost as it might be on the wire: the link resends, and slows down.
  void send_batch() {
    for (size_t next = 0; next < queued_;) {
      const Batcher::Outcome outcome =
          batcher_.send(std::span(messages_).subspan(next, queued_ - next));
      next += outcome.moved;
      if (outcome.error == 0 || outcome.error == EINTR) continue;
      if (is_shortage(outcome.error)) {
        unsent_ += queued_ - next;
        break;
      }
      ++unsent_;
      explain(outcome.error, packets_[next++]);
    }
    end_batch();
  }

  void end_batch() {
    queued_ = 0;
    pools_.send.end_loans();
    pools_.reserve.end_loans();
  }

  void explain(int error, const Packet& packet) {
    if (std::exchange(explained_error_, error) == error) return;
    const std::string cause = std::generic_category().message(error);
    log::warn_once("UDP send: " + cause,
                   fmt::format("the kernel refuses packets for node '{}' at {} ({}); {}",
                               directory_.name_of(packet.node), host_text(packet.address), cause,
                               remedy_for(error)));
  }

  int socket_;
  const Directory& directory_;
  PortPools& pools_;
  std::unique_ptr<Inlet> inlet_;
  Batcher batcher_;
  std::array<Packet, kBatchPackets> packets_{};
  std::array<mmsghdr, kBatchPackets> messages_{};
  size_t queued_ = 0;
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
