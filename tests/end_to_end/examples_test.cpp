// The C++ examples, as programs.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/end_to_end/sandbox.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr const char* kCounts =
    "corn\t1\ngrinds\t1\nriver\t1\nstone\t2\nthe\t6\nturns\t2\nwheel\t2\n";

class Examples : public Sandbox {
 protected:
  Examples() { std::filesystem::create_directory_symlink(MILLRACE_EXAMPLES, directory / "bin"); }
};

TEST_F(Examples, WordCountRunsByDefault) {
  EXPECT_EQ(must("bin/word_count | sort"), kCounts);
  EXPECT_EQ(must("bin/word_count run | sort"), kCounts);
  EXPECT_EQ(must("bin/word_count --fresh --report report.json | sort"), kCounts);
  EXPECT_EQ(nlohmann::json::parse(read("report.json"))["tuples"], 3);
}

TEST_F(Examples, WordCountCrossesTwoNodes) {
  EXPECT_EQ(must("bin/word_count_two_nodes | sort"), kCounts);
  EXPECT_EQ(must("bin/word_count_two_nodes --node reader &\n"
                 "bin/word_count_two_nodes --node counter | sort\nwait $!"),
            kCounts);
}

TEST_F(Examples, AProgramChecksAndPlans) {
  EXPECT_THAT(must("bin/word_count check"), StartsWith("word-count is valid: 4 components"));
  EXPECT_EQ(nlohmann::json::parse(must("bin/word_count plan --json"))["executors"].size(), 6U);
  EXPECT_THAT(must("bin/word_count --help"), HasSubstr("check"));
}

TEST_F(Examples, AProgramRefusesBadUsage) {
  for (const auto& [arguments, message] : {std::pair{"chekc", "word_count: there is no command"},
                                           {"--node locl", "did you mean 'local'?"},
                                           {"--set a=b", "--set"},
                                           {"run a.yaml", "a.yaml"}}) {
    const Result result = run(std::string("bin/word_count ") + arguments);
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_THAT(result.err, HasSubstr(message));
    EXPECT_EQ(result.out, "");
  }
}

TEST_F(Examples, UpperCaseEmitsEachWord) {
  EXPECT_EQ(must(R"(printf ' mill  race\n\nWeir\t2 été' | bin/upper_case)"),
            "MILL\nRACE\nWEIR\n2\néTé\n");
}

TEST_F(Examples, RollingTopEndsWithTheTopTen) {
  std::string text;
  std::string top;
  for (int rank = 1; rank <= 12; ++rank) {
    const std::string word(1, static_cast<char>('n' - rank));
    for (int i = rank; i < 20; ++i) text += word + (i % 3 == 0 ? "\n" : " ");
    if (rank <= 10)
      top += std::to_string(rank) + '\t' + word + '\t' + std::to_string(20 - rank) + '\n';
  }
  write("words.txt", text);
  EXPECT_EQ(must("bin/rolling_top <words.txt | tail -n 10"), top);
}

TEST_F(Examples, TheTutorialQuotesThem) {
  const std::string tutorial = read(MILLRACE_SOURCE_DIR "/docs/tutorial.md");
  const auto blocks_of = [&](const std::string& language) {
    const std::string fence = "```" + language + '\n';
    std::vector<std::string> blocks;
    for (size_t at = tutorial.find(fence); at != std::string::npos; at = tutorial.find(fence, at)) {
      at += fence.size();
      blocks.push_back(tutorial.substr(at, tutorial.find("```", at) - at));
    }
    EXPECT_FALSE(blocks.empty()) << language;
    return blocks;
  };
  const std::string code = must("cat word_count*.h word_count*.cpp");
  for (const std::string& block : blocks_of("cpp")) EXPECT_THAT(code, HasSubstr(block));
  write("count.yaml", blocks_of("yaml").at(0));
  const std::string counts =
      must("echo the river turns the wheel | millrace run count.yaml --set input=- | sort");
  EXPECT_THAT(tutorial, HasSubstr("```\n" + counts + "```"));
}

TEST_F(Examples, CheckRefusesAGroupingThatNothingProvides) {
  write("t.yaml",
        "spouts: {in: {type: lines, path: t.yaml}}\nbolts:\n"
        "  out: {type: discard, from: {component: in, grouping: custom, custom: mine}}\n");
  const Result result = run("millrace check t.yaml");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, StartsWith("t.yaml:3: "));
}

}  // namespace
}  // namespace millrace::testing
