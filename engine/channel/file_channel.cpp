#include "engine/channel/file_channel.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <ranges>

#include "alloc/log.h"
#include "engine/channel/input_gate.h"
#include "engine/channel/log_reader.h"
#include "topo/dead_letters.h"

namespace millrace::channel {
namespace {

constexpr Duration kLeastPatienceTick = std::chrono::milliseconds(1);
constexpr Duration kMostPatienceTick = std::chrono::milliseconds(100);

class FileWriter final : public ChannelWriter, Log::Listener {
 public:
  FileWriter(Log& log, const LogLimits& limits)
      : log_(log),
        keep_alive_(limits.keep_alive),
        drops_untracked_(limits.drops_untracked),
        committing_(log.slots()) {}
  ~FileWriter() override { log_.set_listener(nullptr); }

  void prepare(TaskContext& context, Collector& out) override {
    context_ = &context;
    out_ = &out;
    if (!context.is_tracked()) keep_alive_.reset();
    if (keep_alive_) refused_ = &context.metrics().add<CountMetric>("refused_tuples");
    context.every(std::clamp(keep_alive_.value_or(Duration::max()) / 16, kLeastPatienceTick,
                             kMostPatienceTick),
                  [this] { tick(); });
    gate_.attach(context);
    log_.set_listener(this);
    log_.attach(context);
  }
  void execute(const Tuple& input, Collector& out) override {
    if (is_refusing_ && refuse(input, out)) return;
    log_.stage(input.payload());
    staged_.add(input);
    log_.after_stage();
  }
  Progress flush(Collector& /*out*/) override {
    if (has_refused_) stop_refusing(context_->now());
    log_.end_turn();
    return Progress::done;
  }
  void renew(Collector& out) override {
    for (const Receipts& receipts : committing_) out.reset_timeout(receipts);
    out.reset_timeout(staged_);
  }
  // The readers stop too, so no room will be made for what is still on its way.
  void begin_stop() override {
    is_stopping_ = true;
    log_.lift_limits();
  }
  Progress finish(Ending /*ending*/, Collector& /*out*/) override {
    if (!log_.end_input()) return Progress::waiting;
    gate_.announce_end();
    return Progress::done;
  }

  Progress prepare_commit(CheckpointId id, std::string& note, Collector& /*out*/) override {
    note = position_note(log_.store(), log_.mark_barrier(id));
    return Progress::done;
  }
  bool is_prepared() override { return log_.is_barrier_durable(); }

  void store(std::string_view key, std::string_view note) override { log_.store_note(key, note); }
  void expect_note(bool expected) override { log_.expect_note(expected); }
  uint64_t backlog() const override { return log_.backlog_records(); }
  std::optional<double> fill() const override { return log_.fill(); }
  uint64_t puts() const override { return log_.puts(); }
  uint64_t staging_copies() const override { return log_.copies(); }

 private:
  void on_commit_started(size_t slot) override { std::swap(staged_, committing_[slot]); }
  void on_commit_durable(size_t slot) override {
    if (!committing_[slot].empty()) out_->ack(committing_[slot]);
  }
  void set_room(Room room) override {
    if (room != Room::none) {
      is_refusing_ = has_refused_ = false;
    } else if (room_ != Room::none) {
      waiting_since_ = context_->now();
    }
    room_ = room;
    gate_.set_closed(room != Room::some && !is_refusing_);
  }

  /// After each `keep_alive` without room, the gate opens for one turn, to refuse what waits at it.
  void tick() {
    const Instant now = context_->now();
    if (is_stopping_ && log_.is_stuck() && !(keep_alive_ && refuse_staged())) {
      log_.store().any().fail_io("store what was still on its way in", {}, ENOSPC);
    }
    if (is_refusing_) return drops_untracked_ ? void() : stop_refusing(now);
    if (!keep_alive_ || room_ != Room::none || now - waiting_since_ < *keep_alive_) return;
    if (log_.staged_records() > 0 && !(log_.is_stuck() && refuse_staged())) return;
    is_refusing_ = room_ == Room::none;
    set_room(room_);
  }
  void stop_refusing(Instant waiting_since) {
    is_refusing_ = has_refused_ = false;
    waiting_since_ = waiting_since;
    set_room(room_);
  }
  bool refuse(const Tuple& input, Collector& out) {
    if (!input.is_tracked() && !drops_untracked_) {
      stop_refusing(kNever);  // Nobody would send it again. It goes in, and the rest wait.
      return false;
    }
    out.postpone(input);
    refused_->add();
    has_refused_ = has_refused_ || input.is_tracked();
    return true;
  }
  bool refuse_staged() {
    if (staged_.tuples() != log_.staged_records() || !log_.unstage()) return false;
    refused_->add(static_cast<int64_t>(staged_.tuples()));
    out_->postpone(staged_);
    return true;
  }

