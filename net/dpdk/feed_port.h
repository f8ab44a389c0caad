// Feeds and senders on a node's further devices.
#pragma once

#include <deque>
#include <memory>
#include <span>

#include "net/dpdk/nic.h"

namespace millrace::net::dpdk {

/// Datagrams that may wait for one core's feeds on one port. They have equal shares of it.
inline constexpr uint32_t kFeedBacklogPackets = 4096;
/// Datagrams of one core's senders on one port that may wait for the device.
inline constexpr uint32_t kSenderPackets = 512;

/// Which member wants the datagrams to each address. It changes under the Nic's lock, and is read
/// without. An address keeps its place for good.
class Subscriptions {
 public:
  struct alignas(32) Entry {
    std::atomic<uint64_t> address{0};
    std::atomic<uint32_t> source{0};
    std::atomic<int32_t> member{kNobody};
    std::atomic<uint64_t> drops{0};
  };
  static constexpr int32_t kNobody = -1;

  explicit Subscriptions(uint32_t users);

  size_t size() const { return entries_.size(); }
  Entry& operator[](size_t place) { return entries_[place]; }
  std::optional<uint32_t> find(UdpAddress address) const;
  /// Nothing if the table is full.
  std::optional<uint32_t> find_or_add(UdpAddress address);

 private:
  /// The address's place, or the empty one where it would go.
  uint32_t place_for(uint64_t key) const;

  std::vector<Entry> entries_;
  size_t used_ = 0;
};

/// What the cores of one of a node's `ports` share.
struct SharedFeedPort {
  /// `send_shapes` has one for each member.
  SharedFeedPort(FeedPortSettings port, const NicSettings& nic_settings, Mempool receive_mempool,
                 std::span<const MempoolShape> send_shapes);

  FeedPortSettings settings;
  Mempool receive_pool;
  std::deque<MbufPool> send_pools;
  Nic nic;
  Subscriptions subscriptions;
  /// Of Nic::missed(), those that some feed has reported.
  std::atomic<uint64_t> reported_missed{0};
  std::atomic<uint16_t> senders{0};
};

/// `ports` has a null for each that no core uses. Null if none lists `core`. Call it on that core.
std::unique_ptr<FeedPorts> make_feed_ports(uint16_t core,
                                           std::span<const std::unique_ptr<SharedFeedPort>> ports);

}  // namespace millrace::net::dpdk
