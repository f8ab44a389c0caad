// The link protocol alone, with and without encryption, and over a real memif to a child process.
// DPDK starts once in a process, so the memif is encrypted only if LINK_BENCH_ENCRYPT is set.
#include <benchmark/benchmark.h>

#include <cstdlib>

#include "net/link/endpoint.h"
#include "tests/net/node_process.h"

namespace millrace::net {
namespace {

constexpr CoreAddress kNear{0, 0};
constexpr CoreAddress kFar{1, 0};
constexpr const char* kSecret = "a secret for the benchmark";

/// Counts frames. One whose first byte asks for it is answered with another of the same size.
class Party final : public Receiver {
 public:
  Party(std::unique_ptr<Endpoint> endpoint, CoreAddress peer)
      : endpoint_(std::move(endpoint)), peer_(peer) {}

  bool try_send(uint32_t size, bool wants_answer = false) {
    Frame* const frame = endpoint_->pool().acquire();
    if (frame == nullptr) return false;
    frame->size = size;
    store(frame->data, wants_answer);
    endpoint_->send(peer_, frame);
    return true;
  }

  void turn(Instant now = Clock::now()) {
    endpoint_->poll(now, *this);
    endpoint_->flush(now);
  }

  Endpoint& endpoint() { return *endpoint_; }
  uint64_t received() const { return received_; }

  void on_frame(CoreAddress /*from*/, Frame* frame) override {
    ++received_;
    if (load<bool>(frame->data)) try_send(frame->size);
    release(frame);
  }

  void on_peer(uint16_t /*node*/, PeerEvent /*event*/, std::string_view reason) override {
    throw std::runtime_error("the other node is lost: " + std::string(reason));
  }

 private:
  std::unique_ptr<Endpoint> endpoint_;
  CoreAddress peer_;
  uint64_t received_ = 0;
};

/// One direction of a perfect wire.
struct Wire {
  PagePool pool{{.frame_capacity = 9000, .frame_count = 1024}};
  FrameQueue packets;
};

class WirePort final : public PacketPort {
 public:
  WirePort(Wire& out, Wire& in, CoreAddress peer, bool is_shared_memory)
      : out_(out), in_(in), peer_(peer), is_shared_memory_(is_shared_memory) {}

  FramePool& pool() override { return out_.pool; }
  FramePool& local_pool() override { return out_.pool; }
  FramePool& reserve() override { return out_.pool; }
  bool is_shared_memory() const override { return is_shared_memory_; }
  void flush(Instant /*now*/) override {}

  void transmit(CoreAddress /*to*/, Frame& frame) override {
    Frame* const packet = out_.pool.acquire();
    packet->size = static_cast<uint32_t>(kLinkHeaderBytes + frame.size);
    copy_bytes(packet->data, frame.data - kLinkHeaderBytes, packet->size);
    out_.packets.push(packet);
  }

  size_t receive(Instant /*now*/, PacketSink& sink) override {
    const size_t count = in_.packets.size();
    while (!in_.packets.empty()) sink.on_packet(peer_, FramePtr(in_.packets.pop()));
    return count;
  }

 private:
  Wire& out_;
  Wire& in_;
  CoreAddress peer_;
  bool is_shared_memory_;
};

enum class Protection : uint8_t { none, checksum, encrypted };

/// Both ends on one thread, and a clock that stands still.
class WiredPair {
 public:
  explicit WiredPair(Protection protection)
      : near(make(forth_, back_, kFar, protection)), far(make(back_, forth_, kNear, protection)) {
    near.try_send(1);
    while (far.received() == 0) turn();
  }

  void turn() {
    near.turn(now_);
    far.turn(now_);
  }

 private:
  static Party make(Wire& out, Wire& in, CoreAddress peer, Protection protection) {
    const LinkSettings settings{.self = peer == kFar ? kNear : kFar,
                                .node_count = 2,
                                .incarnation = peer.node + 1U,
                                .peer_timeout = std::chrono::seconds(10),
                                .secret = protection == Protection::encrypted ? kSecret : ""};
    auto port = std::make_unique<WirePort>(out, in, peer, protection == Protection::none);
    return {make_link_endpoint(settings, std::move(port)), peer};
  }

  Instant now_ = Clock::now();
  Wire forth_;
  Wire back_;

