#include "engine/channel/log.h"

#include <algorithm>
#include <ranges>

namespace millrace::channel {
namespace {

constexpr size_t kRecentChunks = 3;
/// With no put to carry them, positions get a commit of their own this often.
constexpr auto kProgressInterval = std::chrono::milliseconds(10);
/// For what no turn would notice: progress, free space and the time for a checkpoint.
constexpr auto kTick = std::chrono::milliseconds(100);

/// A full commit fits a chunk and a file, with its state and the tuple that overshot.
size_t staging_limit(const LogLimits& limits) {
  return std::min(limits.chunk_bytes - limits.chunk_bytes / 16, limits.segment_bytes / 2);
}

uint64_t left_of(uint64_t limit, uint64_t used) { return limit - std::min(used, limit); }

auto indices(size_t count) { return std::views::iota(size_t{0}, count); }

}  // namespace

Log::Log(Store& store, Checkpointer& checkpointer, const Recovered& recovered,
         const LogLimits& limits, bool has_checkpoints, NumaNode node)
    : store_(store),
      checkpointer_(checkpointer),
      limits_(limits),
      pool_(limits.chunk_bytes, kRecentChunks + kWindowChunks + kCommitsInFlight * store.size(),
            node),
      sealer_(store.keys()),
      zeros_(limits.zero_step_bytes, std::nullopt),
      incidents_(store),
      segments_(recovered.segments.begin(), recovered.segments.end()),
      last_directory_(store.size() - 1),
      flights_(kCommitsInFlight * store.size()),
      state_(recovered.state),
      state_bytes_(stored_size_bound(state_)),
      positions_(state_, has_checkpoints, limits.claim_records),
      end_(recovered.end),
      durable_{EncodedState::of(state_), state_.floor, {}},
      recent_((kRecentChunks + 1) * limits.chunk_bytes),
      next_record_(end_.record),
      checkpointed_sequence_(end_.sequence) {
  for (const ReaderState& reader : state_.readers) {
    durable_.reader_records.push_back(reader.position.record);
  }
  for (const size_t i : indices(store.size())) {
    appenders_.emplace_back(
        store.data(i), segments_[i], sealer_, end_.tails[i],
        Appender::Limits{limits.segment_bytes, limits.min_free_bytes, limits.large_commit_bytes},
        zeros_.bytes(),
        Appender::Listener{[this, i](size_t slot) { on_written(i * kCommitsInFlight + slot); },
                           [this] { advance(); }});
  }
}

void Log::attach(TaskContext& context) {
  // On every task, because any of them may finish while the others go on.
  context.every(kTick, [this, &context] { tick(context.now()); });
  if (io_ == nullptr) {
    io_ = &context.io();
    incidents_.attach(context.metrics());
    next_checkpoint_ = context.now() + limits_.checkpoint_interval;
    for (Appender& appender : appenders_) appender.start(*io_);
  }
  advance();
}

void Log::tick(Instant now) {
  if (now < next_tick_ || store_.any().has_failed()) return;
  next_tick_ = now + kTick / 2;
  for (Appender& appender : appenders_) appender.check_space();
  incidents_.on_space(is_short() && !ending_, now);
  if (now >= next_checkpoint_ && end_.sequence != checkpointed_sequence_) {
    checkpoint_due_ = true;
    next_checkpoint_ = now + limits_.checkpoint_interval;
  }
  // Once puts pause, a commit after the last shows that any damage to it is not a torn write.
  const bool is_quiet = std::exchange(ticked_record_, next_record_) == next_record_;
  progress_due_ = progress_due_ || (is_quiet && ends_in_puts_) || positions_.has_progress();
  advance();
}

void Log::stage(Bytes payload) {
  const size_t bytes = sealer_.record_size(payload);
  reserve(bytes);
  sealer_.write_record(staging_.data() + staging_offset_ + kCommitHeaderBytes + staged_bytes_,
                       next_record_ + staged_records_, payload);
  staged_bytes_ += bytes;
  ++staged_records_;
  ++puts_;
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

bool Log::is_stuck() const {
  return staged_records_ > 0 && flying_.empty() &&
         std::ranges::all_of(appenders_, &Appender::is_starved);
}

bool Log::unstage() {
  if (barrier_record_ > next_record_) return false;
  staged_bytes_ = staged_records_ = 0;
  for (Appender& appender : appenders_) appender.want_little();
  advance();
  return true;
}

void Log::store_note(std::string_view key, std::string_view note) {
  const auto found = state_.notes.find(key);
  if (found == state_.notes.end()) {
    state_.notes.emplace(key, note);
    state_bytes_ = stored_size_bound(state_);
  } else if (found->second != note) {
    state_bytes_ = state_bytes_ - found->second.size() + note.size();
    found->second = note;
  } else {
    return;
  }
  require_small(store_, state_bytes_);
  notes_changed_ = true;
}

void Log::end_turn() {
  in_turn_ = false;
  advance();
}

uint64_t Log::mark_barrier(CheckpointId id) {
  barrier_id_ = id;
  barrier_record_ = next_record_ + staged_records_;
  advance();
  return barrier_record_;
}

void Log::lift_limits() {
  is_stopping_ = true;
  limits_.capacity_bytes = limits_.capacity_records = UINT64_MAX;
  advance();
}

bool Log::end_input() {
  store_.any().throw_if_failed();
  ending_ = true;
  for (Appender& appender : appenders_) appender.stop_preparing();
  end_turn();
  // Without space, notes are left to `close`.
  const bool has_all = staged_records_ == 0 && flying_.empty() && (!notes_changed_ || is_short());
  ended_ = ended_ || (has_all && checkpointer_.is_idle() &&
                      std::ranges::all_of(appenders_, &Appender::is_idle));
  return ended_;
}

void Log::pass(size_t reader, const Batch& consumed) {
  Place& place = positions_[reader].settled.places[consumed.directory];
  place = std::max(place, consumed.resume);
}

void Log::settle(size_t reader, uint64_t record) {
  positions_[reader].settled.record = record;
  if (room_ == Room::none || positions_.wants_claim(positions_[reader], end_.record)) advance();
}

uint64_t Log::note_position(size_t reader, CheckpointId id) {
  positions_[reader].noted = positions_[reader].settled;
  positions_[reader].noted_for = id;
  advance();
  return positions_[reader].noted.record;
}

void Log::store_progress(Instant now) {
  if (now < next_progress_ || !positions_.has_progress()) return;
  progress_due_ = true;
  next_progress_ = now + kProgressInterval;
  advance();
}

void Log::count_loss(RecordRange lost) {
  const uint64_t count = state_.count_loss(lost);
  if (count == 0) return;
  incidents_.on_loss(lost, count);
  has_changed_ = progress_due_ = true;
  advance();
}

void Log::advance() {
  if (io_ == nullptr || is_retiring_ || store_.any().has_failed()) return;
  if (flying_.size() < flights_.size() && wants_commit()) {
    if (const std::optional<size_t> slot = choose_slot()) start_commit(*slot);
  }
  if (checkpointer_.is_idle()) {
    free_consumed_tails();
    // A checkpoint needs no space, so it stores progress when a commit cannot.
    if (flying_.empty() && is_short() && wants_progress()) {
      take_snapshot(durable_, next_record_);
      ends_in_puts_ = false;
      checkpoint_due_ = true;
    }
    if (checkpoint_due_) start_checkpoint();
  }
  room_ = measure_room();
  if (listener_ != nullptr) listener_->set_room(room_);
}

bool Log::is_short(size_t directory) const {
  return appenders_[directory].is_low() || appenders_[directory].is_starved();
}

bool Log::is_short() const {
  return std::ranges::all_of(indices(store_.size()), [&](size_t i) { return is_short(i); });
}

/// Beside a stop: a checkpoint would free space, and its barrier is behind puts that wait for that.
bool Log::may_use_last_space() const {
  const auto is_ahead = [&](const auto& reader) { return reader.noted_for > barrier_id_; };
  return is_stopping_ ||
         (barrier_id_ && std::ranges::any_of(positions_.all(), is_ahead) &&
          positions_.oldest_settled(0) > positions_.oldest_storable(0) && would_free_enough());
}

/// Whether storing the readers' positions would end a shortage, or free all that there is. If each
/// checkpoint took some of the last space and gave back less, the disk would fill for good.
bool Log::would_free_enough() const {
  if (positions_.oldest_settled(0) == next_record_) return true;
  return std::ranges::any_of(indices(store_.size()), [&](size_t i) {
    const auto needed_by = [&](const auto& reader) { return reader.settled.places[i].segment; };
    const uint64_t needed = std::ranges::min(positions_.all() | std::views::transform(needed_by));
    return segments_[i].bytes_from({}) - segments_[i].bytes_from({needed, 0}) >
           appenders_[i].shortfall();
  });
}

/// What the slowest reader has not settled. What is kept only for a checkpoint does not count.
uint64_t Log::backlog_bytes() const {
  const auto bytes_from = [&](const Position& position) {
    uint64_t bytes = 0;
    if (position.record == end_.record) return bytes;
    for (const size_t i : indices(store_.size()))
      bytes += segments_[i].bytes_from(position.places[i]);
    return bytes;
  };
  uint64_t bytes = positions_.all().empty() ? bytes_from(state_.floor) : 0;
  for (const auto& reader : positions_.all()) bytes = std::max(bytes, bytes_from(reader.settled));
  for (const Flight& flight : flights_) {
    if (flight.batch.range.first == flight.batch.range.end) continue;
    bytes += flight.batch.resume.offset - flight.place.offset;
  }
  return bytes;
}

double Log::fill() const {
  const auto share = [](uint64_t used, uint64_t most) {
    return used >= most ? 1 : static_cast<double>(used) / static_cast<double>(most);
  };
  if (is_short()) return 1;
  return std::max(share(backlog_bytes(), limits_.capacity_bytes),
                  share(backlog_records(), limits_.capacity_records));
}

Room Log::measure_room() {
  const bool has_space = !is_short() || (may_use_last_space() && !is_stuck());
  const uint64_t bytes = has_space ? left_of(limits_.capacity_bytes, backlog_bytes()) : 0;
  const uint64_t records = left_of(limits_.capacity_records, backlog_records());
  room_bytes_ = std::min(bytes, staging_limit(limits_));
  room_records_ = std::min(records, limits_.commit_records);
  if (staged_bytes_ >= bytes || staged_records_ >= records) return Room::none;
  const bool is_complete = staged_bytes_ >= room_bytes_ || staged_records_ >= room_records_ ||
                           barrier_record_ > next_record_;
  return is_complete ? Room::soon : Room::some;
}

bool Log::wants_commit() {
  if (staged_records_ == 0) {
    return (notes_changed_ || wants_progress()) && flying_.empty() && !is_short();
  }
  return (!in_turn_ && (!note_expected_ || ending_)) || measure_room() != Room::some;
}

/// A write into space that is only allocated has to update the file's metadata too. A second in
/// flight hides that time, but small commits gain more by growing. None follows a commit without
/// records, since recovery could not tell that it has to go if that is torn.
std::optional<size_t> Log::free_slot(size_t directory) const {
  std::optional<size_t> slot;
  for (const Flight& flight : flights_to(directory)) {
    if (!flight.is_busy) {
      slot = &flight - flights_.data();
    } else if (staged_bytes_ < limits_.large_commit_bytes ||
               flight.batch.range.first == flight.batch.range.end) {
      return std::nullopt;
    }
  }
  return slot;
}

/// Directories take turns. One that is short of space is used only if all are.
std::optional<size_t> Log::choose_slot() {
  const bool all_are_short = is_short();
  for (const size_t turn : indices(store_.size())) {
    const size_t i = (last_directory_ + 1 + turn) % store_.size();
    const std::optional<size_t> slot = free_slot(i);
    if (!slot || (is_short(i) && !all_are_short)) continue;
    if (appenders_[i].make_room(commit_size(staged_bytes_, state_bytes_))) return slot;
  }
  return std::nullopt;
}

Places Log::durable_tails() const {
  Places tails;
  for (const size_t i : indices(store_.size())) {
    tails[i] = appenders_[i].tail();
    for (const Flight& flight : flights_to(i)) {
      if (flight.is_busy) tails[i] = std::min(tails[i], flight.place);
    }
  }
  return tails;
}

/// Leaves its notes as they are.
void Log::take_snapshot(Snapshot& snapshot, uint64_t end_record) {
  positions_.update(state_, {next_record_, durable_tails()}, end_record);
  snapshot.state.encode_open(state_);
  snapshot.floor = state_.floor;
  snapshot.reader_records.resize(state_.readers.size());
  std::ranges::transform(state_.readers, snapshot.reader_records.begin(),
                         [](const ReaderState& reader) { return reader.position.record; });
  progress_due_ = false;
  has_changed_ = true;
}

void Log::start_commit(size_t slot) {
  reserve(0);
  const size_t directory = slot / kCommitsInFlight;
  Flight& flight = flights_[slot];
  CommitHeader header{.place = appenders_[directory].tail(),
                      .sequence = end_.sequence + flying_.size() + 1,
                      .first_record = next_record_,
                      .durable_record = end_.record,
                      .record_count = std::exchange(staged_records_, 0),
                      .records_bytes = static_cast<uint32_t>(std::exchange(staged_bytes_, 0))};
  take_snapshot(flight.snapshot, header.end_record());
  flight.snapshot.state.encode_secret(state_);
  notes_changed_ = false;
  ends_in_puts_ = header.record_count > 0;
  next_record_ = header.end_record();

  std::byte* const staged = staging_.data() + staging_offset_;
  if (sealer_.encrypts()) {
    // Readers that keep up take the tuples from where they were staged.
    flight.encrypted = pool_.acquire(commit_size(header.records_bytes, state_bytes_));
    std::memcpy(flight.encrypted.data(), staged, kCommitHeaderBytes + header.records_bytes);
  }
  const Bytes commit = sealer_.seal(sealer_.encrypts() ? flight.encrypted.data() : staged,
                                    directory, header, flight.snapshot.state);
  flight.is_busy = true;
  flight.place = header.place;
  flight.batch = {.chunk = staging_,
                  .records = staged + kCommitHeaderBytes,
                  .range = {header.first_record, header.end_record()},
                  .tag_bytes = static_cast<uint32_t>(sealer_.tag_bytes()),
                  .directory = static_cast<uint32_t>(directory),
                  .resume = {header.place.segment, header.place.offset + commit.size()}};
  flying_.push(slot);
  last_directory_ = directory;

  // Leave a chunk that the next commit may well outgrow, rather than move that commit later.
  staging_offset_ += commit.size();
  const size_t likely_bytes =
      std::clamp(4 * commit.size(), limits_.chunk_bytes / 8, limits_.chunk_bytes / 2);
  if (staging_offset_ + std::max(likely_bytes, 2 * commit.size()) > limits_.chunk_bytes)
    staging_ = {};

  if (listener_ != nullptr) listener_->on_commit_started(slot);
  appenders_[directory].append(commit, slot % kCommitsInFlight);
}

void Log::on_written(size_t slot) {
  flights_[slot].is_written = true;
  is_retiring_ = true;  // So that nothing that an ack sets off starts the next commit.
  for (; !flying_.empty() && flights_[flying_.front()].is_written; flying_.pop()) {
    retire(flying_.front());
  }
  is_retiring_ = false;
  advance();
}

void Log::retire(size_t slot) {
  const size_t directory = slot / kCommitsInFlight;
  Flight& flight = flights_[slot];
  ++end_.sequence;
  end_.record = flight.batch.range.end;
  std::swap(durable_, flight.snapshot);
  note_durable(durable_.reader_records);
  // A checkpoint for each segment bounds what recovery reads. One must precede each removal, too.
  checkpoint_due_ = checkpoint_due_ || (flight.place.offset == 0 &&
                                        flight.place.segment > end_.tails[directory].segment);
  for (const size_t i : indices(store_.size())) {
    const uint64_t needed = durable_.floor.places[i].segment;
    checkpoint_due_ = checkpoint_due_ || (needed > checkpointing_.floor.places[i].segment &&
                                          segments_[i].has_any_before(needed));
  }
  segments_[directory].extend({sealer_.id_of(flight.place.segment), flight.batch.resume.offset});
  keep_recent(std::exchange(flight.batch, {}));
  flight.encrypted = {};
  flight.is_busy = flight.is_written = false;
  if (listener_ != nullptr) listener_->on_commit_durable(slot);
}

void Log::note_durable(const std::vector<uint64_t>& reader_records) {
  for (const size_t i : indices(reader_records.size())) {
    positions_[i].durable_record = std::max(positions_[i].durable_record, reader_records[i]);
  }
}

void Log::keep_recent(Batch batch) {
  const Chunk newest = batch.chunk;
  if (batch.range.first != batch.range.end) recent_.push(std::move(batch));
  const uint64_t oldest = positions_.oldest_settled(state_.floor.record);
  while (!recent_.empty()) {
    const bool consumed = recent_.front().range.end <= oldest;
    const bool too_much = recent_.pinned_bytes() > kRecentChunks * limits_.chunk_bytes;
    if (!consumed && (!too_much || recent_.front().chunk == newest)) break;
    recent_.pop();
  }
}

/// Where space is short, even the segment that is being written goes once all of it is consumed.
void Log::free_consumed_tails() {
  for (const size_t i : indices(store_.size())) {
    if (!is_short(i) || std::ranges::any_of(flights_to(i), &Flight::is_busy)) continue;
    if (positions_.oldest_settled(state_.floor.record) != next_record_) return;
    appenders_[i].roll();  // Already, since more puts may come before a checkpoint does.
    if (positions_.oldest_storable(state_.floor.record) != next_record_) continue;
    const uint64_t current = appenders_[i].tail().segment;
    progress_due_ = progress_due_ || (state_.floor.places[i].segment < current &&
                                      segments_[i].has_any_before(current));
  }
}

void Log::start_checkpoint() {
  checkpoint_due_ = false;
  checkpointed_sequence_ = end_.sequence;
  checkpointing_.floor = durable_.floor;
  checkpointing_.reader_records = durable_.reader_records;
  end_.tails = durable_tails();
  checkpointer_.start(*io_, end_, durable_.state, on_checkpoint_);
}

void Log::on_checkpoint() {
  note_durable(checkpointing_.reader_records);
  for (const size_t i : indices(store_.size())) {
    appenders_[i].remove_before(checkpointing_.floor.places[i].segment);
  }
  advance();
}

void Log::close(bool finished) {
  store_.any().throw_if_failed();
  for (Appender& appender : appenders_) appender.close_files();
  // Requests were cancelled unseen, so only the disk knows how far they got.
  end_.tails = durable_tails();
  Recovered stored = survey(store_, Checkpoint{{.end = end_}, decode_state(durable_.state).value()},
                            Access::write);
  cut(store_, stored);
  const bool has_every_put = stored.end.record == next_record_ + staged_records_;
  if (!has_every_put) state_.notes = stored.state.notes;
  finished = finished && has_every_put;
  const bool was_finished =
      stored.state.finished && std::ranges::none_of(stored.state.readers, &ReaderState::moved);
  if (!has_changed_ && !positions_.has_progress() && state_.notes == stored.state.notes &&
      (!finished || was_finished)) {
    return;
  }

  positions_.stop_claiming();
  positions_.update(state_, {stored.end.record, stored.end.tails}, stored.end.record);
  state_.finished = finished || stored.state.finished;
  if (finished) {
    for (ReaderState& reader : state_.readers) reader.moved = false;
  }
  stored.state = state_;
  ++stored.end.sequence;
  if (!commit_alone(store_, stored) || limits_.checkpoint_on_close) {
    checkpointer_.write(stored.end, EncodedState::of(stored.state));
  }
  remove_consumed(store_, stored);
}

}  // namespace millrace::channel