  Log& log_;
  std::optional<Duration> keep_alive_;
  bool drops_untracked_;
  TaskContext* context_ = nullptr;
  Collector* out_ = nullptr;
  InputGate gate_;
  Receipts staged_;
  std::vector<Receipts> committing_;  // By slot.

  Room room_ = Room::some;
  Instant waiting_since_{};
  CountMetric* refused_ = nullptr;
  bool is_refusing_ = false;
  bool has_refused_ = false;
  bool is_stopping_ = false;
};

std::string listed(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + in_quotes(name);
  return "(" + text + ")";
}

/// Replaces the stored readers with this run's.
void adopt_readers(const Setup& setup, const Directory& directory, Recovered& log) {
  std::vector<ReaderState> stored = std::exchange(log.state.readers, {});
  std::vector<std::string> newcomers;
  for (const std::string& name : setup.readers) {
    const auto found = std::ranges::find(stored, name, &ReaderState::name);
    if (found == stored.end()) {
      newcomers.push_back(name);
      log.state.readers.push_back({name, log.state.floor});
    } else {
      log.state.readers.push_back(std::move(*found));
      stored.erase(found);
    }
  }
  for (const ReaderState& gone : stored) {
    if (gone.position.record == log.end.record) continue;
    logging::warn(topo::describe(
        directory.where(),
        fmt::format("{} no longer reads channel {}, and the {} tuples that it had not consumed {}",
                    in_quotes(gone.name), in_quotes(setup.name),
                    log.end.record - gone.position.record,
                    newcomers.empty() ? "are not kept for it"
                                      : fmt::format("go to what is new {}", listed(newcomers))),
        "let a subscriber catch up before removing it"));
  }
}

void adopt_fields(const Setup& setup, Directory& directory, Recovered& log) {
  State& state = log.state;
  if (state.fields.empty()) state.fields = setup.fields;  // It is new, or its state is lost.
  if (state.fields == setup.fields) return;
  uint64_t oldest = state.readers.empty() ? state.floor.record : log.end.record;
  for (const ReaderState& reader : state.readers) oldest = std::min(oldest, reader.position.record);
  if (oldest != log.end.record) {
    directory.fail(
        fmt::format("'{}' holds {} unread tuples with the fields {}, but its input now has {}",
                    directory.path_of(), log.end.record - oldest, listed(state.fields),
                    listed(setup.fields)),
        "drain it with the earlier topology, or run with --fresh to discard them");
  }
  state.fields = setup.fields;
  state.floor.record = log.end.record;
}

/// Files without a key are accepted, so that a channel can be given one. Nothing vouches for them.
void warn_of_plain_files(const Store& store, const Recovered& log) {
  const auto is_plain = [](const Segment& segment) { return segment.id.key == kNoKey; };
  const bool has_plain_tuples = log.state.floor.record != log.end.record &&
                                std::ranges::any_of(log.segments | std::views::join, is_plain);
  const bool has_plain_state = log.end.sequence > 0 && log.key == kNoKey;
  if (store.keys().active() == kNoKey || (!has_plain_tuples && !has_plain_state)) return;
  logging::warn(topo::describe(
      store.any().where(),
      fmt::format("channel {} has files that are not encrypted", in_quotes(store.channel())),
      "they go once they are consumed; if it always had a 'key', someone has put them there"));
}

Recovered recover_for(const Setup& setup, Store& store) {
  store.discard_if(setup.fresh);
  Recovered log = recover(store);
  adopt_readers(setup, store.any(), log);
  adopt_fields(setup, store.data(0), log);
  warn_of_plain_files(store, log);
  return log;
}

History history_of(const Recovered& log) {
  History history{.started = log.end.sequence > 0,
                  .finished = log.state.finished,
                  .notes = {log.state.notes.begin(), log.state.notes.end()},
                  .consumed = {}};
  for (const ReaderState& reader : log.state.readers) history.consumed.push_back(reader.moved);
  return history;
}

class FileChannel final : public Channel {
 public:
  FileChannel(const Setup& setup, Disks disks, const LogLimits& limits)
      : limits_(limits),
        has_checkpoints_(setup.has_checkpoints),
        node_(setup.numa_node),
        store_(std::move(disks)),
        recovered_(recover_for(setup, store_)),
        checkpointer_(store_, recovered_.checkpoint.value_or(CheckpointHeader{}).serial,
                      store_.keys().active(), limits.checkpoint_reserve_bytes) {
    begin();
  }

