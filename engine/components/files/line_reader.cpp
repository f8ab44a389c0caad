#include "engine/components/files/line_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "engine/api/basics.h"
#include "engine/components/files/descriptors.h"

namespace millrace::components {
namespace {

constexpr std::string_view kBareCrRemedy =
    "if its lines end in CR alone, convert it with `tr '\\r' '\\n'`";

constexpr Duration kWaitForRestOfLine = std::chrono::milliseconds(500);

bool has_bare_cr(std::string_view line) { return line.find('\r') != std::string_view::npos; }

}  // namespace

LineReader::LineReader(const InputFiles& inputs, std::vector<Segment> segments, BufferPool& pool,
                       TaskContext& context)
    : inputs_(inputs),
      segments_(std::move(segments)),
      context_(context),
      scanner_(pool, {}, inputs.reading()) {}

std::optional<Line> LineReader::next(bool may_read) {
  do {
    if (const std::optional<Line> line = scanner_.next()) {
      ++lines_taken_;
      if (line->offset == 0) check_first_line(line->text);
      return line;
    }
    if (scanner_.overlong()) throw_overlong(*scanner_.overlong());
  } while (advance(may_read));
  return std::nullopt;
}

bool LineReader::has_stream() const {
  return std::ranges::any_of(segments_, [](const Segment& part) { return part.file->is_stream; });
}

void LineReader::stop() {
  stopping_ = true;
  stop_deadline_ = context_.now() + kWaitForRestOfLine;
}

bool LineReader::is_mid_line_of_stream() const {
  return begun_ != 0 && file().is_stream && scanner_.wants_input() && scanner_.partial_bytes() != 0;
}

bool LineReader::is_reading() const {
  return !stopping_ || (is_mid_line_of_stream() && context_.now() < stop_deadline_);
}

void LineReader::exhaust() {
  if (std::exchange(exhausted_, true) || !is_mid_line_of_stream()) return;
  logging::warn(
      fmt::format("the stop came in the middle of a line of {}, whose first {} bytes are dropped",
                  file().describe(), scanner_.partial_bytes()));
}

bool LineReader::advance(bool may_read) {
  if (stopping_ && is_reading()) context_.wake_at(stop_deadline_);
  if (read_result_) {
    take_read(*std::exchange(read_result_, std::nullopt));
    if (may_read && is_reading() && scanner_.wants_input() && !is_at_end_of_file()) request_input();
    return true;
  }
  if (operation_.in_flight()) {
    if (!is_reading() && step_ != Step::read) exhaust();
    return false;
  }
  const bool wants_input = scanner_.wants_input();
  if (!is_reading() || (!wants_input && begun_ == segments_.size())) {
    fd_ = {};
    exhaust();
  } else if (!wants_input) {
    if (may_read) begin_segment();
  } else if (is_at_end_of_file()) {
    scanner_.end_input();
    return true;
  } else if (may_read) {
    request_input();
  }
  return false;
}

void LineReader::begin_segment() {
  scanner_.start(segments_[begun_++].range);
  lines_taken_ = 0;
  fd_ = {};
  if (const std::optional<int> inherited = inherited_descriptor(file().path, STDIN_FILENO)) {
    const int fd = fcntl(*inherited, F_DUPFD_CLOEXEC, 0);
    adopt(fd < 0 ? -errno : fd);
    return;
  }
  step_ = Step::open;
  const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | (file().is_stream ? O_NONBLOCK : 0);
  context_.io().open(AT_FDCWD, file().path.c_str(), flags, 0, operation_);
}

void LineReader::adopt(int fd) {
  if (fd < 0) inputs_.throw_unreadable(file(), -fd);
  fd_ = FileDescriptor(fd);
  struct stat status{};
  if (!file().is_stream && fstat(fd, &status) == 0 && status.st_ino != file().inode) {
    throw_changed("was replaced");
  }
  if (!stopping_) request_input();
}

// What is appended to a file after the start is not read.
bool LineReader::is_at_end_of_file() const {
  return !file().is_stream && scanner_.read_offset() == file().size;
}

// A stream is read only once it is ready. Otherwise a FIFO with no writer yet would seem to have
// ended, and a read left waiting at a stop could take lines that are never emitted.
void LineReader::request_input() {
  if (!file().is_stream) {
    start_read();
    return;
  }
  step_ = Step::wait;
  context_.io().wait_readable(fd_.get(), operation_);
}

void LineReader::start_read() {
  step_ = Step::read;
  MutableBytes into = scanner_.space();
  int64_t offset = kNoOffset;
  if (!file().is_stream) {
    into = into.first(std::min(into.size(), file().size - scanner_.read_offset()));
    offset = static_cast<int64_t>(scanner_.read_offset());
  } else if (stopping_) {
    into = into.first(1);  // Any more might be the start of the next line.
  }
  context_.io().read(fd_.get(), into, offset, operation_);
}

void LineReader::on_complete(int result) {
  switch (step_) {
    case Step::open:
      adopt(result);
      break;
    case Step::wait:
      if (is_reading()) start_read();  // If the wait failed, the read will say why.
      break;
    case Step::read:
      read_result_ = result;
      read_at_ = context_.now();
      break;
  }
}

void LineReader::take_read(int result) {
  if (result < 0) inputs_.throw_unreadable(file(), -result);
  arrival_ = read_at_;
  if (result > 0) {
    scanner_.add(static_cast<size_t>(result));
  } else if (file().is_stream) {
    scanner_.end_input();
  } else {
    throw_changed("shrank");
  }
}

void LineReader::check_first_line(std::string_view text) const {
  inputs_.check_encoding(file(), text);
  if (inputs_.reading() == Reading::records || !has_bare_cr(text)) return;
  logging::warn_once("bare CR",
                     fmt::format("{}:1: this line holds carriage returns (CR), which end no line "
                                 "without a line feed; {}",
                                 file().path, kBareCrRemedy));
}

void LineReader::throw_overlong(const Line& line) const {
  if (line.offset == 0) inputs_.check_encoding(file(), line.text);
  const bool is_of_records = inputs_.reading() == Reading::records;
  const uint64_t number =
      file().is_stream || is_of_records ? lines_taken_ + 1 : line_number_at(fd_.get(), line.offset);
  std::string_view remedy = "break it into shorter lines";
  if (is_of_records && line.text.starts_with('[')) remedy = kJsonArrayRemedy;
  if (!is_of_records && has_bare_cr(line.text.substr(0, line.text.size() - 1)))
    remedy = kBareCrRemedy;
  throw FatalError(location_of(file().name(), number),
                   fmt::format("line {} is longer than {} MiB", number, kMaxTupleBytes / kMiB),
                   std::string(remedy));
}

void LineReader::throw_changed(std::string_view how) const {
  throw FatalError(inputs_.where(), fmt::format("{} {} during the run", file().describe(), how),
                   "leave input files unchanged until the run ends");
}

}  // namespace millrace::components
