#include "engine/runtime/absences.h"

namespace millrace::runtime {

Absences::Absences(uint32_t core, CoreSite& site, net::Endpoint& endpoint,
                   const std::vector<std::unique_ptr<Executor>>& executors)
    : core_(core),
      site_(site),
      endpoint_(endpoint),
      executors_(executors),
      by_node_(site.node.graph.nodes.size()) {}

// The first core carries the letters, so what it knows of a peer is never older than an order.
void Absences::begin() {
  if (core_ == 0) return;
  const auto nodes = static_cast<uint16_t>(site_.node.incarnations.size());
  for (uint16_t node = 0; node < nodes; ++node) {
    if (node != site_.node.node) endpoint_.expect(node, site_.node.incarnations[node]);
  }
}

void Absences::on_event(uint16_t node, net::PeerEvent event, std::string_view detail) {
  // At once, since whatever is sent from here on reaches the new process.
  if (event == net::PeerEvent::restarted && !executors_.empty()) sever(node);
  PeerNews found{node, core_, event, endpoint_.incarnation_of(node), std::string(detail)};
  site_.board.report([&](Board::News& news) { news.of_peers.push_back(std::move(found)); });
}

bool Absences::obey_new_orders() {
  for (const auto& order : site_.board.take_orders(core_)) {
    obey(*order);
    ++orders_obeyed_;
    site_.board.report([](Board::News& news) { ++news.orders_obeyed; });
  }
  return true;
}

void Absences::obey(const PeerOrder& order) {
  const bool is_severed = by_node_[order.node].is_severed;
  switch (order.kind) {
    case PeerOrder::Kind::hold:
      return change(order.node, {.is_held = true, .is_severed = is_severed});
    case PeerOrder::Kind::release:
      return change(order.node, {.is_held = false, .is_severed = is_severed});
    case PeerOrder::Kind::sever:
      if (core_ != 0) endpoint_.expect(order.node, order.incarnation);
      sever(order.node);
      return report_durable_notes();
    case PeerOrder::Kind::join:
      // Otherwise it has restarted again, and another `sever` is on its way.
      if (endpoint_.incarnation_of(order.node) == order.incarnation) join(order);
      return;
  }
}

void Absences::sever(uint16_t node) {
  if (by_node_[node].is_severed) return;
  site_.courier.mute(node);
  for (const auto& executor : executors_) executor->guarded([&] { executor->sever(node); });
  change(node, {.is_held = by_node_[node].is_held, .is_severed = true});
}

void Absences::join(const PeerOrder& order) {
  site_.courier.rejoin(order.node, order.directory);
  for (const auto& executor : executors_) {
    executor->guarded([&] { executor->join(order.node, order.shares_clock); });
  }
  change(order.node, {.is_held = by_node_[order.node].is_held, .is_severed = false});
}

void Absences::change(uint16_t node, Absence next) {
  const bool stops_trees = next.stops_trees();
  if (std::exchange(by_node_[node], next).stops_trees() == stops_trees) return;
  const std::vector<bool> leads_there = executors_leading_to(site_.node.wiring, node);
  for (const auto& executor : executors_) {
    if (leads_there[executor->id()]) executor->guarded([&] { executor->hold_trees(stops_trees); });
  }
}

// A source on the new process goes on from these.
void Absences::report_durable_notes() {
  for (const auto& executor : executors_) {
    const ExecutorSpec& spec = site_.node.wiring.executors[executor->id()];
    if (spec.kind != ExecutorKind::channel_writer) continue;
    auto notes = site_.node.channels.at(spec.component)->durable_notes();
    site_.board.report(
        [&](Board::News& news) { news.durable_notes[spec.component] = std::move(notes); });
  }
}

}  // namespace millrace::runtime
