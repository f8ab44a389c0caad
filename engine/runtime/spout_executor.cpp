#include "engine/runtime/spout_executor.h"

#include <unordered_set>

#include "engine/runtime/debug.h"
#include "engine/runtime/task.h"

namespace millrace::runtime {
namespace {

// Enough to fill a few frames, and few enough that they are still in cache when a bolt reads them.
constexpr int32_t kTuplesPerTurn = 256;
constexpr Duration kPositionInterval = std::chrono::milliseconds(100);
constexpr size_t kSpareFailedIds = 65'536;
constexpr size_t kMaxPositionBytes = 64 * kKiB;

bool sends_exact_positions(const ExecutorSpec& spec, const Wiring& wiring) {
  return spec.position_lane && wiring.lanes[*spec.position_lane].carries_exact_positions;
}

}  // namespace

class SpoutExecutor::SpoutTask final : public Task, public SpoutCollector {
 public:
  enum class State : uint8_t { live, exhausted, retired };

  SpoutTask(SpoutExecutor& executor, TaskId id)
      : Task(executor, id), spout(executor.make_spout()), executor_(executor) {
    serializers_ = serializers();
  }

  TaskIds emit(Values values, const EmitOptions& message) override {
    is_sure_of_room_ = false;  // Should it throw.
    executor_.emit(*this, values, message);
    if (is_debugging()) [[unlikely]]
      log_emitted(values, message.route);
    is_sure_of_room_ = finds_room();
    return executor_.emitter().receivers();
  }
  void emit_each(Values values, StreamId stream) override {
    if (is_debugging()) [[unlikely]]
      return SpoutCollector::emit_each(values, stream);
    is_sure_of_room_ = false;
    executor_.share_ -= static_cast<int32_t>(std::min<size_t>(values.size(), kTuplesPerTurn));
    // A copy, since a chained bolt may change the core's own.
    const Lineage lineage = executor_.site().untracked_lineage(executor_.site().now);
    uint64_t edges = 0;
    executor_.emitter().emit_each(lineage, task_id(), values, stream, edges);
  }
  /// Another task may have used the room up since this one last emitted.
  bool begin_call() { return is_sure_of_room_ = finds_room(); }
  void report_error(std::string_view message) override { executor_.report_error(message); }
  void trace(std::string_view verb, MessageId message) const {
    if (is_debugging()) [[unlikely]]
      log_result(*this, verb, message);
  }
  bool finds_room() const override {
    return executor_.share_ > 0 && pending < executor_.max_pending_ &&
           !executor_.emitter().congested();
  }

  Progress prepare_commit(CheckpointId id, TaskState& noted) override {
    spout->prepare_commit(id, noted.note);
    noted.is_settled = !is_tracked() || (executor_.has_ended() && failed.empty());
    noted.defers_to_channel = spec().position_lane.has_value();
    return Progress::done;
  }
  bool is_prepared() override { return true; }
  Progress commit(CheckpointId id) override {
    spout->commit(id);
    return Progress::done;
  }

  void set_state(State next) {
    if (state == State::live) --executor_.live_tasks_;
    if (next == State::live) ++executor_.live_tasks_;
    if (next == State::exhausted && !executor_.is_stopping_)
      executor_.emitter().watermarks().retire(task_id());
    state = next;
  }

  std::unique_ptr<Spout> spout;
  std::unordered_set<MessageId> failed;  // And not emitted since.
  uint32_t pending = 0;
  State state = State::retired;

