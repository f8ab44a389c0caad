#include "engine/channel/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "engine/channel/record.h"

namespace millrace::channel {
namespace {

constexpr size_t kRecentChunks = 3;
/// With no put to carry them, positions get a commit of their own this often.
constexpr auto kProgressInterval = std::chrono::milliseconds(10);
/// For progress that no later turn would notice.
constexpr auto kIdleTick = std::chrono::milliseconds(100);

/// Two full commits fit a chunk, each with its state and the tuple that overshot.
size_t staging_limit(size_t chunk_bytes) { return chunk_bytes / 2 - chunk_bytes / 32; }

void require_small(Directory& directory, size_t state_bytes) {
  if (state_bytes <= kMaxStateBytes) return;
  directory.fail(fmt::format("the channel's field names, subscribers and source positions take {} "
                             "bytes, and the limit is {}",
                             state_bytes, kMaxStateBytes),
                 "spread its sources over several channels");
}

}  // namespace

Log::Log(Directory& directory, Recovered recovered, const LogLimits& limits, NumaNode node)
    : directory_(directory),
      limits_(limits),
      pool_(limits.chunk_bytes, kRecentChunks + 1 + kWindowChunks, node),
      segments_(directory, recovered.segments),
      appender_(directory, recovered.next_place(), limits.segment_bytes, limits.zero_step_bytes,
                [this] { on_durable(); }),
      state_(std::move(recovered.state)),
      state_bytes_(encoded_size(state_)),
      sequence_(recovered.sequence),
      end_record_(recovered.end_record),
      last_durable_(recovered.last_commit),
      recent_((kRecentChunks + 1) * limits.chunk_bytes) {
  require_small(directory_, state_bytes_);
  for (const ReaderState& reader : state_.readers) {
    const uint64_t record = reader.position.record;
    readers_.push_back({reader.position, record, reader.moved, record, record});
  }
}

void Log::attach(TaskContext& context) {
  // On every task, because any of them may finish, or be congested, while the others go on.
  context.every(kIdleTick, [this, &context] { store_progress(context.now()); });
  if (io_ == nullptr) {
    io_ = &context.io();
    appender_.start(*io_);
  }
  advance();
}

void Log::stage(Bytes payload) {
  const size_t bytes = record_size(payload);
  reserve(bytes);
  write_record(staging_.data() + staging_offset_ + kCommitHeaderBytes + staged_bytes_, payload);
  staged_bytes_ += bytes;
  ++staged_records_;
  ++copies_;
  in_turn_ = true;
}

/// Makes room for the commit to grow. A commit is never split, as its note may be yet to come.
void Log::reserve(size_t more_bytes) {
  const size_t needed = commit_size(staged_bytes_ + more_bytes, state_bytes_);
  if (staging_offset_ + needed <= staging_.size()) return;
  Chunk larger = pool_.acquire(needed);
  if (staged_records_ > 0) {
    std::memcpy(larger.data() + kCommitHeaderBytes,
                staging_.data() + staging_offset_ + kCommitHeaderBytes, staged_bytes_);
    copies_ += staged_records_;
  }
  staging_ = std::move(larger);
  staging_offset_ = 0;
}

void Log::store_note(std::string_view key, std::string_view note) {
  const auto found = state_.notes.find(key);
  if (found == state_.notes.end()) {
    state_.notes.emplace(key, note);
    state_bytes_ = encoded_size(state_);
  } else if (found->second != note) {
    state_bytes_ = state_bytes_ - found->second.size() + note.size();
    found->second = note;
  } else {
    return;
  }
  require_small(directory_, state_bytes_);
  notes_changed_ = true;
}

void Log::end_turn() {
  in_turn_ = false;
  advance();
}

void Log::lift_capacity() {
  limits_.capacity_bytes = std::numeric_limits<uint64_t>::max();
  advance();
}

bool Log::end_input() {
  directory_.throw_if_failed();
  ending_ = true;
  appender_.stop_preparing();
  end_turn();
  ended_ = ended_ || (!committing_ && appender_.is_idle() && segments_.is_idle());
  return ended_;
}

void Log::settle(size_t reader, const Position& position) {
  Position& settled = readers_[reader].settled;
  settled = {std::max(settled.place, position.place), position.record};
  if (full_ || wants_claim(readers_[reader])) advance();
}

void Log::store_progress(Instant now) {
  if (now >= next_progress_ && has_progress()) {
    progress_due_ = true;
    next_progress_ = now + kProgressInterval;
  }
  advance();
}

void Log::advance() {
  if (io_ == nullptr || directory_.has_failed()) return;
  if (!committing_ && wants_commit()) start_commit();
  full_ = is_full();
  if (listener_ != nullptr) listener_->set_full(full_);
}

bool Log::is_full() {
  const Position oldest = floor();
  uint64_t backlog = oldest.record == end_record_ ? 0 : segments_.bytes_from(oldest.place);
  if (committing_ && committing_->end_record != end_record_) backlog += committing_->commit_bytes;
  const uint64_t free_bytes = limits_.capacity_bytes - std::min(backlog, limits_.capacity_bytes);
  room_bytes_ = std::min(free_bytes, staging_limit(limits_.chunk_bytes));
  return staged_bytes_ >= room_bytes_;
}

bool Log::wants_commit() {
  if (staged_records_ > 0) return (!in_turn_ && (!note_expected_ || ending_)) || is_full();
  return notes_changed_ || progress_due_ ||
         std::ranges::any_of(readers_, [&](const auto& reader) { return wants_claim(reader); });
}

bool Log::wants_claim(const Progress& reader) const {
  return reader.claims && reader.durable_record < end_record_ &&
         reader.durable_record <= reader.settled.record + limits_.claim_records / 2;
}

bool Log::has_progress() const {
  return std::ranges::any_of(
      readers_, [](const auto& reader) { return reader.settled.record != reader.sealed_record; });
}

/// With no reader, everything is kept for one to come.
Position Log::floor() const {
  Position oldest = readers_.empty() ? state_.floor : readers_.front().settled;
  for (const Progress& reader : readers_) {
    oldest = {std::min(oldest.place, reader.settled.place),
              std::min(oldest.record, reader.settled.record)};
  }
  return oldest;
}

/// Brings the state up to date for a commit of the records from `start` to `end_record`.
void Log::update_state(const Position& start, uint64_t end_record) {
  for (size_t i = 0; i < readers_.size(); ++i) {
    Progress& reader = readers_[i];
    // One that has caught up needs none of the earlier commits, even those without records.
    if (reader.settled.record == start.record) reader.settled = start;
    reader.sealed_record = reader.settled.record;
    ReaderState& stored = state_.readers[i];
    stored.position = reader.settled;
    if (reader.claims) {
      stored.position.record = std::min(end_record, reader.settled.record + limits_.claim_records);
    }
    stored.moved = reader.initially_moved || stored.position.record != reader.initial_record;
  }
  state_.floor = floor();
  if (state_.floor.record == start.record) state_.floor = start;
  if (end_record != start.record) state_.finished = false;
}

void Log::start_commit() {
  reserve(0);
  const Place place = appender_.tail();
  CommitHeader header{.salt = appender_.id_of(place.segment).salt,
                      .offset = place.offset,
                      .sequence = sequence_ + 1,
                      .first_record = end_record_,
                      .record_count = std::exchange(staged_records_, 0),
                      .records_bytes = static_cast<uint32_t>(std::exchange(staged_bytes_, 0))};
  update_state({place, end_record_}, header.end_record());
  const Bytes commit = seal_commit(staging_.data() + staging_offset_, header, state_);
  committing_ = Batch::of(staging_, commit, header, place.segment);
  has_committed_ = true;
  commits_notes_ = std::exchange(notes_changed_, false);
  if (commits_notes_) {
    // One by one, which reuses their memory. No note is ever removed.
    for (const auto& [key, note] : state_.notes) committing_notes_[key] = note;
  }
  progress_due_ = false;

  // Leave a chunk that the next commit may well outgrow, rather than move that commit later.
  staging_offset_ += commit.size();
  const size_t likely_bytes =
      std::clamp(4 * commit.size(), limits_.chunk_bytes / 8, limits_.chunk_bytes / 2);
  if (staging_offset_ + likely_bytes > limits_.chunk_bytes) staging_ = {};

  if (listener_ != nullptr) listener_->on_commit_started();
  appender_.append(commit);
}

void Log::on_durable() {
  Batch batch = committing_.value_or(Batch{});
  ++sequence_;
  end_record_ = batch.end_record;
  last_durable_ = batch.place;
  if (commits_notes_) durable_notes_.swap(committing_notes_);
  for (size_t i = 0; i < readers_.size(); ++i) {
    readers_[i].durable_record = state_.readers[i].position.record;
  }
  segments_.extend({appender_.id_of(batch.place.segment), batch.end().place.offset});
  segments_.remove_before(state_.floor.place.segment, *io_);
  keep_recent(std::move(batch));
  if (listener_ != nullptr) listener_->on_commit_durable();
  committing_.reset();  // Only now, so that nothing that an ack sets off starts the next commit.
  advance();
}

void Log::keep_recent(Batch batch) {
  const Chunk newest = batch.chunk;
  if (batch.first_record != batch.end_record) recent_.push(std::move(batch));
  while (!recent_.empty()) {
    const bool consumed = recent_.front().end_record <= state_.floor.record;
    const bool too_much = recent_.pinned_bytes() > kRecentChunks * limits_.chunk_bytes;
    if (!consumed && (!too_much || recent_.front().chunk == newest)) break;
    recent_.pop();
  }
}

void Log::close(bool finished) {
  directory_.throw_if_failed();
  appender_.close_files();
  // Requests were cancelled unseen, so only the disk knows how far they got.
  Recovered stored = recover(directory_, last_durable_);
  if (stored.sequence < sequence_) {
    directory_.fail(fmt::format("'{}' has lost commit {}", directory_.path_of(), sequence_),
                    std::string(kRestoreOrDiscard));
  }
  const uint64_t put_records =
      (committing_ ? committing_->end_record : end_record_) + staged_records_;
  const bool has_every_put = stored.end_record == put_records;
  if (!has_every_put) state_.notes = stored.state.notes;
  finished = finished && has_every_put;
  const bool unchanged = !has_committed_ && !has_progress() && state_.notes == stored.state.notes;

  for (Progress& reader : readers_) reader.claims = false;
  update_state({stored.next_place(), stored.end_record}, stored.end_record);
  state_.finished = finished || stored.state.finished;
  if (finished) {
    for (ReaderState& reader : state_.readers) reader.moved = false;
  }
  const bool was_finished =
      stored.state.finished && std::ranges::none_of(stored.state.readers, &ReaderState::moved);
  if (unchanged && (!finished || was_finished)) return;
  commit_alone(directory_, stored, appender_.id_of(0).salt, state_);
}

}  // namespace millrace::channel
