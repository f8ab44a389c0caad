// Runs a parser's model on its seeds, with seeded damage.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "alloc/bytes.h"
#include "engine/base/files.h"

namespace millrace::test {

inline void mutate(std::string& text, const std::string& donor, std::mt19937& dice) {
  const size_t at = dice() % (text.size() + 1);
  const size_t length = dice() % 8 + 1;
  switch (dice() % 3) {
    case 0:
      text.erase(at, length);
      break;
    case 1:
      text.insert(at, donor.substr(dice() % donor.size(), length));
      break;
    default:
      text.replace(at, 1, 1, static_cast<char>(dice()));
  }
}

inline void expect_on_damaged_seeds(const std::string& directory, bool (*holds)(std::string_view)) {
  std::vector<std::string> seeds;
  for (const auto& entry : std::filesystem::directory_iterator(directory))
    seeds.push_back(read_whole_file(entry.path(), kMiB).value());
  std::ranges::sort(seeds);
  ASSERT_FALSE(seeds.empty()) << directory;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 dice(seed);
    std::string input = seeds[seed % seeds.size()];
    for (size_t edits = seed / seeds.size() % 4; edits > 0; --edits)
      mutate(input, seeds[dice() % seeds.size()], dice);
    ASSERT_TRUE(holds(input)) << directory << ": " << ::testing::PrintToString(input);
  }
}

}  // namespace millrace::test