 private:
  SpoutExecutor& executor_;
};

SpoutExecutor::SpoutExecutor(ExecutorId id, CoreSite& site, ExecutorStats& stats)
    : Executor(id, site, stats),
      tracker_(id, size_t{component().settings.max_pending} * spec().tasks.count, site.node.seed),
      max_pending_(component().settings.max_pending),
      is_tracked_(spec().is_tracked()),
      has_finite_input_(spec().kind == ExecutorKind::spout &&
                        site.node.start.has_finite_input[spec().component]),
      sends_exact_positions_(sends_exact_positions(spec(), site.node.wiring)) {}

SpoutExecutor::~SpoutExecutor() = default;

std::unique_ptr<Spout> SpoutExecutor::make_spout() {
  const NodeSite& node = site().node;
  if (spec().kind == ExecutorKind::spout) return node.factories.at(spec().component).make_spout();
  auto reader = node.channels.at(spec().component)->make_reader(spec().reader);
  reader_ = reader.get();
  return reader;
}

void SpoutExecutor::prepare() {
  for (TaskId id = spec().tasks.first; id < spec().tasks.end(); ++id) {
    SpoutTask& task = *tasks_.emplace_back(std::make_unique<SpoutTask>(*this, id));
    if (probe() != nullptr) task.spout = probe()->wrap(std::move(task.spout));
    task.spout->open(task);
    task.set_state(SpoutTask::State::live);
  }
}

void SpoutExecutor::close() {
  set_active(false);
  for (const auto& task : tasks_) task->spout->close();
}

void SpoutExecutor::take_turn() {
  if (participant() != nullptr) mind_checkpoints();
  if (owes_barriers_ && !has_ended() && last_barrier_ < site().checkpoint_ordered) {
    emitter().send_barrier_after_letters(++last_barrier_);
  }
  if (has_ended() || awaits_first_checkpoint()) return;
  if (!is_stopping_ && site().board.is_stopping()) begin_stop();
  // A channel's reader runs on as bolts do, and at a stop every spout may have a last word.
  set_active(is_stopping_ ? is_active_ || live_tasks_ > 0
                          : site().board.is_active() ||
                                (spec().kind != ExecutorKind::spout && !site().board.is_held()));
  run_ticks();  // Even under back-pressure, a source must mind its files, its child or its server.
  if (live_tasks_ > 0 && is_active_ && lost_nodes_ == 0) pull();
  if (has_settled_more_ && !emitter().congested()) {
    if (site().now >= next_position_time_) send_settled_positions();
    site().wake_at(next_position_time_);
  }
  if (live_tasks_ == 0) wind_down();
}

void SpoutExecutor::mind_checkpoints() {
  participant()->proceed();
  if (!participant()->is_behind()) return;
  if (reader_ == nullptr || has_ended() || reader_->is_ready_for(site().checkpoint_ordered)) {
    pass_barrier();
  }
}

void SpoutExecutor::set_active(bool is_active) {
  if (std::exchange(is_active_, is_active) == is_active) return;
  for (const auto& task : tasks_) {
    tolerantly([&] { is_active ? task->spout->activate() : task->spout->deactivate(); });
  }
}

bool SpoutExecutor::has_reason_for_silence() const {
  return has_finite_input_ || lost_nodes_ > 0 || site().now < backoff_.end() ||
         emitter().congested() || tracker_.open_roots() >= max_pending_;
}

// Replays wait, since a tree that began while the node was away might be cut off unseen.
void SpoutExecutor::hold_trees(bool is_lost) {
  if (!is_tracked_) return;
  lost_nodes_ = is_lost ? lost_nodes_ + 1 : lost_nodes_ - 1;
  if (!is_lost) return;
  tracker_.fail_all([&](const Tracker::Root& root) {
    stats().failed.add();
    on_failed(root, "failed, as a node was lost");
  });
}

void SpoutExecutor::begin_stop() {
  is_stopping_ = true;
  for (const auto& task : tasks_) {
    if (!task->spout->begin_stop()) task->set_state(SpoutTask::State::retired);
  }
}

// Asks the tasks in turn, until none has more or the executor has had its share of the core.
void SpoutExecutor::pull() {
  if (site().now < backoff_.end()) return site().wake_at(backoff_.end());
  share_ = kTuplesPerTurn;
  pacer_.begin_turn();
  uint32_t calls = 0;
  for (size_t dry = 0; dry < tasks_.size() && !emitter().congested();) {
    SpoutTask& task = *tasks_[next_task_];
    if (++next_task_ == tasks_.size()) next_task_ = 0;
    const bool has_more = pull_once(task);
    dry = has_more ? 0 : dry + 1;
    if (has_more && ++calls >= pacer_.stride()) {
      calls = 0;
      pacer_.account(lap());
    }
    if (share_ <= 0 || !pacer_.has_time()) break;
  }
  if (share_ == kTuplesPerTurn) return;
  send_early();
  lap();
}

Duration SpoutExecutor::lap() {
  const Duration took = site().lap();
  stats().execute_time += took;
  return took;
}

bool SpoutExecutor::pull_once(SpoutTask& task) {
  if (task.state != SpoutTask::State::live || !task.begin_call()) return false;
  const int32_t share_before = share_;
  Next next = Next::idle;
  tolerantly([&] { next = task.spout->next(task); });
  if (share_ != share_before) {
    site().has_worked = true;
    if (sends_exact_positions_) {
      send_position(task, PositionOf::emitted);
    } else if (!is_tracked_) {
      has_settled_more_ = spec().position_lane.has_value();
    }
  }
  if (next == Next::more) site().has_worked = true;
  if (next == Next::idle) site().must_poll = true;
  if (next == Next::exhausted) task.set_state(SpoutTask::State::exhausted);
  return next == Next::more;
}

[[gnu::always_inline]] inline void SpoutExecutor::emit(SpoutTask& task, Values values,
                                                       const EmitOptions& message) {
  --share_;
  const Instant due = message.due ? std::max(*message.due, Instant()) : site().now;
  if (!is_tracked_ || !message.id) {
    emitter().emit(site().untracked_lineage(due), task.task_id(), values, message.route);
    return;
  }
  const bool is_replay = !task.failed.empty() && task.failed.erase(*message.id) > 0;
  const RootId root =
      tracker_.open({*message.id, due, task.task_id() - spec().tasks.first}, is_replay);
  const Lineage lineage{due, reinterpret_cast<const std::byte*>(&root), 1, ++site().last_serial};
  uint64_t edges = 0;
  try {
    edges = is_replay ? replay(task, lineage, values, message)
                      : emitter().emit(lineage, task.task_id(), values, message.route);
  } catch (...) {
    tracker_.fail(root);
    throw;
  }
  ++task.pending;
  tracker_.start(root, edges);
  // With no subscriber the tree is complete, but its ack must not re-enter the spout.
  if (edges == 0)
    site().courier.post(site().courier.peer_of(id()), {ControlKind::ack, id(), root, 0});
}

// A letter takes its tuple's place in the tree, so the source is acked only once it is durable.
[[gnu::cold]] uint64_t SpoutExecutor::replay(SpoutTask& task, const Lineage& lineage, Values values,
                                             const EmitOptions& message) {
  const Tries::Record* const spent = tries_.spent(task.task_id() - spec().tasks.first, *message.id);
  if (spent == nullptr) return emitter().emit(lineage, task.task_id(), values, message.route);
  const StreamSpec& stream = component().outputs.at(static_cast<size_t>(message.route.stream));
  return emit_dead_letter(
      {component().name, stream.name, stream.fields, values, spent->error, spent->tries},
      component(), task.task_id(), lineage, emitter());
}

void SpoutExecutor::on_control(const Control& control) {
  switch (control.kind) {
    case ControlKind::ack:
      if (const auto root = tracker_.apply(control.subject, control.value)) {
        if ((control.subject & kReplayedRoot) != 0) [[unlikely]]
          on_replay_acked(*root);
        on_acked(*root);
      }
      return;
    case ControlKind::fail:
    case ControlKind::postpone:
    case ControlKind::reject:
      return on_failure(control);
    case ControlKind::cause:
      return tries_.on_cause(control);
    case ControlKind::renew:
      return tracker_.renew(control.subject);
    default:
      throw ProtocolError("a control that no spout takes");
  }
}

void SpoutExecutor::on_failure(const Control& control) {
  const std::optional<Tracker::Root> root = tracker_.fail(control.subject);
  if (!root) return;
  stats().failed.add();
  if (control.kind == ControlKind::postpone) backoff_.on_outage(site().now, stats().acked.get());
  if (control.kind == ControlKind::reject && topo::sends_dead_letters(component())) {
    tries_.on_reject(control, *root);
  }
  on_failed(*root, "failed");
}

// The spout may now use the id for another tuple.
void SpoutExecutor::on_replay_acked(const Tracker::Root& root) {
  if (const Tries::Record* const spent = tries_.spent(root.task, root.message)) {
    dead_letters_.add(spent->error, site().now);
  }
  tries_.forget(root.task, root.message);
}

[[gnu::always_inline]] inline void SpoutExecutor::on_acked(const Tracker::Root& root) {
  SpoutTask& task = *tasks_[root.task];
  --task.pending;
  stats().acked.add();
  stats().latency.record(site().now - root.due);
  if (spec().position_lane) has_settled_more_ = !sends_exact_positions_;
  stats().complete_time += site().now - root.due;
  if (probe() != nullptr) [[unlikely]]
    probe()->on_acked(root.due, site().now);
  task.trace("is acked", root.message);
  tolerantly([&] { task.spout->ack(root.message); });
}

void SpoutExecutor::on_failed(const Tracker::Root& root, std::string_view how) {
  SpoutTask& task = *tasks_[root.task];
  --task.pending;
  if (task.state == SpoutTask::State::exhausted) task.set_state(SpoutTask::State::live);
  site().has_worked = true;
  // A spout that has left this many unreplayed is one that does not replay.
  if (task.failed.size() >= size_t{max_pending_} + kSpareFailedIds) {
    task.failed.clear();
    tries_.forget_all(root.task);
  }
  task.failed.insert(root.message);
  if (probe() != nullptr) probe()->on_failed(root.due);
  task.trace(how, root.message);
  tolerantly([&] { task.spout->fail(root.message); });
}

void SpoutExecutor::sweep() {
  Executor::sweep();
  tracker_.sweep([&](const Tracker::Root& root) {
    stats().timed_out.add();
    on_failed(root, "timed out");
  });
}

void SpoutExecutor::send_position(SpoutTask& task, PositionOf which) {
  position_.clear();
  task.spout->save_position(which, position_);
  if (position_.size() > kMaxPositionBytes) throw std::length_error("its position is over 64 KiB");
  emitter().send_position(task.task_id(), as_bytes(position_));
}

void SpoutExecutor::send_settled_positions() {
  for (const auto& task : tasks_) send_position(*task, PositionOf::settled);
  has_settled_more_ = false;
  next_position_time_ = site().now + kPositionInterval;
}

void SpoutExecutor::wind_down() {
  if (!std::exchange(has_drained_, true)) emitter().broadcast(Marker::drain);
  if (tracker_.open_roots() > 0) return;
  bool have_finished = true;
  for (const auto& task : tasks_)
    have_finished = site().is_done(task->spout->finish()) && have_finished;
  if (!have_finished) return;
  if (spec().position_lane) send_settled_positions();
  end_with(is_stopping_ ? Marker::stop : Marker::end);
}

}  // namespace millrace::runtime
