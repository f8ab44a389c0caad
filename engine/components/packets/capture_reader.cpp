#include "engine/components/packets/capture_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "engine/components/files/descriptors.h"

namespace millrace::components::packets {

CaptureReader::CaptureReader(const InputFiles& inputs, Io& io)
    : inputs_(inputs), io_(io), files_(inputs.segments({}, 0, 1)) {}

std::optional<CaptureReader::Item> CaptureReader::next() try {
  return is_exhausted_ ? std::nullopt : advance();
} catch (const CaptureError& error) {
  throw FatalError(inputs_.where(), fmt::format("{} {}", file().describe(), error.what()),
                   error.remedy);
}

std::optional<CaptureReader::Item> CaptureReader::advance() {
  while (parser_) {
    if (const std::optional<CapturedFrame> frame = parser_->next()) return *frame;
    if (!read_result_) break;
    const int result = *std::exchange(read_result_, std::nullopt);
    if (result < 0) inputs_.throw_unreadable(file(), -result);
    if (result > 0) {
      take_bytes(static_cast<size_t>(result));
    } else if (offset_ < file().size) {
      throw CaptureError("shrank during the run", "leave input files unchanged until the run ends");
    } else if (const size_t left_over = parser_->finish()) {
      return CutOff{left_over};
    }
  }
  if (operation_.in_flight()) {
    is_exhausted_ = is_stopping_ && step_ != Step::read;
  } else if (is_stopping_ || begun_ == files_.size()) {
    is_exhausted_ = true;
  } else {
    begin_file();
  }
  return std::nullopt;
}

void CaptureReader::begin_file() {
  ++begun_;
  offset_ = 0;
  parser_.emplace();
  if (const std::optional<int> inherited = inherited_descriptor(file().path, STDIN_FILENO)) {
    const int copy = fcntl(*inherited, F_DUPFD_CLOEXEC, 0);
    adopt(copy < 0 ? -errno : copy);
  } else {
    // So that opening a FIFO does not wait for its writer.
    const int patience = file().is_stream ? O_NONBLOCK : 0;
    step_ = Step::open;
    io_.open(AT_FDCWD, file().path.c_str(), O_RDONLY | O_CLOEXEC | patience, 0, operation_);
  }
}

void CaptureReader::adopt(int fd) {
  if (fd < 0) inputs_.throw_unreadable(file(), -fd);
  fd_ = FileDescriptor(fd);
  request_input();
}

// A stream is read only once it is ready, or a FIFO with no writer yet would seem to have ended.
void CaptureReader::request_input() {
  if (is_stopping_) return;
  if (!file().is_stream) return start_read();
  step_ = Step::wait;
  io_.wait_readable(fd_.get(), operation_);
}

// What is appended to a file after the start is not read.
void CaptureReader::start_read() {
  step_ = Step::read;
  if (file().is_stream) return io_.read(fd_.get(), buffer_, kNoOffset, operation_);
  const MutableBytes into =
      MutableBytes(buffer_).first(std::min(kReadBytes, file().size - offset_));
  io_.read(fd_.get(), into, static_cast<int64_t>(offset_), operation_);
}

void CaptureReader::on_complete(int result) {
  if (step_ == Step::open) {
    adopt(result);
  } else if (step_ == Step::read) {
    read_result_ = result;
  } else if (!is_stopping_) {
    start_read();
  }
}

void CaptureReader::take_bytes(size_t count) {
  const Bytes bytes = Bytes(buffer_).first(count);
  if (offset_ == 0) inputs_.check_encoding(file(), as_text(bytes));
  offset_ += count;
  parser_->add(bytes);
  request_input();
}

}  // namespace millrace::components::packets
