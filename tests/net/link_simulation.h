// Cores on a simulated network. Time leaps to the next arrival or deadline, so a timer that an
// endpoint failed to name would never run.
#pragma once

#include <gtest/gtest.h>

#include <list>

#include "tests/net/numbered_frames.h"
#include "tests/net/simulated_network.h"

namespace millrace::net {

inline constexpr CoreAddress kA{0, 0};
inline constexpr CoreAddress kB{1, 0};

template <typename Mail>
struct SimulatedCore {
  SimulatedCore(SimulatedNetwork& network, const LinkSettings& settings,
                const SimulatedPoolSizes& sizes)
      : address(settings.self),
        pools(sizes),
        endpoint(make_link_endpoint(settings,
                                    std::make_unique<SimulatedPort>(network, address, pools))) {}
  SimulatedCore(const SimulatedCore&) = delete;
  SimulatedCore& operator=(const SimulatedCore&) = delete;
  ~SimulatedCore() {
    endpoint.reset();
    EXPECT_EQ(pools.frames_in_use(), 0);
  }

  CoreAddress address;
  SimulatedPools pools;
  std::unique_ptr<Endpoint> endpoint;
  Mail mail{*endpoint};
  bool paused = false;

  LinkCounters counters() const { return endpoint->counters(); }
};

template <typename Mail>
class BasicSimulation {
 public:
  using Core = SimulatedCore<Mail>;

  explicit BasicSimulation(uint64_t seed = 0) : network(seed) {}

  SimulatedNetwork network;
  /// For the cores that start from now on.
  LinkSettings settings{
      .node_count = 3, .fingerprint = 0x0807060504030201, .peer_timeout = std::chrono::seconds(10)};
  SimulatedPoolSizes sizes;
  Duration turn = std::chrono::microseconds(2);
  size_t frames_per_turn = 16;
  std::list<Core> cores;

  Core& start(CoreAddress address, uint64_t incarnation) {
    settings.self = address;
    settings.incarnation = incarnation;
    return cores.emplace_back(network, settings, sizes);
  }

  void kill(uint16_t node) {
    cores.remove_if([&](const Core& each) { return each.address.node == node; });
  }

  bool run_until(const std::function<bool()>& is_done, Duration limit = std::chrono::minutes(5)) {
    const Instant deadline = network.now + limit;
    while (!is_done()) {
      if (network.now >= deadline) return false;
      const bool has_sent = take_turns();
      network.now += turn;
      if (!has_sent && !is_done()) network.now = std::max(network.now, next_event(deadline));
    }
    return true;
  }

  void run_for(Duration time) {
    run_until([] { return false; }, time);
  }

  bool settle(Duration limit = std::chrono::minutes(5)) {
    const auto is_settled = [](const Core& core) { return core.mail.all_sent_and_acknowledged(); };
    return run_until([&] { return std::all_of(cores.begin(), cores.end(), is_settled); }, limit);
  }

  LinkCounters totals() const {
    LinkCounters totals;
    for (const Core& core : cores) totals += core.counters();
    return totals;
  }

  uint64_t draw(uint64_t below) { return network.random()() % below; }

 private:
  bool take_turns() {
    bool has_sent = false;
    // In a fixed order, the first core would always win the last place in a queue.
    auto next = std::next(cores.begin(), static_cast<ptrdiff_t>(draw(cores.size())));
    for (size_t left = cores.size(); left > 0; --left) {
      if (next == cores.end()) next = cores.begin();
      Core& core = *next++;
      if (core.paused) continue;
      core.endpoint->poll(network.now, core.mail);
      const size_t before = core.pools.send.frames_in_use();
      core.mail.send_some(frames_per_turn);
      has_sent = has_sent || core.pools.send.frames_in_use() != before;
      core.endpoint->flush(network.now);
    }
    return has_sent;
  }

  Instant next_event(Instant next) {
    for (const Core& core : cores) {
      if (core.paused) continue;
      next = std::min({next, core.endpoint->next_deadline(), network.next_arrival(core.address)});
    }
    return next;
  }
};

using Simulation = BasicSimulation<Correspondent>;

inline void expect_clean_delivery(const Simulation::Core& core, uint64_t frames) {
  EXPECT_EQ(core.mail.received(), frames);
  EXPECT_EQ(core.mail.damaged(), 0);
  EXPECT_EQ(core.mail.losses(), std::vector<std::string>());
  EXPECT_EQ(core.pools.frames_in_use(), 0);
}

}  // namespace millrace::net
