#include "engine/components/remote/feed_spout.h"

#include <fmt/format.h>

#include <utility>

namespace millrace::remote {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxHeldBytes = 4 * kMiB;
constexpr Duration kTick = 100ms;
constexpr Duration kPauseAfterFailure = 500ms;
constexpr Duration kLongestSettling = 5s;

/// Returns whether it succeeded.
bool attempt(std::vector<std::string>& problems, auto call) try {
  call();
  return true;
} catch (const FatalError&) {
  throw;
} catch (const std::runtime_error& error) {
  problems.emplace_back(error.what());
  return false;
}

}  // namespace

void FeedSpout::open(TaskContext& context) {
  context_ = &context;
  is_tracked_ = context.is_tracked();
  is_in_checkpoints_ = !context.state_directory().empty();
  commits_first_ = context.guarantee() == Guarantee::at_most_once;
  if (is_in_checkpoints_)
    settled_ = checkpointed_ = offsets_in(note_ ? *note_ : context.stored_position().value_or(""));
  feed_->attach(context, is_in_checkpoints_ ? std::optional(settled_) : std::nullopt);
  counts_ = &context.metrics().add<MultiCountMetric>("feed");
  received_ = &context.metrics().add<CountMetric>("received_events");
  accepted_ = &context.metrics().add<CountMetric>("accepted_events");
  offload_.emplace(context);
  // `next` is not called while the source is held back.
  context.every(kTick, [this] { step(); });
}

Next FeedSpout::next(SpoutCollector& out) {
  for (const std::string& problem : std::exchange(problems_, {})) out.report_error(problem);
  while (!failed_.empty() && out.has_room()) emit(failed_.extract(failed_.begin()).value(), out);
  for (; next_ < first_ + entries_.size() && out.has_room(); ++next_) emit(next_, out);
  settle();
  step();
  if (!failed_.empty() || next_ < first_ + entries_.size()) return Next::more;
  return has_ended_ ? Next::exhausted : Next::waiting;
}

void FeedSpout::emit(MessageId id, SpoutCollector& out) {
  Entry& entry = entries_[id - first_];
  if (!entry.payload.empty()) {
    decode_payload(entry.payload, values_);
    out.emit(values_, {.id = id});
  }
  entry.is_acked = entry.payload.empty() || !is_tracked_;
}

void FeedSpout::ack(MessageId id) {
  entries_[id - first_].is_acked = true;
  if (id != first_) return;
  settle();
  step();
}

void FeedSpout::settle() {
  const uint64_t before = first_;
  for (; !entries_.empty() && entries_.front().is_acked; entries_.pop_front(), ++first_) {
    const Entry& entry = entries_.front();
    *entry.position = entry.next;
    held_bytes_ -= sizeof(Entry) + entry.payload.size();
    accepted_->add(entry.payload.empty() ? 0 : 1);
    if (entry.ends_buffer) buffers_.pop_front();
  }
  if (first_ == before || is_in_checkpoints_ || commits_first_) return;
  if (!std::exchange(may_have_news_, true)) feed_->wake();
}

bool FeedSpout::begin_stop() {
  has_ended_ = true;
  return false;
}

void FeedSpout::prepare_commit(CheckpointId /*id*/, std::string& note) {
  noted_ = settled_;
  std::erase_if(noted_, [](const auto& lane) { return lane.second < 0; });
  note = to_note(noted_);
}

void FeedSpout::commit(CheckpointId /*id*/) {
  checkpointed_ = noted_;
  may_have_news_ = true;
  feed_->wake();
}

Offsets FeedSpout::committable() const {
  Offsets due;
  if (commits_first_) return due;
  for (const auto& [lane, next] : is_in_checkpoints_ ? checkpointed_ : settled_) {
    const auto known = committed_.find(lane);
    if (next >= 0 && (known == committed_.end() || known->second != next)) due[lane] = next;
  }
  return due;
}

