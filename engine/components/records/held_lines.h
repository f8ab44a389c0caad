#pragma once

#include <string>
#include <vector>

#include "engine/components/records/text_decoder.h"

namespace millrace::components {

/// A queue of lines that lie side by side, so that a run of them is one text.
class HeldLines {
 public:
  struct Entry {
    size_t begin;
    size_t end;  // Before its ending.
    uint64_t offset;
    uint64_t number;
    bool is_damaged;
  };

  /// Ends the life of all views.
  void push(const TextLine& line) {
    if (first_ != 0 && first_ >= size()) compact();
    const size_t begin = text_.size();
    entries_.push_back(
        {begin, begin + line.text.size(), line.offset, line.number, line.is_damaged});
    text_.append(line.text).append(line.ending);
  }
  void pop(size_t count) { first_ += count; }

  bool empty() const { return size() == 0; }
  size_t size() const { return entries_.size() - first_; }
  size_t bytes() const { return empty() ? 0 : text_.size() - (*this)[0].begin; }
  const Entry& operator[](size_t index) const { return entries_[first_ + index]; }
  /// Without the ending of the last line.
  std::string_view text(size_t index, size_t count) const {
    const size_t begin = (*this)[index].begin;
    return {text_.data() + begin, (*this)[index + count - 1].end - begin};
  }

 private:
  void compact() {
    const size_t dropped = text_.size() - bytes();
    text_.erase(0, dropped);
    entries_.erase(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(first_));
    first_ = 0;
    for (Entry& entry : entries_) {
      entry.begin -= dropped;
      entry.end -= dropped;
    }
  }

  std::string text_;
  std::vector<Entry> entries_;
  size_t first_ = 0;
};

}  // namespace millrace::components
