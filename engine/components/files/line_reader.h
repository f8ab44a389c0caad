#pragma once

#include <optional>
#include <vector>

#include "engine/components/files/input_files.h"
#include "engine/components/files/line_scanner.h"

namespace millrace::components {

inline constexpr std::string_view kJsonArrayRemedy =
    "write one JSON object a line, as `jq -c '.[]'` does with an array";

/// Reads a task's segments in turn, with one descriptor open and one read ahead of its lines.
class LineReader {
 public:
  LineReader(const InputFiles& inputs, std::vector<Segment> segments, BufferPool& pool,
             TaskContext& context);

  /// Nothing while it waits for I/O, or when it is exhausted. Without `may_read` it starts no
  /// read. Throws FatalError.
  std::optional<Line> next(bool may_read);
  bool is_exhausted() const { return exhausted_; }
  bool is_stopping() const { return stopping_; }
  bool has_stream() const;
  /// Grows with each file. next() returns nothing between two files.
  size_t files_begun() const { return begun_; }
  /// The size of the buffer that it reads into.
  size_t buffer_bytes() const { return scanner_.buffer_bytes(); }

  // These describe the line that next() last returned.
  const InputFile& file() const { return *segments_[begun_ - 1].file; }
  const BufferPool::Buffer& buffer() const { return scanner_.buffer(); }
  CodeUnit code_unit() const { return scanner_.code_unit(); }
  Instant arrival() const { return arrival_; }

  /// Takes no more from the input, but for the rest of a line of a stream, which would otherwise be
  /// torn between this run and the next. It is exhausted after the lines already taken.
  void stop();

 private:
  enum class Step : uint8_t { open, wait, read };

  /// False if it can do nothing more for now.
  bool advance(bool may_read);
  bool is_mid_line_of_stream() const;
  bool is_reading() const;
  void exhaust();
  void begin_segment();
  void adopt(int fd);
  bool is_at_end_of_file() const;
  void request_input();
  void start_read();
  void on_complete(int result);
  void take_read(int result);
  void check_first_line(std::string_view text) const;
  [[noreturn]] void throw_overlong(const Line& line) const;
  [[noreturn]] void throw_changed(std::string_view how) const;

  const InputFiles& inputs_;
  std::vector<Segment> segments_;
  TaskContext& context_;
  size_t begun_ = 0;  // Of the segments.
  FileDescriptor fd_;
  LineScanner scanner_;
  uint64_t lines_taken_ = 0;  // From this segment.
  Step step_ = Step::open;
  IoOperation operation_{[this](int result) { on_complete(result); }};
  std::optional<int> read_result_;  // Held until the lines before it have been taken.
  Instant read_at_{};
  Instant arrival_{};
  bool stopping_ = false;
  Instant stop_deadline_ = kNever;
  bool exhausted_ = false;
};

}  // namespace millrace::components
