#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/base/files.h"
#include "engine/channel/remote/memo.h"
#include "engine/channel/remote/tuple_record.h"
#include "engine/components/hdfs/target.h"
#include "engine/components/kafka/jaas.h"
#include "engine/components/kafka/settings.h"
#include "engine/components/remote/feed.h"
#include "engine/components/sql/address.h"
#include "tests/compat/fixture.h"
#include "tests/engine/components/flume/models.h"
#include "tests/topo/support.h"

namespace millrace::flume::test {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pair;
using Texts = std::map<std::string, std::string>;
using namespace std::chrono_literals;

/// An agent whose sink has these keys, from line 9 on.
Loaded with_sink(const std::string& type, std::initializer_list<std::string> keys) {
  std::string text =
      "a.sources = r\na.channels = c\na.sinks = k\n"
      "a.sources.r.type = seq\na.sources.r.channels = c\na.channels.c.type = memory\n"
      "a.sinks.k.channel = c\na.sinks.k.type = " +
      type;
  for (const std::string& key : keys) text += "\na.sinks.k." + key;
  return load_text(text, "a.conf");
}

Loaded with_property(const std::string& property) {
  return with_sink("org.apache.flume.sink.kafka.KafkaSink",
                   {"kafka.producer." + property, "kafka.bootstrap.servers = localhost:1"});
}

Texts translated(const Loaded& loaded) {
  return kafka::Settings::load(loaded.options("k"), {"properties"}, kafka::Side::producer).native;
}

TEST(HdfsKeys, BecomeOptionsWithTheirUnits) {
  const Loaded loaded = with_sink(
      "hdfs", {"hdfs.path = file:///x", "hdfs.rollInterval = -1", "hdfs.callTimeout = 1500",
               "hdfs.round = true", "hdfs.roundUnit = Minute", "hdfs.roundValue = 15",
               "hdfs.codeC = org.apache.hadoop.io.compress.DefaultCodec"});
  const Options& options = loaded.options("k");
  EXPECT_EQ(options.duration("roll_interval"), 0s);
  EXPECT_EQ(options.duration("request_timeout"), 1500ms);
  EXPECT_EQ(options.duration("round"), 15min);
  EXPECT_EQ(options.text("compression"), "deflate");
  EXPECT_EQ(options.text("file_type"), "sequence");
}

TEST(HdfsKeys, ThatMakeFlumeDropTheSinkAreErrors) {
  const std::string path = "hdfs.path = file:///x";
  EXPECT_THAT(with_sink("hdfs", {"hdfs.fileType = CompressedStream", path}).messages,
              ContainsRegex("a.conf:9: Flume drops.*hdfs.codeC"));
  EXPECT_THAT(with_sink("hdfs", {"hdfs.roundValue = 61", "hdfs.round = true", path}).messages,
              ContainsRegex("a.conf:9: Flume drops.*1 to 60"));
  EXPECT_THAT(with_sink("hdfs", {"hdfs.path = s3n://bucket/x"}).messages,
              ContainsRegex("a.conf:9: .*'s3n' is not supported"));
}

TEST(KafkaProperties, DefaultToLosingNothingAndToJavasPartitions) {
  EXPECT_THAT(translated(with_property("max.request.size = 2000000")),
              IsSupersetOf(Texts{{"acks", "all"},
                                 {"enable.idempotence", "true"},
                                 {"partitioner", "murmur2_random"},
                                 {"message.max.bytes", "2000000"}}));
  EXPECT_FALSE(translated(with_property("acks = 1")).contains("enable.idempotence"));
}

TEST(KafkaProperties, WithNoEquivalentAreNamed) {
  EXPECT_THAT(with_property("interceptor.classes = com.acme.Spy").messages,
              ContainsRegex("a.conf:9: .*'interceptor.classes' has no equivalent"));
  EXPECT_FALSE(with_property("sasl.login.class = com.acme.Login").graph);
  EXPECT_FALSE(with_property("compression.type = rar").graph);
}

TEST(KafkaProperties, TakeALoginFromJaasAndQuoteNoPassword) {
  const std::string start = "sasl.jaas.config = a.PlainLoginModule required username=\"u\" ";
  EXPECT_THAT(translated(with_property(start + "password=\"a; b\";")),
              IsSupersetOf(Texts{{"sasl.username", "u"}, {"sasl.password", "a; b"}}));
  const Loaded torn = with_property(start + "password=\"secret;");
  EXPECT_THAT(torn.messages, ContainsRegex("a.conf:9: a quote is not closed"));
  EXPECT_THAT(torn.messages, Not(HasSubstr("secret")));
}

TEST(KafkaProperties, KeepAPrincipalOutOfTheShellsHands) {
  EXPECT_FALSE(
      with_property("sasl.jaas.config = a.Krb5LoginModule required keyTab=k principal=\"`id`\";")
          .graph);
}

TEST(KafkaProperties, MayHavePemOnOneLine) {
  const std::string digits(70, 'A');
  EXPECT_THAT(translated(with_property("ssl.truststore.certificates = -----BEGIN X----- " + digits +
                                       " -----END X-----")),
              Contains(Pair("ssl.ca.pem", "-----BEGIN X-----\n" + digits.substr(0, 64) +
                                              "\nAAAAAA\n-----END X-----\n")));
}

TEST(Jaas, HasJavasEscapesAndAnyLineEnds) {
  EXPECT_EQ(kafka::read_jaas("// it\rm required a=\"\\101\\b\\q\\400\";").options.at("a"),
            "A\bq 0");
}

TEST(SiteFiles, GiveNewFilesTheirBlockSizeAndPermissions) {
  const auto property = [](const std::string& name, const std::string& value) {
    return "<property name='" + name + "' value='" + value + "'/>";
  };
  const Loaded loaded =
      with_sink("hdfs", {"hdfs.path = swebhdfs://ns/x", "millrace.namenodes = localhost:1"});
  for (const char* const mask : {"027", "u=rwx,g=rx,o="}) {
    hdfs::HadoopConfig config;
    config.add("<c>" + property("dfs.blocksize", "2M") +
                   property("fs.permissions.umask-mode", mask) + "</c>",
               "");
    const hdfs::Target target(loaded.options("k"), config);
    EXPECT_EQ(target.creation, "&blocksize=2097152&permission=640");
    EXPECT_EQ(target.servers, std::vector<std::string>{"https://localhost:1"});
  }
}

TEST(SiteFiles, TakeAFallbackOnlyForAMissingInclude) {
  const topo::test::Scratch scratch;
  scratch.write("core-site.xml",
                "<c xmlns:xi='x'><xi:include href='more.xml'><xi:fallback>"
                "<property name='a' value='fallback'/></xi:fallback></xi:include></c>");
  EXPECT_EQ(hdfs::HadoopConfig::in_directory(scratch.root()).find("a"), "fallback");
  scratch.write("more.xml", "<c><property name='a' value='found'/></c>");
  EXPECT_EQ(hdfs::HadoopConfig::in_directory(scratch.root()).find("a"), "found");
}

TEST(PostgresUrl, WithABadEscapeIsRefusedBeforeLibpqQuotesIt) {
  EXPECT_THROW(sql::Address("postgresql://u:s3cr%zt@h/d"), OptionError);
}

TEST(JdbcUrl, BecomesLibpqsKeywords) {
  const Texts keywords =
      sql::Address("jdbc:postgresql://a:1,b/my+db?password=p%26q&ssl=true&currentSchema=s+t")
          .keywords;
  EXPECT_THAT(keywords, Contains(Pair("dbname", "postgresql://a:1,b/my%20db")));
  EXPECT_THAT(keywords, Contains(Pair("password", "p&q")));
  EXPECT_THAT(keywords, Contains(Pair("sslmode", "verify-full")));
  EXPECT_THAT(keywords, Contains(Pair("options", " -c search_path=s\\ t")));
  EXPECT_THROW(sql::Address("jdbc:postgresql://a/b?socketFactory=x"), OptionError);
}

TEST(RemoteNotes, OfVersion1AreRead) {
  EXPECT_EQ(remote::offsets_in(compat::fixture("kafka_offsets_v1/offsets")),
            (remote::Offsets{{"logs/0", 41}, {"logs/12", 5'000'000'000}}));
  EXPECT_EQ(channel::Memo::decode(compat::fixture("memo_v1/memo")),
            (channel::Memo{true, {"headers", "body"}, {{"lines", "7"}}}));
}

TEST(KafkaTupleRecord, OfVersion1IsReadAndWritten) {
  const std::string stored = compat::fixture("kafka_tuple_v1/record");
  const std::string payload = compat::fixture("payload_v1/payload");
  EXPECT_EQ(channel::payload_of_tuple_record(stored, 13), payload);
  EXPECT_THROW(channel::payload_of_tuple_record(stored, 12), std::runtime_error);
  EXPECT_THROW(channel::payload_of_tuple_record('\2' + payload, 13), std::runtime_error);
  std::string record;
  channel::make_tuple_record(as_bytes(payload), record);
  EXPECT_EQ(record, stored);
}

TEST(RemoteNotes, OfALaterVersionAreRefused) {
  EXPECT_THROW(remote::offsets_in("2\n"), std::runtime_error);
  EXPECT_THROW(channel::Memo::decode('\2' + compat::fixture("memo_v1/memo").substr(1)),
               std::runtime_error);
}

}  // namespace
}  // namespace millrace::flume::test
