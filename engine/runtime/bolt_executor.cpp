#include "engine/runtime/bolt_executor.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "alloc/log.h"

namespace millrace::runtime {

BoltExecutor::Input::Input(BoltExecutor& executor, LaneId id, const InputStream& stream,
                           const LaneShape& shape)
    : lane(id, executor.site().node.wiring.lanes[id], shape, executor.site().courier,
           executor.stats()),
      executor(executor),
      stream(stream) {
  const NodeSite& node = executor.site().node;
  const LaneSpec& spec = node.wiring.lanes[id];
  // A probe moves due times to this clock itself.
  shares_clock =
      executor.probe() != nullptr || node.shares_clock[node.wiring.executors[spec.from].node];
  carries_exact_positions = spec.carries_exact_positions;
  // Nothing waits for the end of a lane that closes a cycle.
  has_drained = has_ended = node.graph.edges[spec.edge].is_back_edge;
}

BoltExecutor::BoltExecutor(ExecutorId id, CoreSite& site, ExecutorStats& stats)
    : Executor(id, site, stats) {
  const topo::Graph& graph = site.node.graph;
  const std::vector<LaneSpec>& all_lanes = site.node.wiring.lanes;
  std::map<uint32_t, size_t> stream_of_edge;
  for (const LaneId lane : spec().inputs) stream_of_edge.emplace(all_lanes[lane].edge, 0);
  for (auto& [edge, stream] : stream_of_edge) {
    const topo::Component& from = graph.components[graph.edges[edge].from];
    const StreamSpec& output = from.outputs[graph.edges[edge].stream];
    stream = inputs().size();
    inputs().push_back({stream, from.name, output.name, output.fields,
                        site.node.serializers[spec().component].get()});
  }
  for (const LaneId lane : spec().inputs) {
    const InputStream& stream = inputs()[stream_of_edge.at(all_lanes[lane].edge)];
    const LaneShape shape{stream.fields.size(), spec().tasks.first, spec().tasks.count};
    if (!lanes_.emplace_back(*this, lane, stream, shape).has_ended) ++unended_lanes_;
  }
  undrained_lanes_ = unended_lanes_;
  unflushed_.reserve(spec().tasks.count);
  if (component().cycle) jam_detector_.emplace(id, site, emitter());
}

std::unique_ptr<Bolt> BoltExecutor::make_bolt() {
  const NodeSite& node = site().node;
  if (spec().kind == ExecutorKind::bolt) return node.factories.at(spec().component).make_bolt();
  std::unique_ptr<channel::ChannelWriter> writer =
      node.channels.at(spec().component)->make_writer();
  writer_ = writer.get();
  notes_.emplace(node, *writer);
  return writer;
}

void BoltExecutor::prepare() {
  for (TaskId id = spec().tasks.first; id < spec().tasks.end(); ++id) {
    BoltTask& task =
        *tasks_.emplace_back(std::make_unique<BoltTask>(*this, id, make_bolt(), site(), stats()));
    task.bolt().prepare(task, task);
    if (writer_ != nullptr) {
      task.metrics().add<GaugeMetric>("backlog_tuples",
                                      [this] { return static_cast<double>(writer_->backlog()); });
    }
    if (component().settings.tick > Duration::zero()) {
      task.every(component().settings.tick, [this, &task] { send_tick(task); });
    }
  }
  if (std::ranges::all_of(tasks_, &BoltTask::absorbs)) absorber_.emplace(spec().tasks);
  if (tasks_.size() == 1) sole_task_ = tasks_.front().get();
  called_.reserve(Pacer::kMaxStride);
}

void BoltExecutor::send_tick(BoltTask& task) {
  if (tick_payload_.empty()) {
    tick_stream_ = {inputs().size(), "__system", "__tick", {"rate_secs"}};
    append_payload({seconds_of(component().settings.tick)}, tick_payload_);
  }
  // A copy, since the core's own changes with any untracked emit.
  const Lineage lineage = site().untracked_lineage(site().now);
  task.execute(Tuple(tick_stream_, 0, as_bytes(tick_payload_), lineage, 0));
  stats().execute_time += site().lap();
}

ExecutorReading BoltExecutor::take_reading(const SampleOrder& order) {
  ExecutorReading reading = Executor::take_reading(order);
  if (writer_ != nullptr) reading.channel = {writer_->backlog(), writer_->puts(), writer_->fill()};
  return reading;
}

void BoltExecutor::close() {
  account_calls(site().now);
  if (writer_ != nullptr) stats().staging_copies.add(writer_->staging_copies());
  for (const auto& task : tasks_) task->bolt().cleanup();
}

// Only now is every node ready, so a run that fails to open its output leaves no trace on disk.
void BoltExecutor::begin() {
  stage_ = Stage::running;
  for (Input& input : lanes_) input.lane.open();
  has_notes_to_store_ = notes_.has_value();
}

void BoltExecutor::on_frame(Input& input, Frame* frame) {
  if (probe() != nullptr && input.lane.crosses_nodes()) [[unlikely]]
    probe()->on_frame_from_node(input.lane.id(), *frame);
  const bool was_empty = input.lane.empty();
  input.lane.push(frame);
  if (was_empty && !input.is_barred) make_ready(input);
  if (stage_ != Stage::prepared) run();
}

void BoltExecutor::make_ready(Input& input) {
  input.next_ready = nullptr;
  (first_ready_ == nullptr ? first_ready_ : last_ready_->next_ready) = &input;
  last_ready_ = &input;
}

void BoltExecutor::take_turn() {
  if (stage_ == Stage::prepared) begin();
  if (failure_of_call_) [[unlikely]]
    std::rethrow_exception(failure_of_call_);
  if (calls_in_lineage_ != 0) account_calls(site().now);
  if (has_notes_to_store_ && !awaits_first_checkpoint()) [[unlikely]] {
    has_notes_to_store_ = false;
    if (stage_ != Stage::finishing) {
      notes_->store_new_notes();
      needs_flush(*tasks_.front());
    }
  }
  if (site().board.is_stopping() && !std::exchange(is_stopping_, true) && !has_ended()) {
    for (const auto& task : tasks_) task->bolt().begin_stop();
  }
  run();
  if (writer_ != nullptr && is_paused()) take_leading_markers();
  pacer_.begin_turn();
  if (first_ready_ != nullptr && takes_input()) site().has_worked = true;
  if (stage_ != Stage::finishing && !is_flushing_ && !is_aligned_ && !emitter().congested())
    run_ticks();
  if (!unflushed_.empty()) flush_tasks();
  if (probe() != nullptr) [[unlikely]]
    probe()->end_turn();
  if (participant() != nullptr) mind_checkpoints();
  if (jam_detector_) jam_detector_->watch();
  if (undrained_lanes_ == 0 && !has_ended() && unflushed_.empty() && !is_aligned_) wind_down();
}

// One whose lanes all ended before the barrier takes its snapshot when it has finished.
void BoltExecutor::mind_checkpoints() {
  participant()->proceed();
  if (has_ended()) {
    if (participant()->is_behind()) pass_barrier();
    return;
  }
  if (!is_aligned_ || !unflushed_.empty() || !pass_barrier()) return;
  is_aligned_ = false;
  lanes_with_barrier_ = 0;
  for (Input& input : lanes_) {
    input.has_barrier = false;
    if (std::exchange(input.is_barred, false) && !input.lane.empty()) make_ready(input);
  }
}

void BoltExecutor::on_barrier(Input& input, Bytes detail) {
  const bool is_expected = participant() != nullptr && detail.size() == sizeof(CheckpointId) &&
                           load<CheckpointId>(detail.data()) == participant()->last() + 1 &&
                           !input.has_barrier && !input.has_ended;
  if (!is_expected) throw ProtocolError("a barrier out of turn");
  site().hear_of_checkpoint(participant()->last() + 1, 0);
  input.has_barrier = true;
  // At at-least-once a snapshot may hold later tuples too, so none need wait.
  input.is_barred = spec().is_exactly_once();
  is_aligned_ = ++lanes_with_barrier_ == unended_lanes_;
}

void BoltExecutor::on_lane_ended(Input& input) {
  if (std::exchange(input.has_ended, true)) return;
  --unended_lanes_;
  if (std::exchange(input.has_barrier, false)) --lanes_with_barrier_;
  is_aligned_ = lanes_with_barrier_ > 0 && lanes_with_barrier_ == unended_lanes_;
}

void BoltExecutor::run() {
  while (first_ready_ != nullptr && takes_input() && pacer_.has_time()) {
    Input& input = *first_ready_;
    probe() == nullptr ? take_stride(input) : take_probed_stride(input);
    const bool is_through = input.lane.reading().cursor.done();
    if (!is_through && !input.is_barred) continue;
    first_ready_ = input.next_ready;
    if (is_through) input.lane.finish_frame();
    requeue(input);
  }
}

void BoltExecutor::requeue(Input& input) {
  if (input.is_barred) return;
  if (!input.lane.empty()) {
    make_ready(input);
  } else if (input.is_severed) [[unlikely]] {
    forget_last_batch(input);
  }
}

// Markers need no room in a full channel, whose readers may be waiting for that very checkpoint.
void BoltExecutor::take_leading_markers() {
  for (Input* next = std::exchange(first_ready_, nullptr); next != nullptr;) {
    Input& input = *std::exchange(next, next->next_ready);
    while (!input.lane.empty() && !input.is_barred && !is_aligned_) {
      InLane::Reading& reading = input.lane.reading();
      if (!reading.cursor.done()) {
        InLane::Reading ahead = reading;
        const Record record = ahead.cursor.next(ahead.lineage);
        if (!record.header.is_marker()) break;
        reading = ahead;
        on_marker(input, record);
      }
      if (reading.cursor.done()) input.lane.finish_frame();
      site().has_worked = true;
    }
    requeue(input);
  }
}

void BoltExecutor::sever(uint16_t node) {
  Executor::sever(node);
  for (Input& input : lanes_) {
    if (input.lane.sending_node() != node) continue;
    input.lane.sever();
    input.is_severed = true;
    if (input.lane.empty()) forget_last_batch(input);
  }
}

// Its position will never come, and the channel must not put off its commits for it.
void BoltExecutor::forget_last_batch(Input& input) {
  if (!input.is_mid_batch) return;
  set_mid_batch(input, false);
  if (stage_ != Stage::finishing) needs_flush(*tasks_.front());
}

void BoltExecutor::join(uint16_t node, bool shares_clock) {
  Executor::join(node, shares_clock);
  for (Input& input : lanes_) {
    if (input.lane.sending_node() != node) continue;
    input.is_severed = false;
    input.shares_clock = shares_clock;
    input.lane.open();
  }
}

void BoltExecutor::discard_late(Input& input) {
  const NodeSite& node = site().node;
  const InLane::Reading& reading = input.lane.reading();
  const Lineage& lineage = reading.lineage;
  // Only a cycle, or the new process of a node upstream, sends after the end.
  const topo::Edge& edge = node.graph.edges[node.wiring.lanes[input.lane.id()].edge];
  if (!edge.is_back_edge) {
    // A source ends only once all its trees have settled, so the same input brings nothing new.
    const bool is_repeat =
        node.start.has_finite_input[edge.from] && ending_kind_ == Ending::end_of_input;
    if (is_repeat) return site().acker.apply(lineage, scramble(reading.edge_counter));
    throw FatalError(
        component().where,
        fmt::format("a node restarted, and sent tuples to {} after its input had ended",
                    in_quotes(component().name)),
        "start all nodes again");
  }
  site().acker.fail(lineage);
  if (++stats().dropped > 1) return;
  logging::warn(
      fmt::format("untracked tuples came round the cycle to {} after its input had ended, and "
                  "are dropped; anchor them, under `guarantee: at-least-once`",
                  in_quotes(component().name)));
}

void BoltExecutor::on_marker(Input& input, const Record& record) {
  if (stage_ == Stage::finishing) return;
  const auto marker = load<Marker>(record.payload.data());
  if (marker == Marker::position) {
    return on_position(input, record.header.source_task, record.payload.subspan(1));
  }
  if (marker == Marker::barrier) return on_barrier(input, record.payload.subspan(1));
  if (marker == Marker::watermark || marker == Marker::end) on_watermark(input, record);
  if (marker == Marker::watermark) return;
  if (!std::exchange(input.has_drained, true)) --undrained_lanes_;
  if (marker != Marker::drain) on_lane_ended(input);
  if (marker == Marker::stop) {
    ending_kind_ = Ending::stopped;
    // A channel's readers must know of it before they find that their writer has finished.
    site().board.request_stop();
  }
}

void BoltExecutor::on_watermark(Input& input, const Record& record) {
  Watermarks& watermarks = emitter().watermarks();
  if (load<Marker>(record.payload.data()) == Marker::end) {
    watermarks.on_lane_ended(input.lane.id());
  } else {
    watermarks.on_marker(input.lane.id(), record.payload.subspan(1));
    if (probe() != nullptr) probe()->on_watermark();
  }
  const std::optional<EventTime> time = watermarks.take_risen();
  if (!time) return;
  for (const auto& task : tasks_) {
    tolerantly([&] { task->bolt().on_watermark(*time, *task); });
    needs_flush(*task);
  }
}

void BoltExecutor::on_position(Input& input, TaskId source, Bytes position) {
  if (!notes_) return emitter().send_position(source, position);
  notes_->store_position(source, position);
  if (input.is_mid_batch) set_mid_batch(input, false);
  needs_flush(*tasks_.front());
}

void BoltExecutor::set_mid_batch(Input& input, bool is_mid_batch) {
  input.is_mid_batch = is_mid_batch;
  open_batches_ = is_mid_batch ? open_batches_ + 1 : open_batches_ - 1;
  if (notes_) notes_->set_open_batches(open_batches_);
}

void BoltExecutor::flush_tasks() {
  while (!unflushed_.empty() && !emitter().congested()) {
    BoltTask& task = *unflushed_.back();
    Progress progress = Progress::done;
    tolerantly([&] { progress = task.bolt().flush(task); });
    is_flushing_ = !site().is_done(progress);
    if (is_flushing_) return;
    task.set_unflushed(false);
    unflushed_.pop_back();
  }
  if (first_ready_ != nullptr && takes_input()) site().has_worked = true;
}

void BoltExecutor::wind_down() {
  if (stage_ == Stage::running) {
    stage_ = Stage::draining;
    for (const auto& task : tasks_) {
      tolerantly([&] { task->bolt().drain(*task); });
      needs_flush(*task);
    }
    site().has_worked = true;
    return;
  }
  if (stage_ == Stage::draining) {
    stage_ = Stage::drained;
    emitter().broadcast(Marker::drain);
  }
  if (unended_lanes_ > 0) return;
  stage_ = Stage::finishing;
  if (!finish_tasks()) return;
  end_with(ending_kind_ == Ending::stopped ? Marker::stop : Marker::end);
}

// Tasks emit one after another, but wait side by side.
bool BoltExecutor::finish_tasks() {
  bool have_finished = true;
  for (const auto& task : tasks_) {
    if (task->is_finished) continue;
    if (emitter().congested()) return false;
    const Progress progress =
        task->bolt().finish(task->had_finished() ? Ending::stopped : ending_kind_, *task);
    task->is_finished = site().is_done(progress);
    if (progress == Progress::more) return false;
    have_finished = have_finished && task->is_finished;
  }
  return have_finished;
}

void BoltExecutor::on_control(const Control& control) {
  if (control.kind != ControlKind::probe || !jam_detector_) {
    throw ProtocolError("a control that no bolt takes");
  }
  jam_detector_->on_probe(control);
}

void BoltExecutor::sweep() {
  Executor::sweep();
  for (const Input& input : lanes_) input.lane.renew_waiting(site().acker);
  if (has_ended()) return;
  for (const auto& task : tasks_) tolerantly([&] { task->bolt().renew(*task); });
}

}  // namespace millrace::runtime