 public:
  Party near;
  Party far;
};

/// Sending, copying over the wire, receiving and acknowledging, at 32 frames a turn.
void protocol_per_frame(benchmark::State& state, Protection protection) {
  constexpr int kFramesPerTurn = 32;
  WiredPair pair(protection);
  while (state.KeepRunningBatch(kFramesPerTurn)) {
    for (int frame = 0; frame < kFramesPerTurn; ++frame) {
      pair.near.try_send(static_cast<uint32_t>(state.range(0)));
    }
    pair.turn();
  }
  if (pair.far.received() != static_cast<uint64_t>(state.iterations()) + 1)
    state.SkipWithError("frames are missing");
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK_CAPTURE(protocol_per_frame, none, Protection::none)->Arg(128)->Arg(1400)->Arg(8192);
BENCHMARK_CAPTURE(protocol_per_frame, checksum, Protection::checksum)
    ->Arg(128)
    ->Arg(1400)
    ->Arg(8192);
BENCHMARK_CAPTURE(protocol_per_frame, encrypted, Protection::encrypted)
    ->Arg(128)
    ->Arg(1400)
    ->Arg(8192);

/// A request and its response, so two frames' work at each end.
void protocol_round_trip(benchmark::State& state, Protection protection) {
  WiredPair pair(protection);
  while (state.KeepRunning()) {
    pair.near.try_send(128, true);
    pair.turn();
  }
  if (pair.near.received() + 1U != static_cast<uint64_t>(state.iterations())) {
    state.SkipWithError("responses are missing");
  }
}
BENCHMARK_CAPTURE(protocol_round_trip, none, Protection::none);
BENCHMARK_CAPTURE(protocol_round_trip, checksum, Protection::checksum);
BENCHMARK_CAPTURE(protocol_round_trip, encrypted, Protection::encrypted);

void protocol_idle_turn(benchmark::State& state) {
  WiredPair pair(Protection::none);
  const Instant now = Clock::now();
  while (state.KeepRunning()) pair.near.turn(now);
}
BENCHMARK(protocol_idle_turn);

void round_trip(Party& party, uint32_t size) {
  const uint64_t before = party.received();
  party.try_send(size, true);
  while (party.received() == before) party.turn();
}

/// This process as one node and a child as the other, each on its own CPU if there are two.
class MemifPair {
 public:
  /// Shared, because DPDK starts once in a process.
  static Party& near() {
    static MemifPair pair;
    return pair.near_;
  }

 private:
  MemifPair() { round_trip(near_, 1); }

  std::unique_ptr<Network> open(uint16_t self, unsigned cpu) {
    settings_.self = self;
    settings_.cores.front().cpu = cpu;
    auto network = Network::open(settings_);
    pin_to(cpu);
    return network;
  }

  [[noreturn]] int serve() {
    const auto network = open(kFar.node, allowed_cpus().back());
    Party far(network->attach(0), kNear);
    while (true) far.turn();
  }

  static NetworkSettings patient_settings() {
    NetworkSettings settings = memif_settings(2, 1);
    settings.peer_timeout = std::chrono::minutes(10);  // Other benchmarks may run in between.
    if (std::getenv("LINK_BENCH_ENCRYPT") != nullptr) settings.secret = kSecret;
    return settings;
  }

  NetworkSettings settings_ = patient_settings();
  NodeProcess far_{[this] { return serve(); }};
  std::unique_ptr<Network> network_ = open(kNear.node, allowed_cpus().front());
  Party near_{network_->attach(0), kFar};
};

void memif_round_trip(benchmark::State& state) {
  Party& near = MemifPair::near();
  while (state.KeepRunning()) round_trip(near, static_cast<uint32_t>(state.range(0)));
}
BENCHMARK(memif_round_trip)->Arg(128)->UseRealTime();

void memif_throughput(benchmark::State& state) {
  constexpr int kFramesPerTurn = 32;
  Party& near = MemifPair::near();
  const uint64_t resent_before = near.endpoint().counters().retransmissions;
  while (state.KeepRunningBatch(kFramesPerTurn)) {
    for (int frame = 0; frame < kFramesPerTurn; ++frame) {
      while (!near.try_send(static_cast<uint32_t>(state.range(0)))) near.turn();
    }
    near.turn();
  }
  while (!near.endpoint().all_acknowledged()) near.turn();
  state.SetItemsProcessed(state.iterations());
  state.SetBytesProcessed(state.iterations() * state.range(0));
  state.counters["resent"] =
      static_cast<double>(near.endpoint().counters().retransmissions - resent_before);
}
BENCHMARK(memif_throughput)->Arg(128)->Arg(1400)->Arg(8192)->UseRealTime();

void memif_idle_turn(benchmark::State& state) {
  Party& near = MemifPair::near();
  const Instant now = Clock::now();
  while (state.KeepRunning()) near.turn(now);
}
BENCHMARK(memif_idle_turn);

}  // namespace
}  // namespace millrace::net
