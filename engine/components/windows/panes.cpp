#include "engine/components/windows/panes.h"

#include <utility>

namespace millrace::components::windows {

Id Panes::create(Id key, Span span) {
  const Id id = summaries_.create();
  panes_.grow_to(size_t{id} + 1);
  panes_[id] = {.span = span, .key = key};
  return id;
}

void Panes::push(PaneQueue& queue, Id pane) {
  if (queue.empty()) {
    panes_[pane].next = std::exchange(queue.oldest, pane);
    return;
  }
  panes_[pane].next = std::exchange(queue.newest, pane);
  if (queue.newest_total == kNone) queue.newest_total = summaries_.create();
  summaries_.merge(queue.newest_total, pane);
}

void Panes::retire(PaneQueue& queue, int64_t window) {
  while (!queue.empty() && panes_[queue.oldest].span.last <= window) {
    summaries_.destroy(std::exchange(queue.oldest, panes_[queue.oldest].next));
    if (queue.empty() && queue.newest != kNone) turn_over(queue);
  }
}

void Panes::turn_over(PaneQueue& queue) {
  summaries_.destroy(std::exchange(queue.newest_total, kNone));
  while (queue.newest != kNone) {
    const Id pane = std::exchange(queue.newest, panes_[queue.newest].next);
    if (!queue.empty()) summaries_.merge(pane, queue.oldest);
    panes_[pane].next = std::exchange(queue.oldest, pane);
  }
}

Id Panes::total_of(const PaneQueue& queue) {
  return queue.newest == kNone ? queue.oldest : copy_total_of(queue);
}

Id Panes::copy_total_of(const PaneQueue& queue) {
  summaries_.clear(total_);
  for (const Id part : {queue.oldest, queue.newest_total}) {
    if (part != kNone) summaries_.merge(total_, part);
  }
  return total_;
}

}  // namespace millrace::components::windows
