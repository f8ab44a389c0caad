#pragma once

#include <netinet/in.h>
#include <netinet/udp.h>

#include <array>

#include "alloc/bytes.h"
#include "net/kernel/batcher.h"
#include "net/kernel/socket.h"

namespace millrace::net::kernel {

/// Packets that wait to be sent, as messages. A train is a message of several packets, which passes
/// through the kernel's stack once and is cut up at its end (UDP_SEGMENT). Its packets must have
/// one destination and one size, though the last may be smaller.
class SendBatch {
 public:
  static constexpr size_t kMaxPackets = Batcher::kMaxMessages;

  /// Refers to `packet` until clear(). It may be in a train only if `may_couple`.
  void add(const sockaddr_in& to, MutableBytes packet, bool may_couple) {
    iovec& added = packets_[packet_count_++];
    added = {.iov_base = packet.data(), .iov_len = packet.size()};
    if (may_couple && can_couple(to, packet.size())) {
      couple();
    } else {
      begin_message(to, added);
    }
    const bool ends_train = !may_couple || packet.size() < last().msg_iov->iov_len;
    room_in_train_bytes_ = ends_train ? 0 : room_in_train_bytes_ - packet.size();
  }

  bool is_full() const { return packet_count_ == kMaxPackets; }
  /// Each has as many packets as `msg_iovlen`.
  std::span<mmsghdr> messages() { return std::span(messages_).first(message_count_); }
  void clear() { packet_count_ = message_count_ = room_in_train_bytes_ = 0; }

 private:
  struct Label {
    sockaddr_in to;
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(uint16_t))> control;
  };

  msghdr& last() { return messages_[message_count_ - 1].msg_hdr; }

  bool can_couple(const sockaddr_in& to, size_t bytes) {
    if (bytes > room_in_train_bytes_ || bytes > last().msg_iov->iov_len) return false;
    const sockaddr_in& bound_for = labels_[message_count_ - 1].to;
    return to.sin_port == bound_for.sin_port && to.sin_addr.s_addr == bound_for.sin_addr.s_addr;
  }

  void begin_message(const sockaddr_in& to, iovec& first) {
    Label& label = labels_[message_count_];
    label.to = to;
    messages_[message_count_++].msg_hdr = {.msg_name = &label.to,
                                           .msg_namelen = sizeof(label.to),
                                           .msg_iov = &first,
                                           .msg_iovlen = 1,
                                           .msg_control = nullptr,
                                           .msg_controllen = 0,
                                           .msg_flags = 0};
    room_in_train_bytes_ = kMaxIpv4PayloadBytes;
  }

  void couple() {
    msghdr& train = last();
    if (++train.msg_iovlen > 2) return;
    auto& control = labels_[message_count_ - 1].control;
    cmsghdr note{};
    note.cmsg_len = CMSG_LEN(sizeof(uint16_t));
    note.cmsg_level = SOL_UDP;
    note.cmsg_type = UDP_SEGMENT;
    store(control.data(), note);
    store(&control[CMSG_LEN(0)], static_cast<uint16_t>(train.msg_iov->iov_len));
    train.msg_control = control.data();
    train.msg_controllen = control.size();
  }

  std::array<iovec, kMaxPackets> packets_{};
  std::array<Label, kMaxPackets> labels_{};
  std::array<mmsghdr, kMaxPackets> messages_{};
  size_t packet_count_ = 0;
  size_t message_count_ = 0;
  size_t room_in_train_bytes_ = 0;  // Of the last message.
};

}  // namespace millrace::net::kernel
