#include "tests/engine/components/models.h"

#include <algorithm>
#include <string>
#include <vector>

#include "engine/components/files/line_scanner.h"
#include "engine/components/files/torn_record.h"
#include "engine/components/text/words.h"

namespace millrace::components::test {
namespace {

using Texts = std::vector<std::string>;

constexpr std::string_view kOverlong = "\n";  // No line can be this.

/// From 1 to `most`.
size_t choose(std::string_view& input, size_t most) {
  if (input.empty()) return 1;
  const auto byte = static_cast<uint8_t>(input.front());
  input.remove_prefix(1);
  return 1 + byte % most;
}

Texts plain_lines(std::string_view text, size_t limit) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Texts lines(1);
  for (const char character : text) {
    if (character != '\n') {
      lines.back() += character;
      continue;
    }
    if (lines.back().ends_with('\r')) lines.back().pop_back();
    lines.emplace_back();
  }
  if (lines.back().empty()) lines.pop_back();
  const auto overlong =
      std::ranges::find_if(lines, [&](auto& line) { return line.size() > limit; });
  if (overlong != lines.end()) {
    lines.erase(overlong, lines.end());
    lines.emplace_back(kOverlong);
  }
  return lines;
}

/// False after an overlong line. Holds every line to the end, as if none were acked.
bool scan(std::string_view text, ByteRange range, LineScanner::Limits limits, size_t piece,
          Texts& lines) {
  BufferPool pool;
  LineScanner scanner(pool, limits);
  scanner.start(range);
  std::vector<std::pair<std::string_view, BufferPool::Buffer>> held;
  MutableBytes space = scanner.space();
  while (scanner.wants_input()) {
    const Bytes read = as_bytes(text.substr(scanner.read_offset(), std::min(piece, space.size())));
    std::ranges::copy(read, space.begin());
    read.empty() ? scanner.end_input() : scanner.add(read.size());
    if (scanner.wants_input()) space = scanner.space();
    while (const auto line = scanner.next()) held.emplace_back(line->text, scanner.buffer());
  }
  for (const auto& line : held) lines.emplace_back(line.first);
  if (scanner.overlong()) lines.emplace_back(kOverlong);
  return !scanner.overlong();
}

Texts plain_words(std::string_view text) {
  Texts words(1);
  for (const char character : text) {
    if (character != ' ' && (character < '\t' || character > '\r')) {
      words.back() += character;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace

bool scanner_matches_model(std::string_view input) {
  const size_t tasks = choose(input, 5);
  const size_t piece = choose(input, 40);
  const LineScanner::Limits limits{.read_bytes = choose(input, 32),
                                   .line_bytes = choose(input, 256)};
  Texts lines;
  for (size_t task = 0; task < tasks; ++task) {
    const ByteRange range{input.size() * task / tasks, input.size() * (task + 1) / tasks};
    if (range.begin < range.end && !scan(input, range, limits, piece, lines)) break;
  }
  return lines == plain_lines(input, limits.line_bytes);
}

bool words_match_model(std::string_view input) {
  const Texts expected = plain_words(input);
  return std::ranges::all_of(
      std::initializer_list<WordMask>{word_mask_sse, best_word_mask()}, [&](WordMask mask) {
        Texts words;
        for_each_word(input, mask, [&](std::string_view word) { words.emplace_back(word); });
        return words == expected;
      });
}

bool cut_matches_model(std::string_view input) {
  const auto format = static_cast<Format>(choose(input, 3) - 1);  // Raw cannot hold a line feed.
  const size_t block_bytes = choose(input, 64);
  const size_t tear = choose(input, 256) - 1;
  const InputStream stream{0, "source", "default", {"left", "right"}};
  RecordFormatter formatter(format, true);
  std::string file;
  std::vector<size_t> ends{0};
  while (!input.empty()) {
    const size_t cell_bytes = choose(input, 8) - 1;
    const std::string_view cells = input.substr(0, 2 * cell_bytes);
    input.remove_prefix(cells.size());
    std::string payload;
    append_payload({cells.substr(0, cells.size() / 2), cells.substr(cells.size() / 2)}, payload);
    const Lineage lineage;
    formatter.append_record(Tuple(stream, 1, as_bytes(payload), lineage, 0), file);
    ends.push_back(file.size());
  }
  file.resize(file.size() * tear / 255);
  const auto read_at = [&](uint64_t offset, std::span<char> into) {
    std::copy_n(file.data() + offset, into.size(), into.data());
  };
  return whole_records_bytes(format, file.size(), read_at, block_bytes) ==
         *std::prev(std::ranges::upper_bound(ends, file.size()));
}

}  // namespace millrace::components::test
