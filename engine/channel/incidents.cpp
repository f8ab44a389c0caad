#include "engine/channel/incidents.h"

#include <fmt/core.h>

#include "alloc/log.h"

namespace millrace::channel {
namespace {

constexpr size_t kMaxWarnings = 100;
constexpr auto kSpaceWarningInterval = std::chrono::minutes(1);

}  // namespace

void Incidents::attach(Metrics& metrics) {
  damaged_commits_ = &metrics.add<CountMetric>("damaged_commits");
  lost_tuples_ = &metrics.add<CountMetric>("lost_tuples");
}

void Incidents::warn(const std::string& problem) {
  if (++warnings_ > kMaxWarnings) return;
  logging::warn(topo::describe(store_.any().where(), problem,
                               warnings_ < kMaxWarnings
                                   ? "check the disk; every intact tuple is still delivered"
                                   : "check the disk; any more is only counted"));
}

void Incidents::on_damage(size_t directory, const SegmentId& segment, const FoundCommit& commit) {
  DamagedCopy copy(store_.data(directory), segment, commit.place.offset, commit.bytes);
  if (copy.exists()) return;
  // Before the copy, so that a crash repeats the report rather than lose it.
  damaged_commits_->add();
  warn(fmt::format("'{}' is damaged in the commit at offset {}, which is set aside as '{}'",
                   store_.data(directory).path_of(SegmentName(segment).c_str()),
                   commit.place.offset, copy.path()));
  if (!copy.keep()) warn(fmt::format("there is no space for '{}'", copy.path()));
}

void Incidents::on_loss(RecordRange lost, uint64_t count) {
  lost_tuples_->add(static_cast<int64_t>(count));
  warn(fmt::format("channel {} has lost {} {}, from record {} on, to damage or a missing file",
                   topo::in_quotes(store_.channel()), count, count == 1 ? "tuple" : "tuples",
                   lost.first));
}

void Incidents::on_space(bool is_short, Instant now) {
  if (is_short == has_warned_of_space_ || (is_short && now < next_space_warning_)) return;
  has_warned_of_space_ = is_short;
  const std::string channel = topo::in_quotes(store_.channel());
  if (!is_short) return logging::info(fmt::format("channel {} has disk space again", channel));
  next_space_warning_ = now + kSpaceWarningInterval;
  logging::warn(topo::describe(
      store_.any().where(),
      fmt::format("channel {} takes no puts, as the disk of '{}' is full or under "
                  "'min_free_space', with {} bytes free",
                  channel, store_.data(0).path_of(), store_.data(0).free_bytes()),
      "they resume by themselves once subscribers drain it, or you free some space"));
}

}  // namespace millrace::channel
