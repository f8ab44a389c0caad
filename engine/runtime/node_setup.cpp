#include "engine/runtime/node_setup.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "alloc/log.h"
#include "engine/runtime/serializer_plan.h"

namespace millrace::runtime {
namespace {

std::string digest(const std::string& identity) {
  return fmt::format("{:016x}", hash_value(identity));
}

SerializerPlan serializers_of(const NodeRequest& request) {
  Diagnostics reported_by_check;
  return request.registry.plan_serializers(request.graph, reported_by_check);
}

net::Segment segment_of(const topo::Interface& interface) {
  return {interface.prefix_bits, interface.gateway, interface.vlan};
}

std::vector<net::FeedPortSettings> feed_ports_of(const NodeRequest& request) {
  const topo::Graph& graph = request.graph;
  std::vector<net::FeedPortSettings> ports;
  for (const topo::Port& port : graph.nodes[request.node].ports) {
    ports.push_back(
        {port.name, port.device, port.ipv4, segment_of(port.interface), port.interface.mtu_bytes});
  }
  for (size_t index = 0; index < graph.executors.size(); ++index) {
    const topo::Executor& executor = graph.executors[index];
    const std::optional<topo::Placement>& placement = request.plan.placements[index];
    if (executor.node != request.node || !placement) continue;
    for (const uint32_t named : topo::ports_of(graph, graph.components[executor.component])) {
      std::vector<uint16_t>& cores = ports[named].cores;
      const auto at = std::ranges::lower_bound(cores, placement->core);
      if (at == cores.end() || *at != placement->core) cores.insert(at, placement->core);
      // One option may serve both an A and a B feed.
      ports[named].users += 2 * executor.tasks.count;
    }
  }
  return ports;
}

}  // namespace

void configure_components(const NodeRequest& request, NodeSite& site) {
  site.groupings = request.registry.groupings();
  site.serializers = serializers_of(request).by_component;
  for (uint32_t index = 0; index < request.graph.components.size(); ++index) {
    const topo::Component& component = request.graph.components[index];
    const bool is_here = topo::runs_on(request.graph, component, request.node);
    if (!is_here || component.spec->role == Role::channel) continue;
    site.factories.emplace(index, request.registry.type_of(component).configure(component.options));
  }
}

void find_checkpoint(const NodeRequest& request, NodeSite& site) {
  if (!request.graph.state) return;
  if (!site.store) site.store = open_state_store(request.graph, request.node, request.generation);
  StateStore& store = *site.store;
  site.found.dropped = request.dropped_state;
  if (Ledger* const ledger = request.ledger) {
    store.use(*ledger);
    const auto kept = request.node == 0 ? ledger->take_over(request.fresh) : ledger->read();
    if (request.node == 0) site.found.manifest = kept.value_or("");
    if (kept && !request.fresh && !store.was_superseded(*kept)) return;
  }
  if (request.fresh) return store.discard();
  // A process that was killed may have replaced the manifest, and not yet synced that.
  store.sync_entries();
  site.found.outline_serial = store.read_manifest(StateStore::kOutline).value_or(Manifest{}).serial;
  if (const auto manifest = store.read_manifest(StateStore::kManifest)) {
    site.found.manifest = encode(*manifest);
  }
}

void open_channels(const NodeRequest& request, NodeSite& site) {
  for (const ExecutorSpec& executor : site.wiring.executors) {
    if (executor.node != request.node || executor.kind != ExecutorKind::channel_writer) continue;
    const topo::Component& component = request.graph.components[executor.component];
    const channel::Setup setup{
        .name = component.name,
        .options = component.options,
        .fields = component.outputs.at(0).fields,
        .readers = reader_names(request.graph, executor.component),
        .numa_node = request.plan.cores[request.node][core_of(executor, request.plan)].numa_node,
        .fresh = request.fresh || request.dropped_state.contains(component.name),
        .has_checkpoints = request.graph.state.has_value(),
        .carryover = request.carryover};
    site.channels.emplace(executor.component, request.registry.open(component, setup));
  }
}

void close_channels(const NodeSite& site, bool has_finished) {
  for (const auto& [index, channel] : site.channels) {
    if (!has_finished) channel->store_on_close(kRunKey, kStoppedCleanly);
    channel->close(has_finished);
  }
}

std::vector<std::unique_ptr<MetricsConsumer>> make_metrics_consumers(const NodeRequest& request) {
  std::vector<std::unique_ptr<MetricsConsumer>> consumers;
  consumers.reserve(request.graph.settings.metrics_consumers.size());
  for (const std::string& name : request.graph.settings.metrics_consumers) {
    consumers.push_back(request.registry.metrics_consumers().at(name)());
  }
  return consumers;
}

void deliver(const std::deque<MetricsBatch>& batches,
             const std::vector<std::unique_ptr<MetricsConsumer>>& consumers) {
  for (const MetricsBatch& batch : batches) {
    for (const auto& consumer : consumers) {
      try {
        consumer->consume(batch);
      } catch (const std::exception& error) {
        logging::warn_once("metrics consumer",
                           fmt::format("a metrics consumer failed: {}", error.what()));
      }
    }
  }
}

std::unique_ptr<net::Network> open_network(const NodeRequest& request, const Mesh& mesh,
                                           std::string secret) {
  const topo::Graph& graph = request.graph;
  if (graph.nodes.size() == 1 && graph.nodes[0].ports.empty()) return nullptr;
  net::NetworkSettings settings;
  settings.mtu_bytes = net::kMaxMtuBytes;
  for (const topo::Node& node : graph.nodes) {
    const topo::Address address = node.address.value_or(topo::Address{});
    settings.nodes.push_back({node.name, address.ipv4, address.port});
    settings.mtu_bytes = std::min(settings.mtu_bytes, node.interface.mtu_bytes);
  }
  const topo::Node& self = graph.nodes[request.node];
  settings.self = static_cast<uint16_t>(request.node);
  settings.transport =
      self.transport == topo::Transport::udp ? net::Transport::udp : net::Transport::dpdk;
  settings.device = self.device;
  settings.segment = segment_of(self.interface);
  settings.feed_ports = feed_ports_of(request);
  settings.rendezvous = request.rendezvous;
  settings.fingerprint = topo::fingerprint(graph) ^ serializers_of(request).digest ^
                         request.benchmark_id ^ request.generation;
  settings.secret = std::move(secret);
  settings.peer_timeout = graph.settings.peer_timeout;
  settings.cores = mesh.needs();
  try {
    return net::Network::open(std::move(settings));
  } catch (const std::runtime_error& error) {
    throw FatalError(self.where, error.what(), {});
  }
}

Announcement announcement_of(const NodeSite& site) {
  Announcement announcement;
  announcement.clock = clock_identity();
  announcement.state = site.found;
  for (ExecutorId id = 0; id < site.wiring.executors.size(); ++id) {
    const ExecutorSpec& executor = site.wiring.executors[id];
    if (executor.node == site.node) announcement.cores[id] = core_of(executor, site.plan);
  }
  for (const auto& [index, factory] : site.factories) {
    if (factory.input_identity) announcement.inputs[index] = digest(*factory.input_identity);
    if (factory.output_identity) announcement.outputs[index] = digest(*factory.output_identity);
    if (factory.output_holds_data) announcement.occupied_outputs.insert(index);
  }
  for (const auto& [index, channel] : site.channels) {
    // One that spills has a past only while tuples of an interrupted run are left on its disk.
    if (site.graph.components[index].spec->durable || channel->history().started)
      announcement.channels[index] = channel->history();
  }
  return announcement;
}

// Processes share CLOCK_MONOTONIC if they share a boot and a time namespace.
std::string clock_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code none_on_old_kernels;
  const auto space = std::filesystem::read_symlink("/proc/self/ns/time", none_on_old_kernels);
  return boot.empty() ? boot : boot + space.string();
}

