// What must hold of the readers of spooled and tailed files.
#include <fcntl.h>

#include <algorithm>

#include "engine/components/flume/sources/deserializers.h"
#include "engine/components/flume/sources/tail_positions.h"
#include "engine/components/remote/text.h"
#include "tests/engine/components/flume/models.h"
#include "tests/topo/support.h"

namespace millrace::flume::test {
namespace {

Options spooling(const std::string& yaml) {
  return source_options("type: spooldir, dir: in, " + yaml);
}

/// All the bodies in a row. Each read must get further.
std::string spooled(const Options& options, const OpenFile& file) {
  const std::unique_ptr<Deserializer> reader = make_deserializer(options, file);
  Headers headers;
  EventBatch events;
  uint64_t offset = 0;
  while (const std::optional<uint64_t> next = reader->read(offset, headers, events)) {
    if (*next <= offset) throw std::logic_error("the reader is stuck");
    offset = *next;
  }
  std::string bodies;
  events.for_each([&](const Event& event) { bodies += event.body; });
  return bodies;
}

/// Cutting long lines loses and changes nothing, in any character set.
bool lines_are_whole(std::string_view input, const OpenFile& file) {
  static const auto kPairs = [] {
    std::vector<std::pair<Options, Options>> pairs;
    for (const std::string charset : {"UTF-8", "UTF-16", "UTF-32", "Shift_JIS"}) {
      const std::string common = "on_bad_bytes: replace, input_charset: " + charset;
      pairs.emplace_back(spooling(common), spooling(common + ", max_line_chars: 3"));
    }
    return pairs;
  }();
  static const Options kKeeping = spooling("on_bad_bytes: keep, max_line_chars: 3");
  std::string joined(input);
  std::erase(joined, '\n');
  return spooled(kKeeping, file) == joined && std::ranges::all_of(kPairs, [&](const auto& pair) {
           return spooled(pair.first, file) == spooled(pair.second, file);
         });
}

bool is_read_or_refused(const Options& options, const OpenFile& file) try {
  spooled(options, file);
  return true;
} catch (const std::runtime_error& error) {
  return *error.what() != '\0';
}

bool spool_file(std::string_view input) {
  static const topo::test::Scratch kScratch;
  static const Options kStrict = spooling("input_charset: UTF-16, output_charset: ISO-8859-1");
  const std::string path = kScratch.write("file", input);
  const OpenFile file{open_file(path, O_RDONLY), path};
  return lines_are_whole(input, file) && is_read_or_refused(kStrict, file);
}

/// Flume's file and ours, with 0xfe between them. Damage is told, and is no failure.
bool tail_positions(std::string_view input) try {
  static const topo::test::Scratch kScratch;
  const std::string path = kScratch.write("positions", remote::take_until('\xfe', input));
  kScratch.write("positions.millrace", input);
  std::vector<std::string> problems;
  const std::vector<TailPosition> positions = TailPositions(path).load(problems);
  return problems.size() <= 1 && TailPositions(path).load(problems) == positions;
} catch (const std::runtime_error& error) {
  return std::string_view(error.what()).starts_with("a later Millrace");
}

}  // namespace

std::map<std::string, Model> spool_models() {
  return {{"spool_file", spool_file}, {"tail_positions", tail_positions}};
}

}  // namespace millrace::flume::test
