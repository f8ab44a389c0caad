#include "engine/components/files/line_breaks.h"

#include <algorithm>

namespace millrace::components {
namespace {

bool is_break(char16_t unit) { return unit == '\n' || unit == '\r'; }

}  // namespace

CodeUnit code_unit_of(std::string_view head) {
  if (head.starts_with("\xFF\xFE")) return CodeUnit::utf16_little;
  return head.starts_with("\xFE\xFF") ? CodeUnit::utf16_big : CodeUnit::byte;
}

char16_t code_unit_at(std::string_view text, size_t at, CodeUnit unit) {
  const auto first = static_cast<uint8_t>(text[at]);
  if (unit == CodeUnit::byte) return first;
  const auto second = static_cast<uint8_t>(text[at + 1]);
  return unit == CodeUnit::utf16_little ? second << 8 | first : first << 8 | second;
}

LineBreak first_line_break(std::string_view text, CodeUnit unit) {
  const size_t step = size_of(unit);
  size_t at = unit == CodeUnit::byte ? std::ranges::find_if(text, is_break) - text.begin() : 0;
  for (; at + step <= text.size(); at += step) {
    const char16_t found = code_unit_at(text, at, unit);
    if (found == '\n') return {at, "\n"};
    if (found != '\r') continue;
    const bool has_lf = at + 2 * step <= text.size() && code_unit_at(text, at + step, unit) == '\n';
    return {at, has_lf ? "\r\n" : "\r"};
  }
  return {text.size(), ""};
}

size_t whole_line_bytes(std::string_view text, size_t known, CodeUnit unit) {
  const size_t step = size_of(unit);
  size_t end = text.size() / step * step;
  if (end != 0 && code_unit_at(text, end - step, unit) == '\r') end -= step;
  for (; end != 0 && end + step > known; end -= step) {
    if (is_break(code_unit_at(text, end - step, unit))) return end;
  }
  return 0;
}

}  // namespace millrace::components
