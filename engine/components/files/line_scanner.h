#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "engine/api/tuple.h"
#include "engine/components/files/buffer_pool.h"
#include "engine/components/files/line_breaks.h"

namespace millrace::components {

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = std::numeric_limits<uint64_t>::max();
};

enum class Reading : uint8_t {
  lines,    // Bytes up to each LF, from anywhere in a file.
  records,  // Whole files, which may be UTF-16, and whose lines may also end in CR.
};

struct Line {
  std::string_view text;
  uint64_t offset = 0;        // Where it starts in its file.
  std::string_view ending{};  // With Reading::records, which also leaves a BOM in the text.
};

/// Cuts a file into lines, and does no I/O. It yields the lines that start within a range, so
/// scanners of adjoining ranges yield each line once.
///
/// Read into space(), and call add() or end_input() only when next() has run out. The read after
/// that may be in flight while the new lines are taken.
class LineScanner {
 public:
  struct Limits {
    size_t read_bytes = 64 * kKiB;  // Stays in the L2 cache.
    size_t line_bytes = kMaxTupleBytes;
  };

  LineScanner(BufferPool& pool, Limits limits, Reading reading = Reading::lines)
      : pool_(pool), limits_(limits), reading_(reading) {}

  /// Turns to another file. It goes on in the same buffer, so that small files share one.
  void start(ByteRange range);

  bool wants_input() const { return !ended_ && !overlong_ && offset_ + lines_.size() < end_; }
  /// Where in the file the next read starts.
  uint64_t read_offset() const { return offset_ + lines_.size() + (filled_ - partial_); }
  MutableBytes space();
  void add(size_t bytes);
  void end_input();
  /// Bytes that were read after the last whole line.
  size_t partial_bytes() const { return filled_ - partial_; }
  size_t buffer_bytes() const { return filling_.capacity(); }

  /// The line lasts until the next call, or as long as a copy of buffer() does.
  std::optional<Line> next();
  const BufferPool::Buffer& buffer() const { return lines_buffer_; }
  CodeUnit code_unit() const { return unit_; }
  /// The start of a line that is over the limit. Nothing follows it.
  const std::optional<Line>& overlong() const { return overlong_; }

 private:
  std::string_view partial_line() const { return {filling_.data() + partial_, filled_ - partial_}; }
  void release_lines(size_t bytes);
  Line take_line();
  Line take_record_line();

  BufferPool& pool_;
  Limits limits_;
  Reading reading_;
  CodeUnit unit_ = CodeUnit::byte;
  uint64_t offset_ = 0;  // Of `lines_` in the file. The partial line follows them.
  uint64_t end_ = 0;
  bool skipping_ = false;  // Still within a line that started before the range.
  bool ended_ = false;
  std::string_view lines_;  // Whole, and not yet taken.
  BufferPool::Buffer lines_buffer_;
  BufferPool::Buffer filling_;
  size_t partial_ = 0;  // Where in `filling_` the partial line starts.
  size_t filled_ = 0;
  std::optional<Line> overlong_;
};

}  // namespace millrace::components