  History history() const override { return history_of(recovered_); }
  std::map<std::string, std::string> durable_notes() const override {
    const Log::Notes notes = log_->durable_notes();
    return {notes.begin(), notes.end()};
  }
  void rewind(const Rewind& to) override {
    const State before = recovered_.state;
    const uint64_t end =
        to.writer ? std::max(noted_record(store_, recovered_, *to.writer), reinjected_end())
                  : recovered_.end.record;
    require_kept(end);
    for (size_t i = 0; i < to.readers.size(); ++i) {
      if (to.readers[i]) move_reader(i, noted_record(store_, recovered_, *to.readers[i]), end);
    }
    if (end != recovered_.end.record) {
      cut_back(store_, checkpointer_, recovered_, end);
    } else if (recovered_.state == before) {
      return;
    }
    begin();
  }
  std::unique_ptr<ChannelWriter> make_writer() override {
    return std::make_unique<FileWriter>(*log_, limits_);
  }
  std::unique_ptr<ChannelReader> make_reader(size_t reader) override {
    return std::make_unique<LogReader>(*log_, reader);
  }
  void store_on_close(std::string_view key, std::string_view note) override {
    log_->store_note(key, note);
  }
  void close(bool finished) override { log_->close(finished); }

 private:
  void begin() {
    write_checkpoint(store_, checkpointer_, recovered_);
    log_.emplace(store_, checkpointer_, recovered_, limits_, has_checkpoints_, node_);
  }

  uint64_t reinjected_end() const {
    const auto note = recovered_.state.notes.find(topo::kReinjectedKey);
    if (note == recovered_.state.notes.end()) return 0;
    return std::min<uint64_t>(std::stoull(note->second), recovered_.end.record);
  }

  void require_kept(uint64_t record) {
    if (record >= recovered_.state.floor.record) return;
    store_.any().fail(
        fmt::format("channel {} has been consumed up to record {}, but the topology's "
                    "checkpoint goes on from {}",
                    in_quotes(store_.channel()), recovered_.state.floor.record, record),
        std::string(kRestoreBoth));
  }

  void move_reader(size_t index, uint64_t record, uint64_t end) {
    require_kept(record);
    ReaderState& reader = recovered_.state.readers.at(index);
    if (record > end) {
      store_.any().fail(
          fmt::format("in the topology's checkpoint, {} is past the end of channel {}",
                      in_quotes(reader.name), in_quotes(store_.channel())),
          std::string(kRestoreBoth));
    }
    if (record < reader.position.record) reader.position = recovered_.state.floor;
    reader.moved = reader.moved || record != reader.position.record;
    reader.position.record = record;
  }

  LogLimits limits_;
  bool has_checkpoints_;
  NumaNode node_;
  Store store_;
  Recovered recovered_;
  Checkpointer checkpointer_;
  std::optional<Log> log_;
};

}  // namespace

std::unique_ptr<Channel> open_file_channel(const Setup& setup, Disks disks,
                                           const LogLimits& limits) {
  return std::make_unique<FileChannel>(setup, std::move(disks), limits);
}

std::unique_ptr<Channel> open_file_channel(const Setup& setup, std::unique_ptr<Directory> directory,
                                           const LogLimits& limits) {
  return open_file_channel(setup, Disks{setup.name, {std::move(directory)}}, limits);
}

}  // namespace millrace::channel
