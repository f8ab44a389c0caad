#include "engine/channel/segments.h"

#include <cerrno>

namespace millrace::channel {
namespace {

constexpr size_t kExpectedSegments = 1024;

}  // namespace

Segments::Segments(Directory& directory, const std::vector<Segment>& recovered)
    : directory_(directory), entries_(kExpectedSegments) {
  for (const Segment& segment : recovered) extend(segment);
}

const Segments::Entry* Segments::entry_of(uint64_t number) const {
  if (entries_.empty()) return nullptr;
  const uint64_t index = number - entries_.front().segment.id.number;
  return index < entries_.size() ? &entries_[index] : nullptr;
}

const Segment* Segments::find(uint64_t number) const {
  const Entry* const entry = entry_of(number);
  return entry == nullptr ? nullptr : &entry->segment;
}

uint64_t Segments::total_bytes() const {
  return entries_.empty() ? 0 : entries_.back().bytes_before + entries_.back().segment.bytes;
}

uint64_t Segments::bytes_from(Place place) const {
  const Entry* const entry = entry_of(place.segment);
  if (entry == nullptr) return 0;
  return total_bytes() - entry->bytes_before - std::min(place.offset, entry->segment.bytes);
}

void Segments::extend(const Segment& segment) {
  if (!entries_.empty() && entries_.back().segment.id == segment.id) {
    entries_.back().segment = segment;
  } else {
    entries_.push({segment, total_bytes()});
  }
}

void Segments::remove_before(uint64_t number, Io& io) {
  io_ = &io;
  first_needed_ = number;
  if (is_idle()) remove_next();
}

void Segments::remove_next() {
  if (directory_.has_failed() || entries_.front().segment.id.number >= first_needed_) return;
  removing_ = SegmentName(entries_.front().segment.id);
  entries_.pop();
  io_->unlink(directory_.fd(), removing_.c_str(), removal_);
}

void Segments::on_removed(int result) {
  if (result < 0 && result != -ENOENT) directory_.fail_io("remove", removing_.c_str(), -result);
  remove_next();
}

}  // namespace millrace::channel
