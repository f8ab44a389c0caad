#include "engine/components/sockets/datagram_socket.h"

#include <linux/sock_diag.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace millrace::components {
namespace {

// The kernel charges a datagram more than this, beyond its bytes.
constexpr int64_t kLeastOverheadBytes = 128;

/// `what` is one of SK_MEMINFO_*.
uint32_t memory_figure(const FileDescriptor& socket, size_t what) {
  std::array<uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t bytes = sizeof(figures);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &bytes) != 0) {
    throw std::system_error(errno, std::generic_category(), "reading a UDP socket's counters");
  }
  return figures.at(what);
}

}  // namespace

DatagramSocket::DatagramSocket(SharedPort::Socket socket, size_t buffer_bytes, Io& io)
    : socket_(std::move(socket)), io_(io) {
  set_socket_option(socket_.fd, SOL_SOCKET, SO_RCVBUF, static_cast<int>(buffer_bytes));
  // The kernel doubles what it grants, to cover its own overhead.
  granted_bytes_ = memory_figure(socket_.fd, SK_MEMINFO_RCVBUF) / 2;
  for (size_t slot = 0; slot < kBatch; ++slot) {
    vectors_[slot] = {.iov_base = &slots_[slot * kSlotBytes], .iov_len = kSlotBytes};
    msghdr& header = headers_[slot].msg_hdr;
    header.msg_name = senders_[slot].raw();
    header.msg_namelen = SocketAddress::kBytes;  // Receiving sets it to what this family needs.
    header.msg_iov = &vectors_[slot];
    header.msg_iovlen = 1;
  }
}

std::optional<DatagramSocket::Datagram> DatagramSocket::next() {
  if (taken_ == received_ && !receive_batch()) return std::nullopt;
  const size_t slot = taken_++;
  return Datagram{{&slots_[slot * kSlotBytes], headers_[slot].msg_len}, &senders_[slot]};
}

bool DatagramSocket::receive_batch() {
  if (bytes_to_drain_ ? *bytes_to_drain_ <= 0 : wait_.in_flight()) return false;
  // After a short batch the queue is empty, and asking would be a wasted call.
  const bool is_worth_asking = std::exchange(may_hold_more_, true) || bytes_to_drain_;
  const int count =
      is_worth_asking ? recvmmsg(socket_.fd.get(), headers_.data(), kBatch, 0, nullptr) : 0;
  taken_ = 0;
  received_ = static_cast<size_t>(std::max(count, 0));
  if (bytes_to_drain_) {
    if (received_ == 0) bytes_to_drain_ = 0;
    for (const mmsghdr& header : std::span(headers_).first(received_)) {
      *bytes_to_drain_ -= header.msg_len + kLeastOverheadBytes;
    }
  } else if (received_ == 0) {
    io_.wait_readable(socket_.fd.get(), wait_);
  } else {
    may_hold_more_ = received_ == kBatch;
  }
  return received_ > 0;
}

// SO_RXQ_OVFL would tell of a drop only with a later datagram, which may never come.
uint32_t DatagramSocket::take_drops() {
  const uint32_t total = memory_figure(socket_.fd, SK_MEMINFO_DROPS);
  return total - std::exchange(counted_drops_, total);
}

void DatagramSocket::stop() { bytes_to_drain_ = memory_figure(socket_.fd, SK_MEMINFO_RMEM_ALLOC); }

}  // namespace millrace::components
