#include "engine/runtime/state/participant.h"

#include "engine/runtime/state/adoption.h"
#include "engine/runtime/task.h"

namespace millrace::runtime {
namespace {

constexpr size_t kMaxNoteBytes = 64 * kKiB;
constexpr size_t kTasksSavingAtOnce = 16;  // Each has files open.
constexpr Duration kSavingPerTurn = std::chrono::microseconds(100);

}  // namespace

Participant::Participant(ExecutorId id, CoreSite& site, const std::vector<Task*>& tasks)
    : id_(id), site_(site), tasks_(tasks) {}

bool Participant::take_snapshot() {
  proceed();
  if (stage_ != Stage::idle) return false;
  states_.resize(tasks_.size());
  for (; next_task_ < tasks_.size(); ++next_task_) {
    Task& task = *tasks_[next_task_];
    TaskState& state = states_[next_task_] = {};
    if (!site_.is_done(task.prepare_commit(site_.checkpoint_ordered, state))) return false;
    if (state.note.size() > kMaxNoteBytes) throw LimitError("its note is over 64 KiB");
    for (auto& [name, table] : task.tables()) table.freeze();
  }
  next_task_ = 0;
  last_ = site_.checkpoint_ordered;
  stage_ = Stage::saving;
  site_.has_worked = true;
  return true;
}

void Participant::save_or_commit() {
  if (stage_ == Stage::saving) {
    if (!save_some()) return;
    report();
    stage_ = Stage::committing;
  } else {
    if (site_.checkpoint_committed < last_ || !commit()) return;
    site_.board.report([](Board::News& news) { ++news.commits; });
    stage_ = Stage::idle;
  }
  next_task_ = 0;
  site_.has_worked = true;
}

bool Participant::save_some() {
  const Instant deadline = site_.now + kSavingPerTurn;
  for (size_t at = next_task_; at < std::min(tasks_.size(), next_task_ + kTasksSavingAtOnce);
       ++at) {
    bool is_saved = tasks_[at]->is_prepared();
    for (auto& [name, table] : tasks_[at]->tables()) {
      is_saved = site_.is_done(table.save_some()) && is_saved;
    }
    if (is_saved && at == next_task_) ++next_task_;
    site_.lap();
    if (site_.now < deadline) continue;
    site_.has_worked = true;
    break;
  }
  return next_task_ == tasks_.size();
}

bool Participant::commit() {
  for (; next_task_ < tasks_.size(); ++next_task_) {
    if (!site_.is_done(tasks_[next_task_]->commit(last_))) return false;
  }
  return true;
}

void Participant::report() {
  const ExecutorSpec& spec = site_.node.wiring.executors[id_];
  ComponentStates part;
  ComponentState& component = part[site_.node.graph.components[spec.component].name];
  uint64_t bytes = 0;
  for (size_t at = 0; at < tasks_.size(); ++at) {
    for (const auto& [name, table] : tasks_[at]->tables()) {
      states_[at].tables[name] = table.state();
      bytes += table.bytes_written();
    }
    component.members[member_name(site_.node, spec, tasks_[at]->task_id())] =
        std::move(states_[at]);
  }
  site_.board.report([&](Board::News& news) {
    news.snapshots.push_back(std::move(part));
    news.state_bytes += bytes - std::exchange(bytes_reported_, bytes);
  });
}

std::string member_name(const NodeSite& node, const ExecutorSpec& executor, TaskId task) {
  if (executor.kind == ExecutorKind::channel_writer) return "writer";
  if (executor.kind == ExecutorKind::channel_reader) {
    return reader_member(reader_names(node.graph, executor.component).at(executor.reader));
  }
  return std::to_string(task - node.graph.components[executor.component].tasks.first);
}

const TaskState* stored_state(const NodeSite& node, const ExecutorSpec& executor, TaskId task) {
  const ComponentStates& stored = node.start.adopted;
  const auto component = stored.find(node.graph.components[executor.component].name);
  if (component == stored.end()) return nullptr;
  const auto member = component->second.members.find(member_name(node, executor, task));
  return member == component->second.members.end() ? nullptr : &member->second;
}

}  // namespace millrace::runtime
