#pragma once

#include "engine/channel/log.h"
#include "engine/channel/reader.h"

namespace millrace::channel {

/// Takes a log's durable records: from the buffers that they were written from while it keeps up,
/// and from disk when it is behind. It holds a bounded window of batches, from its oldest lease on.
class LogReader final : public Reader {
 public:
  LogReader(Log& log, size_t index);

  void open(TaskContext& context) override;
  Next next(SpoutCollector& out) override;

 private:
  std::optional<Bytes> take() override;
  bool is_drained() const override { return log_.has_ended() && taken_ == log_.end_record(); }
  void release(uint64_t settled, uint64_t bytes) override;

  bool window_is_full() const;
  void fetch();
  void admit(Batch batch);
  void fetch_from_disk();
  void on_opened(int result);
  void start_read();
  void on_read(int result);
  void admit_commits(Bytes bytes);
  [[noreturn]] void fail_missing();
  [[noreturn]] void fail_damaged(std::string_view what);

  Log& log_;
  size_t index_;
  TaskContext* context_ = nullptr;

  Batches window_;
  size_t batches_begun_ = 0;  // Of those in the window.
  uint64_t taken_;            // The number of the next record.
  uint64_t batch_end_;
  const std::byte* next_record_ = nullptr;
  Position fetched_;  // Where the window ends.

  Segment segment_;  // The one being read.
  SegmentName name_;
  Directory::File file_;
  Chunk buffer_;
  size_t wanted_bytes_ = 0;
  size_t read_bytes_ = 0;
  size_t next_commit_bytes_ = 0;  // If its header has been seen.
  IoOperation open_{[this](int result) { on_opened(result); }};
  IoOperation read_{[this](int result) { on_read(result); }};
};

}  // namespace millrace::channel
