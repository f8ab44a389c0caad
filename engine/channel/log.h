// The file channel's state machine: what goes into a commit, and when. It reaches the disk only
// through the Directory and the reactor that it is given.
#pragma once

#include <vector>

#include "engine/channel/appender.h"
#include "engine/channel/batch.h"
#include "engine/channel/segments.h"

namespace millrace::channel {

/// Tests shrink the last three, so that every boundary is crossed often.
struct LogLimits {
  uint64_t segment_bytes = 0;
  uint64_t capacity_bytes = 0;
  size_t chunk_bytes = kChunkBytes;
  size_t zero_step_bytes = 128 * kKiB;
  /// How far ahead of an untracked reader its stored position runs: the most that a crash skips.
  uint64_t claim_records = 8192;
};

class Log {
 public:
  /// The writer's side.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// All that was staged has gone into a commit.
    virtual void on_commit_started() = 0;
    virtual void on_commit_durable() = 0;
    virtual void set_full(bool full) = 0;
  };

  /// The memory that one reader's leases and read-ahead may keep in use.
  static constexpr size_t kWindowChunks = 4;

  /// `recovered.state` has the fields and readers of this run.
  Log(Directory& directory, Recovered recovered, const LogLimits& limits, NumaNode node);

  /// Each task calls this when it starts.
  void attach(TaskContext& context);
  /// After the reactor has shut down: blocks until the readers' progress is durable.
  void close(bool finished);

  // For the writer.
  void set_listener(Listener* listener) { listener_ = listener; }
  /// Follow it with `after_stage`, once the tuple's receipt is kept.
  void stage(Bytes payload);
  void after_stage() {
    if (staged_bytes_ >= room_bytes_) advance();
  }
  void store_note(std::string_view key, std::string_view note);
  void expect_note(bool expected) { note_expected_ = expected; }
  void end_turn();
  /// From now on, puts wait only for the disk.
  void lift_capacity();
  /// Whether all is durable and no write is in flight. Call it until it is.
  bool end_input();
  uint64_t copies() const { return copies_; }
  using Notes = decltype(State::notes);
  const Notes& durable_notes() const { return durable_notes_; }

  // For readers.
  Directory& directory() const { return directory_; }
  ChunkPool& pool() { return pool_; }
  const Segments& segments() const { return segments_; }
  const Batches& recent() const { return recent_; }
  size_t field_count() const { return state_.fields.size(); }
  /// The number of the first record that is not durable.
  uint64_t end_record() const { return end_record_; }
  bool has_ended() const { return ended_; }
  const Position& settled(size_t reader) const { return readers_[reader].settled; }
  /// The number of the first record that the reader may not take yet.
  uint64_t take_limit(size_t reader) const {
    return readers_[reader].claims ? readers_[reader].durable_record : end_record_;
  }
  /// While set, the reader's stored position runs ahead of it, and it takes only up to there.
  void set_claiming(size_t reader, bool claims) { readers_[reader].claims = claims; }
  void settle(size_t reader, const Position& position);
  /// Starts a commit if readers have waited long enough for one.
  void store_progress(Instant now);

 private:
  struct Progress {
    Position settled;
    uint64_t initial_record = 0;
    bool initially_moved = false;
    uint64_t sealed_record = 0;   // `settled`, as of the latest commit.
    uint64_t durable_record = 0;  // Its stored position.
    bool claims = false;
  };

  void advance();
  bool is_full();
  bool wants_commit();
  bool wants_claim(const Progress& reader) const;
  bool has_progress() const;
  Position floor() const;
  void update_state(const Position& start, uint64_t end_record);
  void reserve(size_t more_bytes);
  void start_commit();
  void on_durable();
  void keep_recent(Batch batch);

  Directory& directory_;
  LogLimits limits_;
  ChunkPool pool_;
  Segments segments_;
  Appender appender_;
  Io* io_ = nullptr;
  Listener* listener_ = nullptr;

  State state_;  // The latest commit's, with any notes that came since.
  size_t state_bytes_;
  Notes durable_notes_ = state_.notes;
  Notes committing_notes_;
  std::vector<Progress> readers_;
  uint64_t sequence_;  // Of the last durable commit.
  uint64_t end_record_;
  Place last_durable_;
  Batches recent_;

  // The next commit is built where it will be written from, behind those before it.
  Chunk staging_;
  size_t staging_offset_ = 0;
  size_t staged_bytes_ = 0;
  uint32_t staged_records_ = 0;
  size_t room_bytes_ = 0;  // The `staged_bytes_` at which puts wait, as last worked out.
  uint64_t copies_ = 0;

  std::optional<Batch> committing_;
  bool commits_notes_ = false;
  bool has_committed_ = false;
  bool in_turn_ = false;
  bool note_expected_ = false;
  bool notes_changed_ = false;
  bool progress_due_ = false;
  Instant next_progress_{};
  bool full_ = false;
  bool ending_ = false;
  bool ended_ = false;
};

}  // namespace millrace::channel
