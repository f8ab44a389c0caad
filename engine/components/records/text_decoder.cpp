#include "engine/components/records/text_decoder.h"

#include <fmt/core.h>

#include "engine/api/error.h"
#include "engine/components/records/json_values.h"

namespace millrace::components {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr std::string_view kBom = "\uFEFF";
constexpr std::string_view kDosEndOfFile = "\x1A";
// Windows-1252's bytes from 0x80 to 0x9F. The others are their own code points.
constexpr std::u16string_view kWindows1252 =
    u"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
static_assert(kWindows1252.size() == 32);

bool is_ascii(std::string_view text) {
  uint8_t bits = 0;
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  return bits < 0x80;
}

bool is_high_surrogate(char32_t unit) { return (unit & 0xFC00) == 0xD800; }
bool is_low_surrogate(char32_t unit) { return (unit & 0xFC00) == 0xDC00; }

}  // namespace

TextLine TextDecoder::decode(const Line& line, CodeUnit unit) {
  TextLine decoded{line.text, line.ending, line.offset, ++lines_};
  if (unit != CodeUnit::byte) {
    decoded.is_damaged = !convert_utf16(line.text, unit);
    decoded.text = converted_;
  } else if (!is_ascii(line.text)) {
    const bool is_utf8 = is_valid_utf8(line.text);
    has_shown_utf8_ = has_shown_utf8_ || is_utf8 || line.text.starts_with(kBom);
    if (!is_utf8) {
      decoded.is_damaged = !convert_bytes(line.text);
      decoded.text = converted_;
    }
  }
  if (lines_ == 1 && decoded.text.find('\0') != std::string_view::npos) {
    throw FatalError({file_, 1}, "this is binary data, or UTF-16 with no byte-order mark",
                     "save it as UTF-8 text, or convert it with `iconv -f UTF-16LE -t UTF-8`");
  }
  // Files that were joined have a BOM each.
  while (decoded.text.starts_with(kBom)) decoded.text.remove_prefix(kBom.size());
  if (decoded.text == kDosEndOfFile && line.ending.empty()) decoded.text = {};
  return decoded;
}

bool TextDecoder::convert_utf16(std::string_view text, CodeUnit unit) {
  converted_.clear();
  bool is_whole = text.size() % 2 == 0;
  for (size_t at = 0; at + 2 <= text.size(); at += 2) {
    char32_t point = code_unit_at(text, at, unit);
    const char32_t next = at + 4 <= text.size() ? code_unit_at(text, at + 2, unit) : 0;
    if (is_high_surrogate(point) && is_low_surrogate(next)) {
      point = 0x10000 + ((point & 0x3FF) << 10 | (next & 0x3FF));
      at += 2;
    } else if (is_high_surrogate(point) || is_low_surrogate(point)) {
      point = kReplacement;
      is_whole = false;
    }
    append_utf8(point, converted_);
  }
  if (text.size() % 2 != 0) append_utf8(kReplacement, converted_);
  return is_whole;
}

bool TextDecoder::convert_bytes(std::string_view text) {
  converted_.clear();
  if (text.starts_with(kBom)) text.remove_prefix(kBom.size());
  bool is_whole = true;
  for (const char byte : text) {
    char32_t point = static_cast<uint8_t>(byte);
    if (point >= 0x80 && has_shown_utf8_) point = kReplacement;
    if (point >= 0x80 && point < 0xA0) point = kWindows1252[point - 0x80];
    is_whole = is_whole && point != kReplacement;
    append_utf8(point, converted_);
  }
  if (is_whole && !std::exchange(has_warned_, true)) {
    logging::warn(
        fmt::format("{}:{}: this is not UTF-8, and is read as Windows-1252; if it has "
                    "another encoding, convert it with `iconv -f ENCODING -t UTF-8`",
                    file_, lines_));
  }
  return is_whole;
}

void append_utf8(char32_t code_point, std::string& to) {
  if (code_point < 0x80) {
    to += static_cast<char>(code_point);
    return;
  }
  int trailing = code_point < 0x800 ? 1 : (code_point < 0x10000 ? 2 : 3);
  to += static_cast<char>(0xFF80U >> trailing | code_point >> (6 * trailing));
  while (trailing-- > 0) to += static_cast<char>(0x80 | (code_point >> (6 * trailing) & 0x3F));
}

}  // namespace millrace::components
