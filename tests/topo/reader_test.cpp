#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <random>

#include "tests/topo/support.h"
#include "topo/source_text.h"

namespace millrace::topo::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string tuned(std::string_view line) {
  return with_bolts(fmt::format("  b:\n    type: tune\n    from: in\n    {}\n", line));
}

Options options(std::string_view line, const Variables& variables = {}) {
  return named(graph_of(tuned(line), variables), "b").options;
}

std::string label(std::string_view value, const Variables& variables = {}) {
  return options(fmt::format("label: {}", value), variables).text("label");
}

std::string repeated(std::string_view text, size_t times) {
  std::string result;
  for (size_t i = 0; i < times; ++i) result += text;
  return result;
}

TEST(Values, ReadInAnyCase) {
  EXPECT_TRUE(options("flag: YES").boolean("flag"));
  EXPECT_FALSE(options("flag: False").boolean("flag"));
  EXPECT_EQ(options("whole: 1_000").integer("whole"), 1000);
  EXPECT_EQ(options("whole: -5").integer("whole"), -5);
  EXPECT_EQ(options("whole: 010").integer("whole"), 10);
  EXPECT_EQ(options("ratio: 2.5e3").number("ratio"), 2500);
  EXPECT_EQ(options("every: 250us").duration("every"), 250us);
  EXPECT_EQ(options("every: 0.3 S").duration("every"), 300ms);
  EXPECT_EQ(options("room: 64mib").integer("room"), 64 << 20);
  EXPECT_EQ(options("room: 2KB").integer("room"), 2000);
}

TEST(Values, AnEmptyOneTakesTheDefault) {
  const Options read = options("every: ${every:-}");
  EXPECT_EQ(read.duration("every"), 1s);
  EXPECT_FALSE(read.is_explicit("every"));
  EXPECT_FALSE(read.has("room"));
  EXPECT_EQ(options("every: 2s").where("every").line, 7);
}

TEST(Values, DoubtfulOnesAreRefused) {
  for (const char* line : {"flag: 2", "whole: 1,000", "whole: 1.000", "whole: 0x10", "whole: -6",
                           "ratio: nan", "ratio: inf", "ratio: 1e999", "ratio: -1", "every: 5",
                           "every: s", "every: -1s", "every: 1ns", "every: 999999999d", "room: 64M",
                           "room: 4096", "room: 99999999TiB", "label: [a]"}) {
    EXPECT_THAT(problems(tuned(line)), ElementsAre(testing::StartsWith("t:7: '"))) << line;
  }
}

TEST(Variables, AreReplacedInsideValues) {
  EXPECT_EQ(label("a${x}b${x}", {{"x", "1"}}), "a1b1");
  EXPECT_EQ(label("${x:-d:-e}"), "d:-e");
  EXPECT_EQ(label("${x:-d}", {{"x", ""}}), "d");
  EXPECT_EQ(label("$${x} $5 $$"), "${x} $5 $$");
}

TEST(Variables, StayText) {
  const std::string value = "${y} $${ ]}\n  evil: [*a, '\"";
  EXPECT_EQ(label("${x}", {{"x", value}, {"y", "no"}}), value);
}

TEST(Variables, ComeFromTheEnvironment) {
  ASSERT_EQ(setenv("MILLRACE_TEST_SET", "v", 1), 0);
  EXPECT_EQ(label("${env:MILLRACE_TEST_SET}${env:MILLRACE_TEST_UNSET:-w}"), "vw");
  EXPECT_THAT(problems(tuned("label: ${env:MILLRACE_TEST_UNSET}")),
              ElementsAre(HasSubstr("export MILLRACE_TEST_UNSET=...")));
}

TEST(Variables, AMissingOneIsOneErrorWhereverItIs) {
  const std::string text = "nodes: ${x}\n" + with_bolts(R"(  a: ${x}
  b: {type: "${x}", from: a}
  c: {type: count, from: "${x}", by: ["${x}"], tasks: "${x}", node: "${x}"})");
  EXPECT_THAT(
      problems(text),
      ElementsAre("t:1: variable 'x' is not set; pass --set x=..., or write ${x:-default}"));
}

TEST(Variables, AnUnusedOneIsAWarning) {
  EXPECT_THAT(
      problems(tuned("label: ${input:-a}"), {{"inptu", "b"}}),
      ElementsAre("t: warning: --set 'inptu' is not used by the file; did you mean 'input'?"));
}