bool shares_clock_with(const Announcement& other) {
  return !other.clock.empty() && other.clock == clock_identity();
}

void locate_executors(const Wiring& wiring, uint32_t node, const Announcement& announcement,
                      std::vector<net::CoreAddress>& directory) {
  for (ExecutorId id = 0; id < wiring.executors.size(); ++id) {
    if (wiring.executors[id].node != node) continue;
    const auto core = announcement.cores.find(id);
    if (core == announcement.cores.end() || core->second >= topo::kMaxCoresPerNode) {
      throw ProtocolError("a node announced no core for one of its executors");
    }
    directory[id] = {static_cast<uint16_t>(node), static_cast<uint16_t>(core->second)};
  }
}

void learn_from(const std::vector<Announcement>& announcements, NodeSite& site) {
  site.directory.resize(site.wiring.executors.size());
  for (uint32_t node = 0; node < announcements.size(); ++node) {
    const Announcement& other = announcements[node];
    locate_executors(site.wiring, node, other, site.directory);
    const auto is_known = [&](const auto& by_component) {
      return by_component.empty() || by_component.rbegin()->first < site.graph.components.size();
    };
    if (!is_known(other.channels) || !is_known(other.inputs) || !is_known(other.outputs)) {
      throw ProtocolError("a node announced a component that the topology does not have");
    }
    site.shares_clock.push_back(node == site.node || shares_clock_with(other));
  }
  site.start = decide_start(site.graph, announcements);
}

}  // namespace millrace::runtime
