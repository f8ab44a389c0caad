#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "engine/agent/takeover.h"
#include "tests/engine/components/flume/models.h"
#include "tests/topo/support.h"
#include "topo/yaml_writer.h"

namespace millrace::flume::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// Eight lines.
const std::string kAgent =
    "a.sources = r\na.channels = c\na.sinks = k\n"
    "a.sources.r.type = seq\na.sources.r.channels = c\na.channels.c.type = memory\n"
    "a.sinks.k.type = null\na.sinks.k.channel = c\n";
const std::string kStatic =
    "a.sources.r.interceptors = i\na.sources.r.interceptors.i.type = static\n";

Loaded with(const std::string& lines) { return load_text(kAgent + lines, "a.conf"); }

const topo::Component& of_type(const Loaded& loaded, std::string_view type) {
  if (!loaded.graph) throw std::invalid_argument(loaded.messages);
  for (const topo::Component& component : loaded.graph->components) {
    if (component.spec->type == type) return component;
  }
  throw std::out_of_range(std::string(type));
}

std::string value_of(const std::string& rest) {
  return of_type(with(kStatic + "a.sources.r.interceptors.i.value" + rest), "static")
      .options.text("value");
}

TEST(FlumeFile, IsReadAsJavaReadsProperties) {
  EXPECT_EQ(with("").messages, "");
  EXPECT_EQ(value_of(":x"), "x");
  EXPECT_EQ(value_of("   x = y  "), "x = y");
  EXPECT_EQ(value_of("=a\\\r\n   #b\\\r  c"), "a#bc");
  EXPECT_EQ(value_of("=a\\\\\n! a comment \\"), "a\\");
  EXPECT_EQ(value_of("=\\u00e9\\ud83d\\ude00\\t\\q"), "é😀\tq");
  EXPECT_EQ(value_of("=caf\xe9"), "café");
  EXPECT_EQ(value_of("=a # b"), "a # b");
  EXPECT_THAT(with("a.x = \\u12").messages, HasSubstr("a.conf:9: "));
}

TEST(FlumeFile, EachSecretOfAFilterIsConvertedToAVariableOfItsOwn) {
  topo::flume::Agent agent;
  load_text(kAgent + kStatic +
                "a.configfilters = f g\n"
                "a.configfilters.f.type = external\na.configfilters.f.command = one\n"
                "a.configfilters.g.type = external\na.configfilters.g.command = two\n"
                "a.sources.r.interceptors.i.value = ${f['db/pw']} ${g['db/pw']} ${f['db/pw']} "
                "${f['']} ${f['a-b.c']}\n",
            "a.conf", &agent);
  const Loaded converted = load_text(topo::write_yaml(agent.draft), "a.yaml", nullptr,
                                     {"db_pw=F", "db_pw_2=G", "secret=S", "a-b.c=A"});
  EXPECT_EQ(of_type(converted, "static").options.text("value"), "F G F S A");
}

TEST(FlumesChannel, ThatIsOutOfReachIsNotCountedAsEmpty) {
  const topo::test::Scratch scratch;
  const topo::flume::ChannelStore store{"c", {}, scratch.root(), {scratch.path("data")}};
  EXPECT_EQ(agent::count_undelivered(store), 0);
  std::filesystem::create_symlink("data", scratch.path("data"));
  EXPECT_EQ(agent::count_undelivered(store), std::nullopt);
}

TEST(FlumeFile, MayBeSavedWithABomAndCrLf) {
  std::string saved = "\xef\xbb\xbf";
  for (const char c : kAgent) saved += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  EXPECT_EQ(of_type(load_text(saved, "a.conf"), "seq").name, "r");
}

TEST(FlumeFile, NamesAnUnknownClassAndHowToMapIt) {
  const Loaded loaded = with("a.sinks.k.type = com.acme.Sink\n");
  EXPECT_FALSE(loaded.graph);
  EXPECT_THAT(loaded.messages, ContainsRegex("a.conf:9: .*com.acme.Sink.*--map"));
}

TEST(FlumeFile, FileRollKeysWithoutTheirPrefixAreCarriedOut) {
  const Loaded loaded =
      with("a.sinks.k.type = file_roll\na.sinks.k.directory = /o\na.sinks.k.rollInterval = 7\n");
  EXPECT_EQ(loaded.options("k").text("dir"), "/o");
  EXPECT_EQ(loaded.options("k").duration("roll_interval"), std::chrono::seconds(7));
  EXPECT_THAT(loaded.messages, ContainsRegex("a.conf:10: warning: .*sink.directory"));
}

