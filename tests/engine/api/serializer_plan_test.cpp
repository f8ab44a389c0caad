#include "engine/runtime/serializer_plan.h"

#include <gmock/gmock.h>

#include "engine/api/component.h"
#include "tests/engine/api/packed_samples.h"
#include "tests/topo/support.h"

namespace millrace::runtime {
namespace {

using sample::Money;
using sample::MoneyCodec;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class SerializerPlanTest : public ::testing::Test {
 protected:
  /// The spout `in` is on line 3, and `rest` starts on line 4.
  std::vector<std::string> problems(const std::string& config, const std::string& spout_config,
                                    const std::string& rest) {
    const std::string text = "config: {" + config + "}\nspouts:\n  in: {type: source, config: {" +
                             spout_config + "}}\n" + rest;
    Diagnostics diagnostics;
    const auto graph = topo::read_yaml(text, "t", {}, catalog(), diagnostics);
    if (graph) plan = plan_serializers(*graph, sources, diagnostics);
    return topo::test::messages(diagnostics);
  }

  std::string method_of(size_t component) const {
    return plan.by_component.at(component)->own().at(0)->method();
  }

  static topo::Catalog catalog() {
    topo::Catalog specs;
    const auto add = [&](const char* type, Role role, const Fields& carried) {
      ComponentSpec spec{.type = type, .role = role};
      if (role != Role::channel) {
        spec.outputs = [=](const Options&) {
          return std::vector<StreamSpec>{{.fields = {"money"}, .carried = carried}};
        };
      }
      specs.push_back(std::make_shared<ComponentSpec>(spec));
    };
    add("source", Role::spout, {});
    add("queue", Role::channel, {});
    add("user", Role::bolt, {});
    add("plain", Role::bolt, {});
    add("sieve", Role::bolt, {"money"});
    return specs;
  }

  const std::shared_ptr<const Serializer> one = serializer_for<Money, MoneyCodec<1>>();
  const std::shared_ptr<const Serializer> two = serializer_for<Money, MoneyCodec<2>>();
  SerializerSources sources{.named = {{"one", one}, {"two", two}}, .plain_types = {"plain"}};
  SerializerPlan plan;
};

const std::string kUser = "bolts:\n  end: {type: user, from: in}\n";
const std::string kPlain = "bolts:\n  end: {type: plain, from: in}\n";

TEST_F(SerializerPlanTest, EachLayerOverridesTheOneBefore) {
  ASSERT_THAT(problems("serializers: [one]", "", kPlain), IsEmpty());
  EXPECT_EQ(method_of(0), one->method());
  sources.topology = {two};
  ASSERT_THAT(problems("serializers: [one]", "", kPlain), IsEmpty());
  EXPECT_EQ(method_of(0), two->method());
  sources.by_type["source"] = {one};
  ASSERT_THAT(problems("", "", kPlain), IsEmpty());
  EXPECT_EQ(method_of(0), one->method());
  EXPECT_EQ(method_of(1), two->method());
  ASSERT_THAT(problems("", "serializers: [two]", kPlain), IsEmpty());
  EXPECT_EQ(method_of(0), two->method());
  sources.by_component["in"] = {one};
  ASSERT_THAT(problems("", "serializers: [two]", kPlain), IsEmpty());
  EXPECT_EQ(method_of(0), one->method());
}

TEST_F(SerializerPlanTest, UnknownNamesAreRefusedOrSkipped) {
  EXPECT_THAT(problems("serializers: [onee]", "", kUser),
              ElementsAre("t:1: unknown serializer 'onee'; did you mean 'one'?"));
  EXPECT_THAT(
      problems("skip_missing_serializers: true", "serializers: [onee, two]", kUser),
      ElementsAre("t:3: warning: unknown serializer 'onee' is skipped; did you mean 'one'?"));
  EXPECT_EQ(method_of(0), two->method());
  EXPECT_THAT(problems("serializers: [one, two]", "", kUser),
              ElementsAre(HasSubstr("t:1: 'two' is the second serializer of sample::Money")));
}

TEST_F(SerializerPlanTest, EndsThatDisagreeAreRefused) {
  EXPECT_THAT(problems("serializers: [one]", "serializers: [two]", kUser),
              ElementsAre("t:3: 'in' packs sample::Money by 'money' version 2, but 'end' reads it "
                          "by 'money' version 1; register the same serializer for both"));
}

TEST_F(SerializerPlanTest, ChannelsAndCarriersAreSeenThrough) {
  const auto chain = [](const std::string& middle, const std::string& last) {
    return "channels:\n  log: {type: queue, from: in}\nbolts:\n  mid: {type: " + middle +
           ", from: log}\n  end: {type: user, from: mid, config: {serializers: [" + last + "]}}\n";
  };
  EXPECT_THAT(problems("serializers: [one]", "serializers: [two]", chain("sieve", "two")),
              IsEmpty());
  EXPECT_THAT(
      problems("", "serializers: [two]", chain("sieve", "one")),
      ElementsAre(HasSubstr("t:8: 'in' packs sample::Money by 'money' version 2, but 'end'")));
  EXPECT_THAT(problems("", "serializers: [two]", chain("user", "one")), IsEmpty());
}

TEST_F(SerializerPlanTest, SendersToOneKeyedBoltMustAgree) {
  const auto joined = [](const std::string& grouping) {
    return "  other: {type: source, config: {serializers: [two]}}\nbolts:\n  end:\n"
           "    type: plain\n    from:\n      - {component: in" +
           grouping + "}\n      - {component: other" + grouping + "}\n";
  };
  EXPECT_THAT(problems("serializers: [one]", "", joined("")), IsEmpty());
  EXPECT_THAT(problems("serializers: [one]", "", joined(", grouping: fields, fields: [money]")),
              ElementsAre(HasSubstr("which 'end' also groups by field")));
}

TEST_F(SerializerPlanTest, AReaderWithNoSerializerUsesTheWriters) {
  ASSERT_THAT(problems("", "serializers: [two]", kUser), IsEmpty());
  const Packed packed = pack(plan.by_component[0].get(), Money(5));
  EXPECT_EQ(unpack<Money>(plan.by_component[1].get(), packed).cents(), 5);
}

TEST_F(SerializerPlanTest, TheDigestFollowsWhatIsPackedAndHow) {
  const auto digest = [&](const std::string& config, const std::string& spout_config) {
    EXPECT_THAT(problems(config, spout_config, kUser), IsEmpty());
    return plan.digest;
  };
  const uint64_t first = digest("serializers: [one]", "");
  EXPECT_NE(first, digest("", ""));
  EXPECT_NE(first, digest("serializers: [two]", ""));
  EXPECT_NE(first, digest("", "serializers: [one]"));
  sources.topology = {serializer_for<Money, MoneyCodec<1>>()};
  EXPECT_EQ(first, digest("", ""));
}

}  // namespace
}  // namespace millrace::runtime
