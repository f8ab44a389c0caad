#include "engine/channel/log_reader.h"

#include <fcntl.h>

#include "engine/channel/record.h"

namespace millrace::channel {

LogReader::LogReader(Log& log, size_t index)
    : Reader(log.settled(index).record),
      log_(log),
      index_(index),
      window_(Log::kWindowChunks * log.pool().chunk_bytes()),
      taken_(log.settled(index).record),
      batch_end_(taken_),
      fetched_(log.settled(index)) {}

void LogReader::open(TaskContext& context) {
  Reader::open(context);
  context_ = &context;
  log_.set_claiming(index_, !context.is_tracked());
  log_.attach(context);
}

Next LogReader::next(SpoutCollector& out) {
  fetch();
  const Next result = Reader::next(out);
  log_.store_progress(context_->now());
  return result;
}

std::optional<Bytes> LogReader::take() {
  if (taken_ >= log_.take_limit(index_)) return std::nullopt;
  if (taken_ == batch_end_) {
    if (batches_begun_ == window_.size()) return std::nullopt;
    const Batch& batch = window_[batches_begun_++];
    next_record_ = batch.records;
    batch_end_ = batch.end_record;
    for (uint64_t record = batch.first_record; record < taken_; ++record) read_record(next_record_);
  }
  ++taken_;
  return read_record(next_record_);
}

void LogReader::release(uint64_t settled, uint64_t /*bytes*/) {
  const size_t pinned_before = window_.pinned_bytes();
  for (; !window_.empty() && window_.front().end_record <= settled; window_.pop()) --batches_begun_;
  log_.settle(index_, {window_.empty() ? fetched_.place : window_.front().place, settled});
  if (window_.pinned_bytes() < pinned_before) fetch();
}

bool LogReader::window_is_full() const {
  return window_.pinned_bytes() >= Log::kWindowChunks * log_.pool().chunk_bytes();
}

void LogReader::fetch() {
  if (open_.in_flight() || read_.in_flight() || log_.directory().has_failed()) return;
  while (fetched_.record < log_.end_record()) {
    const Batch* const batch = log_.recent().find(fetched_.record);
    if (window_is_full() && (batch == nullptr || !window_.ends_in(batch->chunk))) return;
    if (batch == nullptr) {
      fetch_from_disk();
      return;
    }
    admit(*batch);
  }
  file_ = {};  // Or it would keep its space once it is removed.
}

void LogReader::admit(Batch batch) {
  fetched_ = batch.end();
  next_commit_bytes_ = 0;
  window_.push(std::move(batch));
}

void LogReader::fetch_from_disk() {
  // The log moves a reader that has caught up past commits without records, and may remove them.
  Place& place = fetched_.place;
  if (place < log_.settled(index_).place) {
    place = log_.settled(index_).place;
    next_commit_bytes_ = 0;
  }
  const SegmentId previous = segment_.id;
  for (;; place = {place.segment + 1, 0}) {
    const Segment* const segment = log_.segments().find(place.segment);
    if (segment == nullptr) fail_missing();
    segment_ = *segment;
    if (place.offset < segment_.bytes) break;
  }
  if (file_.is_open() && segment_.id == previous) {
    start_read();
    return;
  }
  file_ = {};
  name_ = SegmentName(segment_.id);
  const Directory& directory = log_.directory();
  context_->io().open(directory.fd(), name_.c_str(), O_RDONLY | directory.open_flags(), 0, open_);
}

void LogReader::on_opened(int result) {
  if (result < 0) log_.directory().fail_io("open", name_.c_str(), -result);
  file_ = Directory::File(log_.directory(), result);
  start_read();
}

void LogReader::start_read() {
  const uint64_t left = (segment_.bytes - fetched_.place.offset) / kBlockBytes * kBlockBytes;
  if (left < std::max(next_commit_bytes_, kBlockBytes)) fail_damaged("the file ends in a commit");
  buffer_ = log_.pool().acquire(next_commit_bytes_);
  wanted_bytes_ = std::min(buffer_.size(), left);
  read_bytes_ = 0;
  context_->io().read(file_.fd(), {buffer_.data(), wanted_bytes_},
                      static_cast<int64_t>(fetched_.place.offset), read_);
}

void LogReader::on_read(int result) {
  if (result < 0) log_.directory().fail_io("read", name_.c_str(), -result);
  if (result == 0) fail_damaged("the file has been cut short");
  read_bytes_ += static_cast<size_t>(result);
  if (read_bytes_ < wanted_bytes_) {
    context_->io().read(file_.fd(), {buffer_.data() + read_bytes_, wanted_bytes_ - read_bytes_},
                        static_cast<int64_t>(fetched_.place.offset + read_bytes_), read_);
    return;
  }
  admit_commits({buffer_.data(), read_bytes_});
  buffer_ = {};
  fetch();
}

/// Leaves a commit that `bytes` end in for the next read.
void LogReader::admit_commits(Bytes bytes) {
  while (!bytes.empty()) {
    const auto header = parse_header(bytes, segment_.id.salt, fetched_.place.offset);
    if (!header) fail_damaged("a commit's header fails its checksum");
    if (header->size() > bytes.size()) {
      next_commit_bytes_ = header->size();
      return;
    }
    if (!has_intact_body(*header, bytes)) fail_damaged("a commit fails its checksum");
    if (header->first_record > fetched_.record) fail_missing();
    if (header->end_record() > fetched_.record) {
      if (!has_valid_records(*header, bytes, log_.field_count())) {
        fail_damaged("a commit holds a malformed tuple");
      }
      admit(Batch::of(buffer_, bytes, *header, segment_.id.number));
    } else {
      fetched_.place.offset += header->size();
      next_commit_bytes_ = 0;
    }
    bytes = bytes.subspan(header->size());
  }
}

/// Between two segments, it is the first that has lost its end.
void LogReader::fail_missing() {
  constexpr std::string_view kWhat = "records are missing";
  const Segment* const previous = log_.segments().find(fetched_.place.segment - 1);
  if (fetched_.place.offset != 0 || previous == nullptr) fail_damaged(kWhat);
  log_.directory().fail_damaged(previous->id, previous->bytes, kWhat);
}

void LogReader::fail_damaged(std::string_view what) {
  log_.directory().fail_damaged(segment_.id, fetched_.place.offset, what);
}

}  // namespace millrace::channel
