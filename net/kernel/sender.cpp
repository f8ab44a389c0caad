#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "net/kernel/batcher.h"
#include "net/kernel/feed.h"
#include "net/kernel/socket.h"

namespace millrace::net {
namespace kernel {
namespace {

constexpr size_t kStagingBytes = 4 * kOversizeBytes;
constexpr size_t kMaxIpv6PayloadBytes = 65535 - 8;
/// An error may be an ICMP message's, about an earlier datagram. One that keeps coming is not.
constexpr unsigned kAttempts = 3;

size_t max_payload_bytes_of(int socket) {
  sockaddr_in6 peer{};
  socklen_t bytes = sizeof(peer);
  checked(getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &bytes),
          "reading a UDP socket's destination");
  const bool is_ipv6 = peer.sin6_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr);
  return is_ipv6 ? kMaxIpv6PayloadBytes : kMaxIpv4PayloadBytes;
}

/// A descriptor that is readable while `socket` is writable, which a reactor can wait for.
FileDescriptor watch_for_room(int socket) {
  FileDescriptor watcher(checked(epoll_create1(EPOLL_CLOEXEC), "watching a UDP socket"));
  epoll_event room{.events = EPOLLOUT, .data = {}};
  checked(epoll_ctl(watcher.get(), EPOLL_CTL_ADD, socket, &room), "watching a UDP socket");
  return watcher;
}

/// Gathers a batch, which leaves when it is full or when the core next polls its reactor.
class KernelSender final : public DatagramSender {
 public:
  KernelSender(FileDescriptor socket, Io& io, Method method)
      : socket_(std::move(socket)),
        room_(watch_for_room(socket_.get())),
        io_(io),
        max_payload_bytes_(max_payload_bytes_of(socket_.get())),
        batcher_(socket_.get(), method) {
    for (size_t index = 0; index < messages_.size(); ++index) {
      messages_[index].msg_hdr.msg_iov = &vectors_[index];
      messages_[index].msg_hdr.msg_iovlen = 1;
    }
  }

  size_t max_payload_bytes() const override { return max_payload_bytes_; }

  bool try_send(Bytes payload) override {
    // The kernel refuses this much of a larger one just the same, and in its turn.
    payload = payload.first(std::min(payload.size(), kOversizeBytes));
    if (!has_room_for(payload) && !is_blocked_) flush();
    if (!has_room_for(payload)) return false;
    std::byte* const copy = &staging_[staged_bytes_];
    copy_bytes(copy, payload.data(), payload.size());
    vectors_[staged_++] = {.iov_base = copy, .iov_len = payload.size()};
    staged_bytes_ += payload.size();
    flush_later();
    return true;
  }

  Tally tally() override { return tally_; }

 private:
  bool has_room_for(Bytes payload) const {
    return staged_ < messages_.size() && staged_bytes_ + payload.size() < kStagingBytes;
  }

  // A socket counts as writable only while half its buffer is free, but takes more until it is
  // full.
  void flush_later() {
    if (!wait_.in_flight()) io_.wait_readable((is_blocked_ ? room_ : at_once_).get(), wait_);
  }

  void flush() {
    size_t batch = messages_.size();
    is_blocked_ = false;
    while (sent_ < staged_) {
      const size_t count = std::min(batch, staged_ - sent_);
      const Batcher::Outcome outcome = batcher_.send(std::span(messages_).subspan(sent_, count));
      settle(outcome.moved);
      if (outcome.error == EAGAIN) {
        is_blocked_ = true;
        return flush_later();
      }
      if (outcome.error != 0) on_error(outcome.error);
      // Errors come in runs, and each would cancel the rest of a batch, or be hidden in it.
      if (outcome.moved < count) batch = 1;
    }
    staged_ = sent_ = staged_bytes_ = 0;
  }

  void settle(size_t count) {
    if (count > 0) failed_attempts_ = 0;
    sent_ += count;
    tally_.settled += count;
  }

  void on_error(int error) {
    tally_.last_error = error;
    const bool is_about_earlier_one = error == ECONNREFUSED;
    if (is_about_earlier_one || ++failed_attempts_ == 1) ++tally_.refused;
    if (failed_attempts_ == kAttempts) settle(1);
  }

  FileDescriptor socket_;
  FileDescriptor room_;
  FileDescriptor at_once_{checked(eventfd(1, EFD_CLOEXEC), "making an eventfd")};  // Never read.
  Io& io_;
  size_t max_payload_bytes_;
  Batcher batcher_;
  Operation wait_{[this](int /*result*/) { flush(); }};
  std::unique_ptr<std::byte[]> staging_ =
      std::make_unique_for_overwrite<std::byte[]>(kStagingBytes);
  std::array<iovec, Batcher::kMaxMessages> vectors_{};
  std::array<mmsghdr, Batcher::kMaxMessages> messages_{};
  size_t staged_bytes_ = 0;
  size_t staged_ = 0;
  size_t sent_ = 0;
  unsigned failed_attempts_ = 0;  // At the message `sent_`.
  bool is_blocked_ = false;
  Tally tally_;
};

}  // namespace

std::unique_ptr<DatagramSender> make_sender(FileDescriptor socket, Io& io, Method method) {
  return std::make_unique<KernelSender>(std::move(socket), io, method);
}

}  // namespace kernel

std::unique_ptr<DatagramSender> make_kernel_sender(FileDescriptor socket, Io& io) {
  return kernel::make_sender(std::move(socket), io, kernel::Method::multishot);
}

}  // namespace millrace::net