TEST(Yaml, AnchorsAndMergesWork) {
  const Graph graph =
      graph_of(with_bolts(R"(  a: &a {type: tune, from: &source in, whole: 1, tasks: 2}
  b: {whole: 2, <<: [{tasks: 3}, *a]}
  c: *a
  d: {type: pass, from: *source})"));
  EXPECT_EQ(named(graph, "b").options.integer("whole"), 2);
  EXPECT_EQ(named(graph, "b").tasks.count, 3);
  EXPECT_EQ(named(graph, "c").tasks.count, 2);
  EXPECT_EQ(graph.edges.size(), 4);
}

TEST(Yaml, MarkersAndHarmlessTabsWork) {
  EXPECT_EQ(graph_of("%YAML 1.2\n---\nname:\tx\t# c\n" + tuned("") + "...\n").name, "x");
  EXPECT_EQ(label("|\n      a\n      \tb"), "a\n\tb\n");
  EXPECT_EQ(
      graph_of("{\n\t\"spouts\": {\n\t\t\"n\": {\"type\": \"numbers\"}\n\t}\n}").components.size(),
      1);
}

std::string widened(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const std::string pair = {static_cast<char>(unit >> 8), static_cast<char>(unit & 0xff)};
    bytes += is_big_endian ? pair : std::string(pair.rbegin(), pair.rend());
  }
  return bytes;
}

TEST(Encodings, AllGiveTheSameValueOnTheSameLine) {
  const std::u16string wide = u"spouts:\r\n  in:\r\n    type: lines\r\n    path: é😀\r\n";
  for (const std::string& bytes :
       {std::string("\xef\xbb\xbfspouts:\r\n  in:\r\n    type: lines\r\n    path: é😀\r\n"),
        std::string("spouts:\r  in:\r    type: lines\r    path: é😀"), widened(wide, true),
        widened(wide, false), widened(u"\ufeff" + wide, true), widened(u"\ufeff" + wide, false)}) {
    const Options read = named(graph_of(bytes), "in").options;
    EXPECT_EQ(read.text("path"), "é😀");
    EXPECT_EQ(read.where("path").line, 4);
  }
  EXPECT_THAT(problems(widened(wide, false) + "x"),
              ElementsAre(HasSubstr("t:5: the text is not valid UTF-16")));
}

TEST(Limits, RefuseWhatWouldExhaustMemory) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(problems(bomb), ElementsAre(HasSubstr("more than 200000 values")));
  EXPECT_THAT(problems("a: &a " + repeated("x", 100'000) + "\nb: [" + repeated("*a,", 100) + "]"),
              ElementsAre(HasSubstr("8 MiB")));
  EXPECT_THAT(problems(tuned("label: " + repeated("${x}", 100)), {{"x", repeated("x", 100'000)}}),
              ElementsAre(HasSubstr("8 MiB")));
  EXPECT_THAT(problems(repeated("[", 10'000)), ElementsAre(HasSubstr("more than 32 deep")));
  EXPECT_THAT(problems(repeated("- ", 10'000)), ElementsAre(HasSubstr("more than 32 deep")));
  EXPECT_THAT(problems(repeated("#", kMaxFileBytes + 1)),
              ElementsAre(HasSubstr("larger than 1 MiB")));
}

TEST(Limits, CutALongListOfProblems) {
  std::string text = tuned("");
  for (int i = 0; i < 500; ++i) text += fmt::format("key{}: 1\n", i);
  const std::vector<std::string> reported = problems(text);
  EXPECT_EQ(reported.size(), kMaxDiagnostics + 1);
  EXPECT_THAT(reported.back(), HasSubstr("more than 100 problems"));
}

TEST(Limits, NeverLetWarningsHideAnError) {
  Diagnostics diagnostics;
  for (int line = 1; line < 500; ++line) diagnostics.warning({"t", line}, "odd", "look");
  diagnostics.error({"t", 500}, "wrong", "mend it");
  EXPECT_THAT(messages(diagnostics), testing::Contains("t:500: wrong; mend it"));
}

TEST(Messages, QuoteTextSafely) {
  EXPECT_EQ(in_quotes("a\n\x1b\xff é\xc2\x9b"), "'a\\n\\x1b\\xff é\\xc2\\x9b'");
  EXPECT_EQ(in_quotes("x" + repeated("é", 500)),
            "'x" + repeated("é", 24) + "..." + repeated("é", 25) + "'");
}

TEST(Mutations, GiveAGraphOrALocatedError) {
  Diagnostics diagnostics;
  const std::string original =
      read_source_file(example_path("wordcount-two-nodes.yaml"), diagnostics).value();
  const Variables variables = {{"input", "i"}, {"output", "o"}, {"data", "d"}};
  constexpr std::string_view kNoise = "{}[]:,-&*!|>'\"#$?\n\t x0";
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    std::string text = original;
    for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
      const size_t at = random() % text.size();
      const size_t cut = random() % 8;
      text.replace(at, cut, random() % 2, kNoise[random() % kNoise.size()]);
    }
    for (const std::string& message : problems(text, variables)) {
      ASSERT_THAT(message, testing::MatchesRegex("t(:[0-9]+|: warning): [^\n]+; [^\n]+")) << seed;
    }
  }
}

}  // namespace
}  // namespace millrace::topo::test
