#pragma once

#include <variant>

#include "engine/components/files/input_files.h"
#include "engine/components/packets/capture_parser.h"

namespace millrace::components::packets {

/// Reads captures in turn through the core's reactor, one read ahead of their frames.
class CaptureReader {
 public:
  /// The file ends within a record.
  struct CutOff {
    size_t bytes = 0;  // Of that record.
  };
  using Item = std::variant<CapturedFrame, CutOff>;

  CaptureReader(const InputFiles& inputs, Io& io);

  /// It lasts until the next call. Nothing while it waits for I/O, or when it is exhausted. Throws
  /// FatalError.
  std::optional<Item> next();
  bool is_exhausted() const { return is_exhausted_; }
  /// Reads no more. It is exhausted after the frames that were read already.
  void stop() { is_stopping_ = true; }

  // These describe the item that next() last returned.
  const InputFile& file() const { return *files_[begun_ - 1].file; }
  uint64_t frames_read() const { return parser_->frames_read(); }

 private:
  enum class Step : uint8_t { open, wait, read };
  static constexpr size_t kReadBytes = 128 * kKiB;

  std::optional<Item> advance();
  void begin_file();
  void adopt(int fd);
  void request_input();
  void start_read();
  void on_complete(int result);
  void take_bytes(size_t count);

  const InputFiles& inputs_;
  Io& io_;
  std::vector<Segment> files_;
  size_t begun_ = 0;
  FileDescriptor fd_;
  uint64_t offset_ = 0;
  std::optional<CaptureParser> parser_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kReadBytes);
  Step step_ = Step::open;
  IoOperation operation_{[this](int result) { on_complete(result); }};
  std::optional<int> read_result_;  // Held until the frames before it have been taken.
  bool is_stopping_ = false;
  bool is_exhausted_ = false;
};

}  // namespace millrace::components::packets
