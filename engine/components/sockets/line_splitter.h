#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millrace::components {

/// Cuts a connection's bytes into lines, and does no I/O. Unlike LineScanner it owns no read
/// buffer, only a copy of an unfinished line, so an idle connection costs little.
class LineSplitter {
 public:
  /// How much of a faulty line is shown.
  static constexpr size_t kExcerptBytes = 256;

  enum class Fault : uint8_t { none, too_long, cut_off };

  struct Piece {
    std::string_view text;  // Lasts until the next call.
    uint64_t number = 0;    // From 1.
    Fault fault = Fault::none;
  };

  explicit LineSplitter(size_t max_line_bytes) : max_line_bytes_(max_line_bytes) {}

  /// Only when next() has run out. The bytes must last until it does so again.
  void feed(std::string_view bytes) { input_ = bytes; }
  std::optional<Piece> next();
  /// What followed the last newline, once next() has run out. It is a line if the input
  /// `is_complete`, and otherwise cut off.
  std::optional<Piece> finish(bool is_complete);

 private:
  void forget_line();
  void carry(std::string_view bytes);
  Piece piece_of(std::string_view line, Fault fault);

  size_t max_line_bytes_;
  std::string_view input_;
  std::string carried_;  // The start of a line that began in earlier input.
  uint64_t lines_ = 0;
  bool has_lent_carried_ = false;
  bool is_skipping_ = false;  // Within a line that was reported as too long.
};

}  // namespace millrace::components