bool FeedSpout::may_fetch() const {
  const Instant now = context_->now();
  return !has_ended_ && held_bytes_ < kMaxHeldBytes && now >= fetch_at_ &&
         (entries_.empty() || now >= settle_by_);
}

void FeedSpout::step() {
  if (offload_->is_busy()) return;
  if (context_->now() >= commit_at_ && std::exchange(may_have_news_, false))
    committing_ = committable();
  const bool fetches = may_fetch();
  if (!fetches && committing_.empty()) return;
  offload_->start([this, fetches] { work(fetches); },
                  [this] {
                    gather();
                    step();
                  });
}

void FeedSpout::work(bool fetches) {
  const Instant start = Clock::now();
  std::vector<std::string>& problems = parcel_.problems;
  has_commit_failed_ =
      !committing_.empty() && !attempt(problems, [this] { feed_->commit(committing_); });
  commit_took_ = Clock::now() - start;
  has_fetch_failed_ = fetches && !attempt(problems, [this] { feed_->fetch(parcel_); });
  fetch_took_ = Clock::now() - start - commit_took_;
  if (!commits_first_ || parcel_.records.empty()) return;
  Offsets ends;
  for (const Parcel::Record& record : parcel_.records)
    ends[parcel_.lanes[record.lane]] = record.next;
  if (attempt(problems, [&] { feed_->commit(ends); })) return;
  problems.push_back(fmt::format("{} records are skipped, as they might otherwise come twice",
                                 parcel_.records.size()));
  parcel_.records.clear();
}

void FeedSpout::gather() {
  const Instant now = context_->now();
  Parcel parcel = std::exchange(parcel_, {});
  if (has_fetch_failed_) fetch_at_ = now + kPauseAfterFailure;
  if (has_commit_failed_) {
    commit_at_ = now + kPauseAfterFailure;
    may_have_news_ = true;
    committing_.clear();
  }
  for (const auto& [lane, next] : std::exchange(committing_, {})) committed_[lane] = next;
  counts_->add("commit_us", commit_took_ / 1us);
  counts_->add("fetch_us", fetch_took_ / 1us);
  counts_->add("empty_fetches", parcel.records.empty() ? 1 : 0);
  std::erase_if(reported_, [&](const auto& problem) { return now - problem.second > 1min; });
  for (std::string& problem : parcel.problems) {
    if (reported_.emplace(problem, now).second) problems_.push_back(std::move(problem));
  }
  has_ended_ = has_ended_ || parcel.is_last;
  if (parcel.wants_settling) settle_by_ = now + kLongestSettling;
  if (!parcel.wants_settling && (entries_.empty() || now >= settle_by_)) settle_by_ = {};
  if (parcel.records.empty()) return;

  std::vector<int64_t*> positions;
  positions.reserve(parcel.lanes.size());
  for (const std::string& lane : parcel.lanes)
    positions.push_back(&settled_.try_emplace(lane, -1).first->second);
  Bytes rest = as_bytes(buffers_.emplace_back(std::move(parcel.payloads)));
  for (const Parcel::Record& record : parcel.records) {
    entries_.push_back({rest.first(record.bytes), positions[record.lane], record.next});
    rest = rest.subspan(record.bytes);
    held_bytes_ += sizeof(Entry) + record.bytes;
    if (record.bytes > 0) {
      received_->add();
    } else {
      // A feed passes over commits for a lane that it has not taken on yet.
      committed_.erase(parcel.lanes[record.lane]);
    }
  }
  entries_.back().ends_buffer = true;
}

// By now the core has no tuples to hold up.
void FeedSpout::close() {
  if (!offload_) return;
  feed_->wake();
  offload_.reset();
  std::vector<std::string> problems;
  const Offsets due = committable();
  if (due.empty() || attempt(problems, [&] { feed_->commit(due); })) return;
  logging::warn(
      fmt::format("{} could not commit its last position, so some records may come again: {}",
                  in_quotes(context_->component()), problems.front()));
}

}  // namespace millrace::remote
