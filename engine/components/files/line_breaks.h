// Where lines end in text that may be UTF-16, and whose lines may end in LF, CRLF or CR.
#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::components {

enum class CodeUnit : uint8_t { byte, utf16_little, utf16_big };

struct LineBreak {
  size_t at = 0;            // The size of the text, if it has none.
  std::string_view ending;  // In ASCII, whatever the code unit.
};

/// By the byte-order mark that a file starts with.
CodeUnit code_unit_of(std::string_view head);
inline size_t size_of(CodeUnit unit) { return unit == CodeUnit::byte ? 1 : 2; }
char16_t code_unit_at(std::string_view text, size_t at, CodeUnit unit);

LineBreak first_line_break(std::string_view text, CodeUnit unit);
/// The bytes of `text` that are whole lines, given that its first `known` bytes held none. A last
/// CR ends no line, since an LF may follow.
size_t whole_line_bytes(std::string_view text, size_t known, CodeUnit unit);

}  // namespace millrace::components
