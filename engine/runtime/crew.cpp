#include "engine/runtime/crew.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>

#include "alloc/arena.h"
#include "engine/runtime/core.h"
#include "net/reactor.h"

namespace millrace::runtime {
namespace {

/// Those of the mask, without the isolated ones unless it has no others.
std::vector<unsigned> ordinary_cpus(const topo::Machine& machine) {
  std::vector<unsigned> ordinary;
  std::vector<unsigned> isolated;
  for (const topo::Cpu& cpu : machine.cpus()) {
    if (cpu.in_mask) (cpu.is_isolated ? isolated : ordinary).push_back(cpu.os_index);
  }
  return ordinary.empty() ? isolated : ordinary;
}

std::vector<unsigned> housekeeping_cpus(const topo::Machine& machine, const topo::Plan& plan) {
  std::vector<unsigned> spare = ordinary_cpus(machine);
  for (const auto& node : plan.cores) {
    for (const topo::CorePlan& core : node) {
      if (core.is_pinned) std::erase(spare, core.cpu);
    }
  }
  return spare;
}

}  // namespace

std::vector<unsigned> helper_cpus(const topo::Machine& machine, const topo::Plan& plan) {
  const std::vector<unsigned> spare = housekeeping_cpus(machine, plan);
  return spare.empty() ? ordinary_cpus(machine) : spare;
}

struct Crew::Equipment {
  std::unique_ptr<net::Endpoint> endpoint;
  std::unique_ptr<net::FeedPorts> feed_ports;
  std::unique_ptr<net::Reactor> reactor;
  std::unique_ptr<Core> core;
};

Crew::Crew(const Workplace& workplace)
    : place_(workplace),
      cores_(workplace.node.plan.cores[workplace.node.node]),
      pools_(cores_.size()),
      all_stopped_(static_cast<ptrdiff_t>(cores_.size())) {
  threads_.reserve(cores_.size());
  try {
    for (uint32_t index = 0; index < cores_.size(); ++index) {
      threads_.emplace_back([this, index] { work(index); });
    }
  } catch (const std::system_error& error) {
    all_stopped_.count_down(static_cast<ptrdiff_t>(cores_.size() - threads_.size()));
    place_.board.fail({fmt::format("{}: cannot start a thread ({}); raise `ulimit -u`",
                                   place_.node.graph.file, error.what())});
  }
  leaders_cpus_ =
      place_.machine.confine_this_thread(housekeeping_cpus(place_.machine, place_.node.plan));
}

void Crew::dismiss() {
  place_.board.advance(Phase::exiting);
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  place_.machine.confine_this_thread(std::exchange(leaders_cpus_, {}));
  place_.mesh.release_parcels();
}

void Crew::work(uint32_t index) {
  Equipment equipment;
  try {
    const CoreKit kit = equip(index, equipment);
    FlowGraph::run([&](FlowGraph& graph) {
      equipment.core = std::make_unique<Core>(kit, graph);
      equipment.core->run();
    });
  } catch (const std::exception& error) {
    place_.board.fail({fmt::format("{}: {}", place_.node.graph.file, error.what())});
  }
  // After a failure an inbox may hold other cores' frames, so pools are touched one at a time.
  all_stopped_.arrive_and_wait();
  const std::scoped_lock lock(teardown_);
  equipment.core.reset();
  if (equipment.endpoint) link_counters_ += equipment.endpoint->counters();
  equipment.feed_ports.reset();
  equipment.endpoint.reset();
}

// Pinned first, so that all that follows is near the CPU and DPDK records the right mask.
CoreKit Crew::equip(uint32_t index, Equipment& equipment) {
  const topo::CorePlan& plan = cores_[index];
  if (plan.is_pinned) place_.machine.pin_this_thread(plan.cpu);
  pthread_setname_np(pthread_self(), fmt::format("core-{}", plan.cpu).c_str());
  adopt_own_arena(plan.is_pinned ? NumaNode(plan.numa_node) : NumaNode(),
                  /*keep_pages=*/plan.idle == topo::IdlePolicy::spin);
  if (place_.network != nullptr) {
    equipment.endpoint = place_.network->attach(static_cast<uint16_t>(index));
    equipment.feed_ports = place_.network->attach_feeds(static_cast<uint16_t>(index));
  }
  if (!equipment.endpoint) {
    pools_[index] = std::make_unique<PagePool>(place_.mesh.needs()[index].local_pool);
  }
  equipment.reactor = net::make_reactor(place_.mesh.doorbell(index), place_.node.helper_cpus);
  FramePool& pool = equipment.endpoint ? equipment.endpoint->local_pool() : *pools_[index];
  return {place_.node,
          index,
          place_.board,
          place_.mesh,
          pool,
          equipment.endpoint.get(),
          *equipment.reactor,
          !housekeeping_cpus(place_.machine, place_.node.plan).empty(),
          place_.stats,
          equipment.feed_ports.get()};
}

}  // namespace millrace::runtime
