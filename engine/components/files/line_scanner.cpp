#include "engine/components/files/line_scanner.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace millrace::components {
namespace {

constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";
// A BOM and a CR do not count toward a line's length.
constexpr size_t kUncountedBytes = kUtf8Bom.size() + 1;
constexpr size_t kMaxSlack = 32;  // Times the size that would do.

}  // namespace

void LineScanner::start(ByteRange range) {
  // Only the byte before the range tells whether a line starts with it.
  skipping_ = range.begin != 0;
  offset_ = skipping_ ? range.begin - 1 : 0;
  end_ = range.end;
  ended_ = false;
  lines_ = {};
  partial_ = filled_;
}

// Short reads from a pipe share a buffer, so that a few unacked lines do not hold many.
MutableBytes LineScanner::space() {
  const size_t kept = filled_ - partial_;
  const size_t doubled = std::bit_ceil(kept + limits_.read_bytes / 2 + 1);
  const bool is_full = filling_.capacity() - filled_ <= limits_.read_bytes / 4;
  const bool is_left_from_long_line = filling_.capacity() > kMaxSlack * doubled;
  if (is_full || is_left_from_long_line) {
    const size_t most = limits_.line_bytes + kUncountedBytes + limits_.read_bytes;
    BufferPool::Buffer fresh = pool_.take(doubled >= limits_.line_bytes ? most : doubled);
    if (kept != 0) std::ranges::copy(partial_line(), fresh.data());
    filling_ = std::move(fresh);
    partial_ = 0;
    filled_ = kept;
  }
  const size_t bytes = std::min(filling_.capacity() - filled_, limits_.read_bytes);
  return std::as_writable_bytes(std::span(filling_.data() + filled_, bytes));
}

void LineScanner::add(size_t bytes) {
  std::string_view added(filling_.data() + filled_, bytes);
  filled_ += bytes;
  if (skipping_) {
    const size_t newline = added.find('\n');
    skipping_ = newline == std::string_view::npos;
    const size_t skipped = skipping_ ? bytes : newline + 1;
    added.remove_prefix(skipped);
    partial_ += skipped;
    offset_ += skipped;
  }
  if (reading_ == Reading::records) {
    if (offset_ + lines_.size() == 0) unit_ = code_unit_of(partial_line());
    const size_t whole = whole_line_bytes(partial_line(), partial_bytes() - bytes, unit_);
    if (whole != 0) release_lines(whole);
  } else if (const void* const newline = memrchr(added.data(), '\n', added.size())) {
    release_lines(static_cast<const char*>(newline) + 1 - partial_line().data());
  }
  if (filled_ - partial_ <= limits_.line_bytes + kUncountedBytes) return;
  // Too long however it goes on. next() will say so, after the lines before it.
  release_lines(filled_ - partial_);
  ended_ = true;
}

void LineScanner::end_input() {
  ended_ = true;
  if (filled_ == partial_ || (offset_ == 0 && partial_line() == kUtf8Bom)) return;
  release_lines(filled_ - partial_);
}

void LineScanner::release_lines(size_t bytes) {
  lines_ = {partial_line().data() - lines_.size(), lines_.size() + bytes};
  lines_buffer_ = filling_;
  partial_ += bytes;
}

inline Line LineScanner::take_line() {
  Line line{lines_.substr(0, lines_.find('\n')), offset_};
  const bool has_newline = line.text.size() < lines_.size();
  const size_t taken = line.text.size() + (has_newline ? 1 : 0);
  lines_.remove_prefix(taken);
  offset_ += taken;
  if (has_newline && line.text.ends_with('\r')) line.text.remove_suffix(1);
  if (line.offset == 0 && line.text.starts_with(kUtf8Bom)) line.text.remove_prefix(kUtf8Bom.size());
  return line;
}

Line LineScanner::take_record_line() {
  const LineBreak found = first_line_break(lines_, unit_);
  const Line line{lines_.substr(0, found.at), offset_, found.ending};
  const size_t taken = found.at + found.ending.size() * size_of(unit_);
  lines_.remove_prefix(taken);
  offset_ += taken;
  return line;
}

std::optional<Line> LineScanner::next() {
  if (lines_.empty() || offset_ >= end_ || overlong_) return std::nullopt;
  const Line line = reading_ == Reading::lines ? take_line() : take_record_line();
  if (line.text.size() <= limits_.line_bytes) return line;
  overlong_ = line;
  return std::nullopt;
}

}  // namespace millrace::components
