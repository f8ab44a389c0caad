#include "engine/runtime/grouping.h"

namespace millrace::runtime {

using topo::Grouping;

TaskPicker::TaskPicker(const topo::Edge& edge, uint32_t task_count, uint64_t seed,
                       std::vector<uint32_t> near_tasks)
    : grouping_(edge.grouping),
      task_count_(task_count),
      key_fields_(edge.key_fields),
      near_tasks_(std::move(near_tasks)),
      counter_(grouping_ == Grouping::none ? scramble(seed) : seed % task_count),
      sent_(grouping_ == Grouping::partial_key ? task_count : 0) {}

uint32_t TaskPicker::pick_other(Values values) {
  switch (grouping_) {
    case Grouping::global:
      return 0;
    case Grouping::none:
      return scale(scramble(++counter_));
    case Grouping::partial_key:
      return pick_less_loaded(key_hash(values));
    case Grouping::local_or_shuffle:
      if (!near_tasks_.empty()) return near_tasks_[++counter_ % near_tasks_.size()];
      [[fallthrough]];
    default:
      if (++counter_ == task_count_) counter_ = 0;
      return static_cast<uint32_t>(counter_);
  }
}

uint32_t TaskPicker::pick_less_loaded(uint64_t hash) {
  const uint32_t first = scale(hash);
  uint32_t second = scale(hash << 32U);
  if (second == first) second = (second + 1) % task_count_;
  const uint32_t picked = sent_[second] < sent_[first] ? second : first;
  ++sent_[picked];
  return picked;
}

}  // namespace millrace::runtime
