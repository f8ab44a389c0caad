#pragma once

#include <string>
#include <string_view>

#include "engine/components/files/line_scanner.h"

namespace millrace::components {

/// A line of a file, in UTF-8.
struct TextLine {
  std::string_view text;
  std::string_view ending{};
  uint64_t offset = 0;  // In the file's own bytes.
  uint64_t number = 0;
  bool is_damaged = false;  // U+FFFD stands for what was not of the file's encoding.
};

inline constexpr std::string_view kDamagedText =
    "some bytes are not of the file's encoding; correct them, or convert the file to UTF-8";

/// Converts the lines of one file, in order, from UTF-8, UTF-16 or Windows-1252, and drops BOMs.
class TextDecoder {
 public:
  explicit TextDecoder(std::string file = {}) : file_(std::move(file)) {}

  /// The text lasts as long as `line`'s and until the next call. Throws FatalError for a file that
  /// is not text.
  TextLine decode(const Line& line, CodeUnit unit);

 private:
  // These fill `converted_`, and return false if the text was damaged.
  bool convert_utf16(std::string_view text, CodeUnit unit);
  bool convert_bytes(std::string_view text);

  std::string file_;
  uint64_t lines_ = 0;
  bool has_shown_utf8_ = false;
  bool has_warned_ = false;
  std::string converted_;
};

/// For a code point that is no surrogate.
void append_utf8(char32_t code_point, std::string& to);

}  // namespace millrace::components
