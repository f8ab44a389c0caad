#include "engine/components/sockets/line_splitter.h"

#include <algorithm>
#include <utility>

namespace millrace::components {
namespace {

constexpr std::string_view kBom = "\xEF\xBB\xBF";
// A BOM and a CR do not count toward a line's length.
constexpr size_t kUncountedBytes = kBom.size() + 1;
// What a connection may keep allocated between lines.
constexpr size_t kIdleBytes = 4096;

}  // namespace

std::optional<LineSplitter::Piece> LineSplitter::next() {
  forget_line();
  while (!input_.empty()) {
    std::string_view line = input_.substr(0, input_.find('\n'));
    const bool is_whole = line.size() < input_.size();
    input_.remove_prefix(line.size() + (is_whole ? 1 : 0));
    if (is_skipping_) {
      is_skipping_ = !is_whole;
      continue;
    }
    if (carried_.size() + line.size() > max_line_bytes_ + kUncountedBytes) {
      if (carried_.size() < kExcerptBytes + kBom.size()) {
        carry(line.substr(0, kExcerptBytes + kBom.size()));
      }
      is_skipping_ = !is_whole;
      return piece_of(carried_, Fault::too_long);
    }
    if (!is_whole || !carried_.empty()) {
      carry(line);
      line = carried_;
    }
    if (!is_whole) break;
    if (line.ends_with('\r')) line.remove_suffix(1);
    return piece_of(line, Fault::none);
  }
  if (carried_.empty() && carried_.capacity() > kIdleBytes) std::string().swap(carried_);
  return std::nullopt;
}

std::optional<LineSplitter::Piece> LineSplitter::finish(bool is_complete) {
  forget_line();
  if (carried_.empty() || (lines_ == 0 && carried_ == kBom)) return std::nullopt;
  return piece_of(carried_, is_complete ? Fault::none : Fault::cut_off);
}

void LineSplitter::forget_line() {
  if (std::exchange(has_lent_carried_, false)) carried_.clear();
}

// A string would double its way past the limit.
void LineSplitter::carry(std::string_view bytes) {
  const size_t needed = carried_.size() + bytes.size();
  if (needed > carried_.capacity()) {
    std::string larger;
    larger.reserve(std::max(needed, std::min(2 * needed, max_line_bytes_ + kUncountedBytes)));
    larger += carried_;
    carried_.swap(larger);
  }
  carried_ += bytes;
}

LineSplitter::Piece LineSplitter::piece_of(std::string_view line, Fault fault) {
  has_lent_carried_ = true;
  if (++lines_ == 1 && line.starts_with(kBom)) line.remove_prefix(kBom.size());
  if (line.size() > max_line_bytes_) fault = Fault::too_long;
  return {fault == Fault::none ? line : line.substr(0, kExcerptBytes), lines_, fault};
}

}  // namespace millrace::components
