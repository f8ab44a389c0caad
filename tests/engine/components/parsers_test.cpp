#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "engine/components/files/json_text.h"
#include "tests/engine/components/models.h"

namespace millrace::components::test {
namespace {

using namespace std::string_view_literals;
using Random = std::mt19937;

/// Runs of the given pieces, of the letter x, and of any byte.
std::string random_text(Random& random, const std::vector<std::string_view>& pieces) {
  std::string text;
  for (size_t left = random() % 60; left > 0; --left) {
    const size_t choice = random() % (pieces.size() + 2);
    if (choice < pieces.size()) {
      text += pieces[choice];
    } else if (choice == pieces.size()) {
      text.append(random() % 8 == 0 ? random() % 150 : random() % 6, 'x');
    } else {
      text += static_cast<char>(random());
    }
  }
  return text;
}

std::string random_choices(Random& random, size_t count) {
  std::string choices(count, '\0');
  for (char& choice : choices) choice = static_cast<char>(random());
  return choices;
}

TEST(Parsers, ScannerMatchesAPlainLoop) {
  for (unsigned seed = 0; seed < 20'000; ++seed) {
    Random random(seed);
    std::string input = random_choices(random, 4);
    if (seed % 3 == 0) input += "\xEF\xBB\xBF";
    input += random_text(random, {"\n", "\r\n", "\r", "\xEF\xBB\xBF"});
    ASSERT_TRUE(scanner_matches_model(input)) << "seed " << seed;
  }
}

TEST(Parsers, WordsMatchAPlainLoopAndStayWithinTheText) {
  constexpr size_t kPage = 4096;
  auto* const pages =
      static_cast<char*>(mmap(nullptr, 3 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + kPage, kPage, PROT_READ | PROT_WRITE), 0);
  for (unsigned seed = 0; seed < 20'000; ++seed) {
    Random random(seed);
    const std::string text =
        random_text(random, {" ", "\t\n", "\v", "\f", "\r", "\0"sv, "\xA0", "\x89"})
            .substr(0, kPage);
    // Against one unreadable page or the other.
    char* const start = pages + (seed % 2 == 0 ? kPage : 2 * kPage - text.size());
    std::ranges::copy(text, start);
    ASSERT_TRUE(words_match_model({start, text.size()})) << "seed " << seed;
  }
  munmap(pages, 3 * kPage);
}

TEST(Parsers, ATornFileIsCutAfterItsLastWholeRecord) {
  for (unsigned seed = 0; seed < 10'000; ++seed) {
    Random random(seed);
    std::string input = random_choices(random, 3);
    input += random_text(random, {"\n", "\"", ",", "\\", "\r", "="});
    ASSERT_TRUE(cut_matches_model(input)) << "seed " << seed;
  }
}

TEST(Parsers, AnyTextBecomesTheJsonStringThatAnotherEncoderMakes) {
  for (unsigned seed = 0; seed < 5'000; ++seed) {
    Random random(seed);
    const std::string text = random_text(random, {"\"\\", "é", "€", "😀", "\xE0", "\xED", "\xF0",
                                                  "\xF4", "\x80", "\x90", "\xA0", "\xC0"});
    std::string ours;
    append_json_string(text, ours);
    const std::string theirs =
        nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    ASSERT_EQ(nlohmann::json::parse(ours), nlohmann::json::parse(theirs)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace millrace::components::test
