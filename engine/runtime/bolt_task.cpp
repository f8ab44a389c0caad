#include "engine/runtime/bolt_task.h"

#include <fmt/core.h>

#include <algorithm>

#include "topo/dead_letters.h"

namespace millrace::runtime {
namespace {

std::string as_cause(std::string_view error) {
  return error.empty() ? std::string() : fmt::format(": {}", as_one_line(error));
}

}  // namespace

TaskIds BoltTask::send(const Lineage* anchor, Values values, Route route) {
  const Lineage& lineage =
      anchor != nullptr ? *anchor : site_.untracked_lineage(executor().due_of_unanchored());
  const uint64_t edges = emitter_.emit(lineage, task_id(), values, route);
  if (edges != 0) site_.acker.apply(lineage, edges);
  if (is_debugging()) [[unlikely]]
    log_emitted(values, route);
  return emitter_.receivers();
}

void BoltTask::send_each(const Lineage& anchor, Values values, StreamId stream) {
  if (is_debugging()) [[unlikely]]
    return Collector::send_each(anchor, values, stream);
  uint64_t edges = 0;
  try {
    emitter_.emit_each(anchor, task_id(), values, stream, edges);
  } catch (...) {
    site_.acker.apply(anchor, edges);
    throw;
  }
  site_.acker.apply(anchor, edges);
}

// The tuple joins each tree once, however many of its anchors are in that tree.
TaskIds BoltTask::send_joined(std::span<const Lineage* const> anchors, Values values, Route route) {
  if (anchors.size() <= 1) return send(anchors.empty() ? nullptr : anchors.front(), values, route);
  joined_roots_.clear();
  Instant due = kNever;
  for (const Lineage* const anchor : anchors) {
    due = std::min(due, anchor->due);
    for (size_t at = 0; at < anchor->root_count; ++at) joined_roots_.push_back(anchor->root(at));
  }
  std::ranges::sort(joined_roots_);
  joined_roots_.erase(std::ranges::unique(joined_roots_).begin(), joined_roots_.end());
  if (joined_roots_.size() > kMaxRoots) {
    throw LimitError(fmt::format("a tuple is anchored to over {} trees", kMaxRoots));
  }
  const Lineage joined{due, reinterpret_cast<const std::byte*>(joined_roots_.data()),
                       static_cast<uint32_t>(joined_roots_.size()), ++site_.last_serial};
  return send(&joined, values, route);
}

void BoltTask::send_ack(const Tuple& input) {
  site_.acker.apply(input.lineage(), input.edge());
  stats_.acked.add();
  stats_.held_time += site_.now - input.lineage().executed_at;
  if (is_debugging()) [[unlikely]]
    log_input(*this, "acks", input);
}

void BoltTask::fail_for_current_exception(const Tuple& input) {
  executor().report_current_exception();
  try {
    throw;
  } catch (const Outage&) {
    postpone(input);
  } catch (const FailTuple&) {
    fail(input);
  } catch (const std::exception& error) {
    reject(input, error.what());
  } catch (...) {
    reject(input, stats_.last_error);
  }
}

bool BoltTask::settle_as_failed(const Tuple& input) {
  if (input.is_tick() || !input.try_settle()) return false;
  stats_.failed.add();
  if (!input.is_tracked()) ++stats_.failed_untracked;
  if (is_debugging()) log_input(*this, "fails", input);
  return true;
}

void BoltTask::reject(const Tuple& input, std::string_view error) {
  if (!settle_as_failed(input)) return;
  if (!spec().is_exactly_once()) {
    if (!site_.node.graph.dead_letter_channel) return site_.acker.fail(input.lineage());
    return site_.acker.reject(input.lineage(), executor().id(), shortened_cause(error));
  }
  const uint64_t tuple = hash_value(as_text(input.payload()), spec().component);
  const Rollbacks* const rollbacks = site_.node.rollbacks;
  const uint32_t tries = 1 + (rollbacks != nullptr ? rollbacks->tries_of(tuple) : 0);
  if (tries >= site_.node.graph.components[spec().component].settings.max_tries) {
    return give_up_on(input, error, tries);
  }
  roll_back({Setback::Cause::tuple, tuple},
            fmt::format("{} failed a tuple{}", in_quotes(component()), as_cause(error)));
}

void BoltTask::postpone(const Tuple& input) {
  if (!settle_as_failed(input)) return;
  if (!spec().is_exactly_once()) return site_.acker.postpone(input.lineage());
  roll_back({Setback::Cause::outage}, fmt::format("{} has an outage", in_quotes(component())));
}

// Not by an exception, which the bolt might catch. The main thread hears of the failure before any
// snapshot that this core still takes, so none of those is published.
void BoltTask::roll_back(Setback setback, const std::string& problem) {
  const std::optional<Setback> allowed = site_.node.if_allowed(setback);
  const std::vector<topo::Component>& components = site_.node.graph.components;
  const bool has_run_out = !allowed && site_.node.rollbacks != nullptr;
  const std::string cause = has_run_out ? fmt::format("{}, after {} rollbacks with no progress",
                                                      problem, Rollbacks::kMaxFailedTuplesInARow)
                                        : problem;
  Failure failure{.message = topo::describe(components[spec().component].where, cause,
                                            allowed ? "" : "correct the cause, and run again"),
                  .setback = allowed};
  // What a source that cannot replay has read must reach its channel first.
  if (allowed && std::ranges::any_of(components, &topo::Component::is_intake)) {
    return site_.board.fail_after_stop(std::move(failure));
  }
  site_.board.fail(std::move(failure));
}

void BoltTask::give_up_on(const Tuple& input, std::string_view error, uint32_t tries) {
  const topo::Component& self = site_.node.graph.components[spec().component];
  const bool has_ended = executor().has_reached_end_of_input() || executor().was_cut_short();
  if (!topo::sends_dead_letters(self) || has_ended) {
    return site_.board.fail(
        {topo::describe(self.where,
                        fmt::format("{} failed the same tuple {} times{}", in_quotes(self.name),
                                    tries, as_cause(error)),
                        site_.node.graph.dead_letter_channel
                            ? "correct the bolt, which can send no dead letter, being finished or "
                              "downstream of them"
                            : "correct the bolt, or name a `dead_letter` channel under `config`")});
  }
  std::vector<Value> values;
  decode_payload(input.payload(), values);
  const InputStream& from = input.stream();
  const std::string blamed = blame(self, error);
  emit_dead_letter({from.component, from.name, from.fields, values, blamed, tries}, self, task_id(),
                   site_.untracked_lineage(site_.now), emitter_);
  dead_letters_.add(blamed, site_.now);
}

Progress BoltTask::prepare_commit(CheckpointId id, TaskState& state) {
  const Progress progress = bolt_->prepare_commit(id, state.note, *this);
  state.has_finished = had_finished() || executor().has_reached_end_of_input();
  // By its note a channel is cut back, which is right only if every later put will be repeated.
  if (spec().kind == ExecutorKind::channel_writer && !spec().is_exactly_once()) state.note.clear();
  return progress;
}

void BoltTask::ack(Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries())
    site_.acker.apply(entry.root, entry.edges);
  stats_.acked.add(receipts.tuples());
  // An upper bound: each is taken to have waited as long as the first.
  stats_.held_time += (site_.now - receipts.since()) * static_cast<int64_t>(receipts.tuples());
  receipts.clear();
}

void BoltTask::postpone(Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries()) site_.acker.postpone(entry.root);
  stats_.failed.add(receipts.tuples());
  receipts.clear();
  if (!spec().is_exactly_once()) return;
  roll_back({Setback::Cause::outage}, fmt::format("{} has an outage", in_quotes(component())));
}

void BoltTask::reset_timeout(const Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries()) site_.acker.renew(entry.root);
}

}  // namespace millrace::runtime
