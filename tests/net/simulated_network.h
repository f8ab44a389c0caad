// Link endpoints on a faulty network, with a clock that the test moves. A seed replays a run.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <vector>

#include "net/link_endpoint.h"

namespace millrace::net {

using PacketBytes = std::vector<std::byte>;

struct Faults {
  double loss = 0;
  double duplication = 0;
  Duration delay = std::chrono::microseconds(50);
  Duration jitter{};  // Added at random, and so reorders.
};

class SimulatedNetwork {
 public:
  explicit SimulatedNetwork(uint64_t seed) : random_(seed) {}

  Instant now{std::chrono::hours(1)};
  Faults faults;
  /// Sees each packet first, and may change it. False loses it.
  std::function<bool(CoreAddress from, PacketBytes&)> filter;

  std::mt19937_64& random() { return random_; }
  uint64_t packets_lost() const { return packets_lost_; }

  void carry(CoreAddress from, CoreAddress to, PacketBytes bytes) {
    if ((filter && !filter(from, bytes)) || happens(faults.loss)) {
      ++packets_lost_;
      return;
    }
    for (int copies = happens(faults.duplication) ? 2 : 1; copies > 0; --copies) {
      const Duration jitter(
          std::uniform_int_distribution<int64_t>(0, faults.jitter.count())(random_));
      on_the_way_[to].emplace(now + faults.delay + jitter, Packet{from, bytes});
    }
  }

  size_t deliver(CoreAddress to, FramePool& pool, PacketSink& sink) {
    constexpr size_t kBurst = 32;
    auto& packets = on_the_way_[to];
    size_t count = 0;
    for (; count < kBurst && !packets.empty() && packets.begin()->first <= now; ++count) {
      const Packet packet = std::move(packets.extract(packets.begin()).mapped());
      FramePtr frame(pool.acquire());
      if (!frame) throw std::logic_error("the link holds more frames than it may");
      frame->size = static_cast<uint32_t>(packet.bytes.size());
      copy_bytes(frame->data, packet.bytes.data(), packet.bytes.size());
      sink.on_packet(packet.from, std::move(frame));
    }
    return count;
  }

 private:
  struct Packet {
    CoreAddress from;
    PacketBytes bytes;
  };

  bool happens(double chance) { return std::bernoulli_distribution(chance)(random_); }

  std::mt19937_64 random_;
  std::map<CoreAddress, std::multimap<Instant, Packet>> on_the_way_;
  uint64_t packets_lost_ = 0;
};

/// Outlives an endpoint, so that a test can see what the endpoint left in it.
struct SimulatedPools {
  static constexpr uint32_t kCapacity = 24;

  PagePool send{{.frame_capacity = kCapacity, .frame_count = 400}};
  PagePool reserve{{.frame_capacity = kCapacity, .frame_count = 4}};
  PagePool receive{{.frame_capacity = kCapacity + kLinkHeaderBytes, .frame_count = 257}};

  size_t frames_in_use() const {
    return send.frames_in_use() + reserve.frames_in_use() + receive.frames_in_use();
  }
};

class SimulatedPort final : public PacketPort {
 public:
  SimulatedPort(SimulatedNetwork& network, CoreAddress self, SimulatedPools& pools)
      : network_(network), self_(self), pools_(pools) {}

  FramePool& pool() override { return pools_.send; }
  FramePool& local_pool() override { return pools_.send; }
  FramePool& reserve() override { return pools_.reserve; }

  void transmit(CoreAddress to, Frame& frame) override {
    network_.carry(self_, to, {frame.data - kLinkHeaderBytes, frame.data + frame.size});
  }
  void flush(Instant /*now*/) override {}
  size_t receive(Instant /*now*/, PacketSink& sink) override {
    return network_.deliver(self_, pools_.receive, sink);
  }

 private:
  SimulatedNetwork& network_;
  CoreAddress self_;
  SimulatedPools& pools_;
};

}  // namespace millrace::net
