#include "engine/runtime/core.h"

#include <fmt/core.h>
#include <immintrin.h>

#include <algorithm>
#include <thread>

#include "engine/runtime/spout_executor.h"

namespace millrace::runtime {
namespace {

constexpr Duration kHaltedPoll = std::chrono::microseconds(500);

net::CoreAddress address_of(const CoreKit& kit) {
  return {static_cast<uint16_t>(kit.node.node), static_cast<uint16_t>(kit.index)};
}

bool stores_data(const topo::Graph& graph) {
  return graph.state || std::ranges::any_of(graph.components, [](const topo::Component& component) {
           const std::vector<OptionSpec>& options = component.spec->options;
           return component.spec->durable ||
                  std::ranges::count(options, OptionType::output_path, &OptionSpec::type) > 0;
         });
}

template <typename Entry>
Entry& entry_for(std::vector<Entry>& table, uint32_t id) {
  if (id >= table.size()) throw ProtocolError("a frame for a lane or an executor that is not here");
  return table[id];
}

template <typename Target>
Target& present(Target* target) {
  if (target == nullptr) throw ProtocolError("a frame for a lane or an executor of another core");
  return *target;
}

}  // namespace

Core::Core(const CoreKit& kit, FlowGraph& graph)
    : kit_(kit),
      courier_(address_of(kit), kit.mesh, kit.node.plan.cores[kit.node.node], kit.local_pool,
               kit.endpoint, *this),
      site_{kit.node, kit.board, courier_, kit.io, kit.feed_ports, kit.stats},
      idler_(kit.node.plan.cores[kit.node.node][kit.index], kit.has_housekeeping_cpu,
             stores_data(kit.node.graph)),
      graph_(graph) {
  if (kit.endpoint == nullptr) return;
  absences_.emplace(kit.index, site_, *kit.endpoint, executors_);
  if (kit.index == 0) post_office_.emplace(kit.board, *kit.endpoint);
}

template <typename Step>
void Core::reporting_failure(Step step) {
  const std::string& file = kit_.node.graph.file;
  try {
    step();
  } catch (const FatalError& error) {
    kit_.board.fail({error.what()});
  } catch (const ProtocolError& error) {
    kit_.board.fail(
        {fmt::format("{}: another node sent {}; run the same version of millrace on "
                     "every node, on a network that only they can reach",
                     file, error.what())});
  } catch (const std::exception& error) {
    kit_.board.fail({fmt::format("{}: {}", file, error.what())});
  } catch (...) {
    kit_.board.fail({file + ": a component threw something that is no std::exception"});
  }
}

void Core::run() {
  for (uint64_t answered = 0; phase_ != Phase::exiting;) {
    const uint64_t revision = kit_.board.revision();
    const bool has_worked = take_turn();
    if (has_worked) idler_.on_work(site_.now);
    if (revision != answered) [[unlikely]] {
      kit_.board.answer(kit_.index, revision);
      reporting_failure([&] { take_readings(); });
      if (executors_read_ == 0) answered = revision;
    } else if (!has_worked) {
      reporting_failure([&] { rest(revision); });
    }
  }
  close();
}

// A few in each turn, so that no tuple waits for them all. Slow turns would make that take too
// long.
void Core::take_readings() {
  constexpr size_t kTurns = 16;
  constexpr Duration kSlowTurn = std::chrono::milliseconds(1);
  const uint64_t calls = kit_.board.readings_called_for();
  if (phase_ != Phase::running) executors_read_ = 0;
  if (phase_ != Phase::running || (executors_read_ == 0 && calls == reading_calls_)) return;
  reading_calls_ = calls;
  const Instant now = kit_.node.read_clock();
  const bool is_slow = now - std::exchange(read_at_, now) > kSlowTurn && executors_read_ > 0;
  read_executors(is_slow ? executors_.size() : 1 + executors_.size() / kTurns);
}

void Core::read_executors(size_t most) {
  const SampleOrder order = kit_.board.sample_order();
  Readings readings;
  while (executors_read_ < executors_.size() && readings.executors.size() < most) {
    Executor& executor = *executors_[executors_read_++];
    executor.guarded([&] { readings.executors.push_back(executor.take_reading(order)); });
  }
  if (executors_read_ == executors_.size()) {
    executors_read_ = 0;
    if (kit_.endpoint != nullptr) read_links(readings);
  }
  kit_.board.hand_in(std::move(readings));
}

void Core::read_links(Readings& readings) const {
  const auto peers = static_cast<uint16_t>(kit_.node.graph.nodes.size());
  for (uint16_t peer = 0; peer < peers; ++peer) {
    const net::PeerTraffic traffic = kit_.endpoint->traffic_to(peer);
    if (traffic.frames == 0) continue;
    readings.links.push_back({kit_.index, peer, static_cast<uint64_t>(traffic.round_trip.count()),
                              traffic.frames, traffic.resends, traffic.losses});
  }
}

void Core::close() {
  kit_.io.shut_down();
  site_.now = kit_.node.read_clock();
  executors_read_ = 0;
  if (kit_.node.is_observed && finished_executors_ == executors_.size())
    reporting_failure([&] { read_executors(executors_.size()); });
  for (const auto& executor : executors_) executor->emitter().unchain();
  for (const auto& executor : executors_) {
    reporting_failure([&] {
      // First, since a gauge may read what `cleanup` frees.
      executor->guarded([&] { executor->collect_metrics(); });
      executor->guarded([&] { executor->close(); });
    });
    executor->sum_up_errors();
  }
}

bool Core::take_turn() {
  site_.is_load_light = !site_.has_worked;
  site_.has_worked = site_.must_poll = false;
  site_.wake_time = kNever;
  reporting_failure([&] { turn(); });
  return site_.has_worked;
}

void Core::turn() {
  const Phase previous = std::exchange(phase_, kit_.board.phase());
  if (phase_ == Phase::halted && previous != Phase::halted) kit_.io.shut_down();
  if (phase_ == Phase::preparing && !is_prepared_) prepare();
  site_.now = kit_.node.read_clock();
  if (phase_ != previous) site_.running_since = site_.now;

  if (phase_ < Phase::halted && kit_.io.poll() > 0) {
    site_.has_worked = true;
    idler_.on_io(site_.now);
    site_.lap();  // A read from the page cache is done within the call.
  }
  if (courier_.receive(site_.now)) site_.has_worked = true;
  if (kit_.feed_ports != nullptr && kit_.feed_ports->poll(site_.now) > 0) site_.has_worked = true;
  if (phase_ == Phase::running) {
    if (absences_ && absences_->obey_orders()) site_.has_worked = true;
    if (kit_.node.store) {
      site_.hear_of_checkpoint(kit_.board.checkpoint_ordered(), kit_.board.checkpoint_committed());
    }
    run_executors();
  }
  if (kit_.feed_ports != nullptr) kit_.feed_ports->flush(site_.now);
  if (post_office_ && post_office_->send()) site_.has_worked = true;
  if (courier_.flush(site_.now)) site_.has_worked = true;
}

void Core::prepare() {
  is_prepared_ = true;
  const Wiring& wiring = kit_.node.wiring;
  site_.now = kit_.node.read_clock();
  courier_.set_directory(kit_.node.directory);
  executor_by_id_.resize(wiring.executors.size());
  inlets_.resize(wiring.lanes.size());
  outlets_.resize(wiring.lanes.size());
  for (ExecutorId id = 0; id < wiring.executors.size(); ++id) {
    if (kit_.node.directory[id] != address_of(kit_)) continue;
    if (wiring.executors[id].is_source()) {
      executors_.push_back(std::make_unique<SpoutExecutor>(id, site_, kit_.stats.at(id)));
    } else {
      add_bolt_executor(id);
    }
    Executor& executor = *executors_.back();
    executor_by_id_[id] = &executor;
    for (OutLane& lane : executor.emitter().lanes()) outlets_[lane.id()] = &lane;
    executor.guarded([&] {
      executor.prepare();
      executor.check_tables();
    });
  }
  chain_executors();
  if (absences_) absences_->begin();
  if (kit_.node.is_tracked()) next_sweep_ = site_.now;
  const topo::Settings& settings = kit_.node.graph.settings;
  if (!settings.metrics_consumers.empty()) next_metrics_ = site_.now + settings.metrics_interval;
  kit_.board.report([](Board::News& news) { ++news.prepared_cores; });
}

void Core::chain_executors() {
  for (size_t lane = 0; lane < inlets_.size(); ++lane) {
    BoltExecutor::Input* const input = inlets_[lane].input;
    if (input == nullptr || outlets_[lane] == nullptr) continue;
    if (input->can_be_chained()) outlets_[lane]->chain_to(input);
  }
}

void Core::add_bolt_executor(ExecutorId id) {
  auto made = std::make_unique<BoltExecutor>(id, site_, kit_.stats.at(id));
  BoltExecutor& executor = *made;
  executors_.push_back(std::move(made));
  const size_t graph_node = graph_.add_node([this, &executor](const Delivery& delivery) {
    executor.guarded([&] { executor.on_frame(*inlets_[delivery.lane].input, delivery.frame); });
  });
  auto input = executor.lanes().begin();
  for (const LaneId lane : kit_.node.wiring.executors[id].inputs) {
    inlets_[lane] = {&*input++, graph_node};
  }
}

// Upstream first, so that a tuple can pass through all of this core's executors in one turn.
void Core::run_executors() {
  for (const auto& executor : executors_) {
    executor->guarded([&] { executor->take_turn(); });
    executor->end_turn();
    if (executor->emitter().flush()) site_.has_worked = true;
    executor->time_back_pressure();
    if (courier_.deliver_own_frames()) site_.has_worked = true;
  }
  if (site_.now >= next_sweep_) sweep();
  if (site_.now >= next_metrics_) {
    next_metrics_ = site_.now + kit_.node.graph.settings.metrics_interval;
    collect_metrics();
  }
  site_.wake_at(std::min(next_sweep_, next_metrics_));
  site_.acker.flush();
  while (finished_executors_ < executors_.size() &&
         executors_[finished_executors_]->is_finished()) {
    if (++finished_executors_ == executors_.size()) report_finished();
  }
}

void Core::sweep() {
  next_sweep_ = site_.now + kit_.node.graph.settings.message_timeout / kSweepsPerTimeout;
  for (const auto& executor : executors_) executor->guarded([&] { executor->sweep(); });
}

void Core::collect_metrics() {
  for (const auto& executor : executors_) executor->guarded([&] { executor->collect_metrics(); });
}

void Core::report_finished() {
  const bool was_cut_short = std::ranges::any_of(executors_, &Executor::was_cut_short);
  kit_.board.report([&](Board::News& news) {
    ++news.finished_cores;
    news.was_cut_short = news.was_cut_short || was_cut_short;
  });
}

void Core::spin() {
  if (idler_.should_yield(site_.now)) return std::this_thread::yield();
  // A pause spares the CPU's other thread, but makes an idle turn a third longer.
  if (!idler_.never_sleeps()) _mm_pause();
}

void Core::rest(uint64_t revision) {
  // The shorter an idle turn is, the sooner the next one finds an arrival.
  if (idler_.is_spinning(site_.now) || phase_ == Phase::exiting) return spin();
  if (kit_.endpoint != nullptr) {
    site_.wake_at(kit_.endpoint->next_deadline());
    site_.must_poll = site_.must_poll || kit_.endpoint->must_be_polled();
  }
  if (kit_.feed_ports != nullptr) {
    site_.wake_at(kit_.feed_ports->next_deadline());
    site_.must_poll = site_.must_poll || kit_.feed_ports->must_be_polled();
  }
  const Duration time = idler_.sleep_time(site_.now, site_.wake_time, site_.must_poll);
  if (time == Duration::zero()) return spin();
  if (phase_ == Phase::halted) return std::this_thread::sleep_for(std::min(time, kHaltedPoll));
  net::Doorbell& doorbell = kit_.mesh.doorbell(kit_.index);
  doorbell.arm();
  if (!has_arrivals() && kit_.board.revision() == revision) sleep(time);
  doorbell.disarm();
}

bool Core::has_arrivals() const {
  return courier_.has_arrivals() ||
         (kit_.feed_ports != nullptr && kit_.feed_ports->has_handed_over_packets());
}

void Core::sleep(Duration at_most) {
  const int link = kit_.endpoint != nullptr ? kit_.endpoint->wake_descriptor() : -1;
  if (link >= 0 && !link_wait_.in_flight()) kit_.io.wait_readable(link, link_wait_);
  kit_.io.sleep(at_most);
}

void Core::on_frame(LaneId lane, Frame* frame) {
  if (phase_ >= Phase::halted) return refused_.push(frame);
  graph_.put(inlets_[lane].graph_node, {lane, frame});
}

void Core::on_packet(net::CoreAddress from, FramePtr frame) {
  const Envelope envelope = envelope_of(*frame);
  if (envelope.kind == FrameKind::letter && post_office_) {
    return post_office_->on_piece(from.node, *frame);
  }
  if (phase_ >= Phase::halted) return;
  InLane& lane = present(entry_for(inlets_, envelope.lane).input).lane;
  if (FramePtr whole = lane.admit(from.node, std::move(frame))) {
    on_frame(envelope.lane, whole.release());
  }
}

void Core::on_returned(LaneId lane, FramePtr frame) {
  outlets_[lane]->on_returned(std::move(frame));
}

void Core::on_control(const Control& control) {
  if (phase_ >= Phase::halted) return;
  if (control.kind == ControlKind::credit) {
    return present(entry_for(outlets_, control.target)).on_credit(control.subject);
  }
  Executor& executor = present(entry_for(executor_by_id_, control.target));
  executor.guarded([&] { executor.on_control(control); });
}

void Core::on_peer(uint16_t node, net::PeerEvent event, std::string_view detail) {
  if (post_office_ && event == net::PeerEvent::restarted) post_office_->on_restart(node);
  if (absences_ && phase_ < Phase::halted) absences_->on_event(node, event, detail);
}

}  // namespace millrace::runtime