TEST(FlumeFile, ASourceThatMisnamesTheOnlyChannelPutsIntoIt) {
  const Loaded loaded = with("a.sources.r.channels = r\n");
  EXPECT_TRUE(loaded.graph);
  EXPECT_THAT(loaded.messages, ContainsRegex("a.conf:9: warning: .*write 'c'"));
}

TEST(FlumeFile, NoSinkOrChannelIsRevivedOnAGuess) {
  EXPECT_NO_THROW(of_type(with("a.sinks =\n"), "hold"));
  const Loaded retired = with("a.sources.r.channels = c old\na.channels.old.type = memory\n");
  EXPECT_EQ(retired.graph.value().components.size(), 3);
}

TEST(FlumeFile, WhatFlumeToleratesRuns) {
  const std::string roll = "a.sinks.k.type = file_roll\na.sinks.k.sink.directory = /o\n";
  EXPECT_EQ(with(roll + "a.sinks.k.sink.rollInterval = -1")
                .options("k")
                .duration("roll_interval")
                .count(),
            0);
  const Loaded avro = with(
      "a.sinks.k.type = avro\na.sinks.k.hostname = h\na.sinks.k.port = 1\n"
      "a.sinks.k.compression-type = gzip\na.sinks.k.compression-level = "
      "10\na.sinks.k.connect-timeout = 30s\n");
  EXPECT_EQ(avro.options("k").text("compression"), "none");
  EXPECT_EQ(avro.options("k").duration("connect_timeout"), std::chrono::seconds(20));
  const Loaded syslog = with(
      "a.sources.r.type = syslogtcp\na.sources.r.port = 1\na.sources.r.keepFields = hostname "
      "facility\n");
  EXPECT_EQ(syslog.options("r").list("keep_fields"), std::vector<std::string>{"hostname"});
}

TEST(FlumeFile, APatternThatLosesABackslashIsNamed) {
  EXPECT_THAT(with("a.sources.r.interceptors = i\na.sources.r.interceptors.i.type = "
                   "regex_filter\na.sources.r.interceptors.i.regex = ^\\d+\n")
                  .messages,
              ContainsRegex("a.conf:11: warning: .*backslash"));
}

TEST(FlumeFile, OnlyAPatternMayHoldANul) {
  const std::string step = "a.sources.r.interceptors = i\na.sources.r.interceptors.i.";
  const Loaded pattern =
      with(step + "type = regex_filter\na.sources.r.interceptors.i.regex = a\\u0000b\n");
  EXPECT_EQ(of_type(pattern, "regex_filter").options.text("regex"), "a\\x00b");
  EXPECT_THAT(with(step + "type = static\na.sources.r.interceptors.i.value = a\\u0000b\n").messages,
              HasSubstr("a.conf:11: 'value' cannot hold a NUL"));
}

TEST(FlumeFile, ALoneTabIsAPattern) {
  const Loaded loaded = with(
      "a.sources.r.interceptors = i\na.sources.r.interceptors.i.type = search_replace\n"
      "a.sources.r.interceptors.i.searchPattern = \\t\na.sources.r.interceptors.i.replaceString = "
      ";\n");
  EXPECT_EQ(of_type(loaded, "search_replace").options.text("regex"), "\t");
  EXPECT_THAT(loaded.messages, HasSubstr("a.conf:11: warning: "));
}

TEST(FlumeFile, AMappingNamedDefaultAnUnlistedChannelAndAnUnlistedSinkAreCarriedOut) {
  const Loaded loaded = with(
      "a.channels = c d\na.channels.d.type = memory\na.sources.r.selector.type = multiplexing\n"
      "a.sources.r.selector.mapping.x = c\na.sources.r.selector.mapping.default = d\n"
      "a.sinks.rest.type = logger\na.sinks.rest.channel = d\n");
  EXPECT_EQ(of_type(loaded, "multiplexing").options.list("default"), std::vector<std::string>{"d"});
  EXPECT_EQ(of_type(loaded, "logger").name, "rest");
  EXPECT_THAT(loaded.messages, ContainsRegex("a.conf:13: warning: .*selector.default"));
  EXPECT_THAT(loaded.messages, ContainsRegex("a.conf:14: warning: .*'rest'"));
}

TEST(FlumeFile, FileChannelsThatShareADirectoryBothRun) {
  const Loaded loaded = with(
      "a.channels = c d\na.sources.r.channels = c d\n"
      "a.channels.c.type = file\na.channels.c.dataDirs = /data\na.channels.c.checkpointDir = /c\n"
      "a.channels.d.type = file\na.channels.d.dataDirs = /data\na.channels.d.checkpointDir = /d\n");
  EXPECT_TRUE(loaded.graph);
  EXPECT_THAT(loaded.messages, HasSubstr("a.conf:15: warning: "));
}

}  // namespace
}  // namespace millrace::flume::test
