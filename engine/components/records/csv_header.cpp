#include "engine/components/records/csv_header.h"

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <map>

#include "engine/components/records/text_decoder.h"

namespace millrace::components {
namespace {

constexpr char32_t kNoBreakSpace = 0xA0;

/// Through upper case, so that a letter's several lower-case forms become one.
char32_t lower_case(char32_t letter) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return kUnicode == nullptr ? letter : towlower_l(towupper_l(letter, kUnicode), kUnicode);
}

}  // namespace

void fold_name(std::string_view name, std::string& to) {
  to.clear();
  if (name.size() > 1 && name.front() == '#') name.remove_prefix(1);
  for (size_t at = 0; at < name.size(); ++at) {
    const char byte = name[at];
    // UTF-8 has Latin, Greek and Cyrillic letters in two bytes.
    if ((byte & 0xE0) == 0xC0 && at + 1 < name.size()) {
      const char32_t letter = (byte & 0x1F) << 6 | (name[++at] & 0x3F);
      if (letter == U'ß') {
        to += "ss";
      } else if (letter != kNoBreakSpace) {
        append_utf8(lower_case(letter), to);
      }
    } else if (byte >= 'A' && byte <= 'Z') {
      to += static_cast<char>(byte - 'A' + 'a');
    } else if (static_cast<uint8_t>(byte) > ' ' && byte != '_' && byte != '-') {
      to += byte;
    }
  }
}

HeaderMatch::HeaderMatch(const DeclaredFields& fields, Cells cells) : columns(fields.size()) {
  std::string folded;
  std::map<std::string, std::vector<size_t>> by_name;
  for (size_t column = 0; column < cells.size(); ++column) {
    fold_name(cells[column], folded);
    if (!cells[column].empty()) by_name[folded].push_back(column);
  }
  std::vector<bool> is_taken(cells.size());
  std::vector<bool> is_placed(fields.size());
  for (const bool wants_exact : {true, false}) {
    for (size_t field = 0; field < fields.size(); ++field) {
      if (is_placed[field]) continue;
      fold_name(fields[field].name, folded);
      for (const size_t column : by_name[folded]) {
        if (is_taken[column] || (wants_exact && cells[column] != fields[field].name)) continue;
        if (is_placed[field]) {
          duplicate = {field, column};
          break;
        }
        columns[field] = column;
        is_placed[field] = is_taken[column] = true;
      }
      if (!wants_exact && !is_placed[field]) missing.push_back(field);
    }
  }
  for (size_t column = 0; column < cells.size(); ++column) {
    if (!is_taken[column] && !cells[column].empty()) spare.emplace_back(cells[column]);
  }
}

}  // namespace millrace::components
