#include "tests/engine/runtime/simulated_node.h"

#include "engine/runtime/node_setup.h"
#include "net/reactor.h"

namespace millrace::testing {
namespace {

using namespace std::chrono_literals;

// Packets are small, so that tuples are often cut into fragments.
net::SimulatedPoolSizes sizes_for(const net::CoreNeeds& needs) {
  return {.frame_capacity = 256,
          .send_frames = needs.send_frames,
          .receive_frames = needs.receive_frames,
          .local_pool = needs.local_pool};
}

}  // namespace

struct SimulatedNode::SimulatedCore {
  SimulatedCore(SimulatedNode& node, uint16_t index, const net::LinkSettings& link,
                SimulatedHost* host)
      : pools(sizes_for(node.mesh_.needs()[index])),
        endpoint(net::make_link_endpoint(
            link, std::make_unique<net::SimulatedPort>(node.network_, link.self, pools))),
        io(host != nullptr ? host->make_reactor()
                           : net::make_plain_reactor(node.mesh_.doorbell(index))) {
    core.emplace(runtime::CoreKit{node.site_, index, node.board_, node.mesh_, pools.local,
                                  endpoint.get(), *io, false, node.stats_},
                 graph);
  }

  net::SimulatedPools pools;
  std::unique_ptr<net::Endpoint> endpoint;
  std::unique_ptr<net::Reactor> io;
  runtime::FlowGraph graph;
  std::optional<runtime::Core> core;
};

SimulatedNode::SimulatedNode(const runtime::NodeRequest& request, net::SimulatedNetwork& network,
                             const std::string& secret, SimulatedHost* host)
    : network_(network),
      site_{.graph = request.graph,
            .plan = request.plan,
            .node = request.node,
            .wiring = runtime::wire(request.graph),
            .driven_clock = &network.now,
            .seed = network.random()(),
            .store = host != nullptr ? host->open_store() : nullptr,
            .rollbacks = request.rollbacks,
            .probes = request.probes},
      mesh_(site_.wiring, request.plan, request.node),
      board_(mesh_),
      conference_(request.graph, request.node, board_),
      chair_(site_, board_, conference_, /*are_peers_started=*/false) {
  for (runtime::ExecutorId id = 0; id < site_.wiring.executors.size(); ++id) {
    if (site_.wiring.executors[id].node == request.node) stats_.try_emplace(id);
  }
  runtime::configure_components(request, site_);
  runtime::find_checkpoint(request, site_);
  const uint64_t incarnation = network.random()() | 1U;
  const auto cores = static_cast<uint16_t>(mesh_.core_count());
  for (uint16_t index = 0; index < cores; ++index) {
    const net::LinkSettings link{.self = {static_cast<uint16_t>(request.node), index},
                                 .node_count = request.graph.nodes.size(),
                                 .incarnation = incarnation,
                                 .peer_timeout = request.graph.settings.peer_timeout,
                                 .secret = secret};
    cores_.push_back(std::make_unique<SimulatedCore>(*this, index, link, host));
  }
}

// An inbox may hold the frames of another core's pool.
SimulatedNode::~SimulatedNode() {
  for (const auto& each : cores_) each->core.reset();
  mesh_.release_parcels();
}

bool SimulatedNode::step(runtime::Wish wish) {
  if (exit_) return false;
  bool has_work = false;
  for (const auto& each : cores_) {
    if (network_.random()() % 4 != 0) has_work = each->core->take_turn() || has_work;
  }
  if (network_.random()() % 2 == 0 && (board_.has_news() || network_.now >= next_lead_)) lead(wish);
  return has_work || board_.has_news();
}

void SimulatedNode::close() {
  for (const auto& each : cores_) each->core->close();
}

// As run_node does, and Conference::adjourn after it.
void SimulatedNode::lead(runtime::Wish wish) {
  const Instant now = network_.now;
  next_lead_ = now + 50ms;
  conference_.listen({});
  const runtime::Board::News& news = conference_.news();
  if (ending_) {
    if (news.letters_acknowledged == news.letters_posted) {
      exit_time_ = std::min(exit_time_, now + 10ms);
    }
    if (now < exit_time_) return;
    const bool is_clean = *ending_ <= runtime::Outcome::stopped && chair_.started_at();
    if (is_clean) chair_.close_checkpoints(*ending_);
    exit_ = ending_;
    return;
  }
  ending_ = chair_.step(now, wish);
  next_lead_ = std::min(next_lead_, chair_.next_deadline());
  if (!ending_) return;
  conference_.tell_of_failure();
  board_.advance(runtime::Phase::halted);
  exit_time_ = setback() ? now : now + 1s;
}

std::optional<runtime::Setback> SimulatedNode::setback() const {
  return conference_.news().failure ? conference_.news().failure->setback : std::nullopt;
}

std::string SimulatedNode::error() const {
  return conference_.news().failure ? conference_.news().failure->message : chair_.refusal();
}

}  // namespace millrace::testing
