#include "engine/runtime/bolt_task.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::runtime {

TaskIds BoltTask::send(const Lineage* anchor, Values values, Route route) {
  const Lineage& lineage = anchor != nullptr ? *anchor : site_.untracked_lineage(site_.now);
  site_.acker.apply(lineage, emitter_.emit(lineage, task_id(), values, route));
  if (is_debugging()) [[unlikely]]
    log_emitted(values, route);
  return emitter_.receivers();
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

void BoltTask::fail(const Tuple& input) {
  if (input.is_tick() || !input.try_settle()) return;
  site_.acker.fail(input.lineage());
  stats_.failed.add();
  if (!input.is_tracked()) ++stats_.failed_untracked;
  if (is_debugging()) log_input(*this, "fails", input);
}

void BoltTask::ack(Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries())
    site_.acker.apply(entry.root, entry.edges);
  stats_.acked.add(receipts.tuples());
  // An upper bound: each is taken to have waited as long as the first.
  stats_.held_time += (site_.now - receipts.since()) * static_cast<int64_t>(receipts.tuples());
  receipts.clear();
}

void BoltTask::fail(Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries()) site_.acker.fail(entry.root);
  stats_.failed.add(receipts.tuples());
  receipts.clear();
}

void BoltTask::reset_timeout(const Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries()) site_.acker.renew(entry.root);
}

}  // namespace millrace::runtime
