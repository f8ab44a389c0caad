#pragma once

#include <array>
#include <memory>
#include <optional>

#include "engine/components/sockets/shared_port.h"

namespace millrace::components {

/// One task's datagrams, taken from the kernel in batches.
class DatagramSocket {
 public:
  struct Datagram {
    std::string_view bytes;
    const SocketAddress* sender;
  };

  /// Asks for a receive buffer of `buffer_bytes`.
  DatagramSocket(SharedPort::Socket socket, size_t buffer_bytes, Io& io);

  size_t granted_buffer_bytes() const { return granted_bytes_; }
  /// It lasts until the next call. If there is none, the task will be woken when there is.
  std::optional<Datagram> next();
  /// How many the kernel has dropped since the last call.
  uint32_t take_drops();
  /// From here, next() yields what the kernel holds, and then nothing, however fast more come.
  void stop();

 private:
  static constexpr size_t kBatch = 32;
  /// More than any datagram. The extra line keeps the slots out of each other's cache sets.
  static constexpr size_t kSlotBytes = 64 * kKiB + kCacheLineBytes;

  bool receive_batch();

  SharedPort::Socket socket_;
  Io& io_;
  IoOperation wait_{[](int /*result*/) {}};
  size_t granted_bytes_ = 0;
  std::unique_ptr<char[]> slots_ = std::make_unique_for_overwrite<char[]>(kBatch * kSlotBytes);
  std::array<mmsghdr, kBatch> headers_{};
  std::array<iovec, kBatch> vectors_{};
  std::array<SocketAddress, kBatch> senders_{};
  size_t received_ = 0;
  size_t taken_ = 0;
  bool may_hold_more_ = true;
  uint32_t counted_drops_ = 0;
  std::optional<int64_t> bytes_to_drain_;  // Set by stop().
};

}  // namespace millrace::components
