#include <gmock/gmock.h>

#include <random>

#include "alloc/arena.h"
#include "engine/components/files/json_text.h"
#include "engine/components/records/json_values.h"
#include "tests/engine/components/records/properties.h"

namespace millrace::components::test {
namespace {

using ::testing::HasSubstr;

/// As JSON, or else the error.
std::string convert(std::string_view text, const char* type, Notation notation = Notation::plain) {
  const DeclaredField field{"f", parse_field_type(type).value()};
  Value value;
  const Misfit misfit = convert_text(text, field.type, value, notation);
  if (misfit != Misfit::none) return describe_misfit(misfit, field, text);
  std::string json;
  append_json(value, json);
  return json;
}

std::string extract(std::string_view json, const char* name, const char* type) {
  JsonExtractor extractor({{name, parse_field_type(type).value()}});
  if (!extractor.extract(json)) return extractor.error();
  std::string written;
  append_json(extractor.values()[0], written);
  return written;
}

TEST(FieldTypes, IntegersAreExactOrRefused) {
  EXPECT_EQ(convert(" +100.0 ", "int"), "100");
  EXPECT_EQ(convert("1.5e3", "int"), "1500");
  EXPECT_EQ(convert("-.0", "int"), "0");
  EXPECT_EQ(convert("1,700000000123E+12", "int", Notation::comma), "1700000000123");
  EXPECT_EQ(convert("-9223372036854775808.00", "int"), "-9223372036854775808");
  EXPECT_THAT(convert("1,7E+12", "int", Notation::comma), HasSubstr("scientific notation"));
  EXPECT_THAT(convert("1.23457e+06", "int"), HasSubstr("scientific notation"));
  EXPECT_THAT(convert("9223372036854775808", "int"), HasSubstr("does not fit"));
  EXPECT_THAT(convert("128", "int8"), HasSubstr("does not fit in `int8`"));
  EXPECT_THAT(convert("1.00000000000000000001", "int"), HasSubstr("not a whole number"));
}

TEST(FieldTypes, GroupsMustBeWellFormed) {
  EXPECT_EQ(convert("\u22121\u202F234,5", "double", Notation::comma), "-1234.5");
  EXPECT_EQ(convert("1'234'567", "int", Notation::point), "1234567");
  EXPECT_EQ(convert("12,34,567", "int", Notation::point), "1234567");
  for (const char* text : {"1,23", "0,123", "1234,567", "1,234 567", "1,", ",123", "1.2.3", "nan",
                           "inf", "0x10", "1e", "-", "5%", "$5", "--1"}) {
    EXPECT_THAT(convert(text, "double", Notation::point), HasSubstr("not a number")) << text;
  }
  EXPECT_THAT(convert("1,234", "int"), HasSubstr("not a number"));
}

TEST(FieldTypes, ConvertsTheOtherTypes) {
  EXPECT_EQ(convert("TRUE", "bool"), "true");
  EXPECT_EQ(convert("no", "bool"), "false");
  EXPECT_THAT(convert("2", "bool"), HasSubstr("not true or false"));
  EXPECT_THAT(convert("1e39", "float"), HasSubstr("does not fit"));
  EXPECT_EQ(convert(" ", "double?"), "null");
  EXPECT_THAT(convert("", "double"), HasSubstr("`double?`"));
  EXPECT_EQ(convert(" 007", "string"), "\" 007\"");
}

TEST(FieldTypes, RandomNumbersMatchStrtod) {
  constexpr std::string_view kAlphabet = "0000123456789.,e-+ ";
  std::mt19937 random(1);
  for (int round = 0; round < 100'000; ++round) {
    std::string text;
    while (random() % 8 != 0) text += kAlphabet[random() % kAlphabet.size()];
    ASSERT_TRUE(number_matches_strtod(text)) << text;
  }
}

TEST(JsonExtractor, FollowsPathsAndPrefersTheExactKey) {
  EXPECT_EQ(extract(R"({"a":{"B":[5,6]}})", "a.b.1", "int"), "6");
  EXPECT_EQ(extract(R"({"a.b":1})", "a.b", "int"), "1");
  EXPECT_EQ(extract(R"({"AB":1,"ab":2,"Ab":3})", "ab", "int"), "2");
  EXPECT_EQ(extract(R"({"a":1})", "a.b", "int?"), "null");
  EXPECT_THAT(extract(R"({"AB":1,"Ab":3})", "ab", "int"), HasSubstr("2 keys match"));
  EXPECT_THAT(extract(R"({"a":1,"a":3})", "a", "int"), HasSubstr("2 keys match"));
  EXPECT_THAT(extract(R"({"prize":1})", "price", "int"), HasSubstr("did you mean 'prize'?"));
  JsonExtractor twins({{"a", {Type::int8}}, {"A", {Type::int8}}});
  EXPECT_FALSE(twins.extract(R"({"a":1})"));
}

TEST(JsonExtractor, ConvertsOnlyWhatLosesNothing) {
  EXPECT_EQ(extract(R"({"a":"12"})", "a", "int"), "12");
  EXPECT_EQ(extract(R"({"a":1.7e12})", "a", "int"), "1700000000000");
  EXPECT_EQ(extract(R"({"a":18446744073709551615})", "a", "string"), "\"18446744073709551615\"");
  EXPECT_EQ(extract(R"({"a":""})", "a", "string?"), "\"\"");
  EXPECT_THAT(extract(R"({"a":9007199254740993.0})", "a", "int"), HasSubstr("last digits"));
  EXPECT_THAT(extract(R"({"a":1.5})", "a", "int"), HasSubstr("not a whole number"));
  EXPECT_THAT(extract(R"({"a":1.10})", "a", "string"), HasSubstr("not text"));
  EXPECT_THAT(extract(R"({"a":null})", "a", "string"), HasSubstr("`string?`"));
  EXPECT_THAT(extract(R"({"a":1} {"a":2})", "a", "int"), HasSubstr("not valid JSON"));
}

TEST(JsonExtractor, AnyNestsAsDeepAsATupleMay) {
  const auto nested = [](size_t depth) {
    return "{\"a\":" + std::string(depth, '[') + std::string(depth, ']') + "}";
  };
  EXPECT_EQ(extract(R"({"a":[1,{"k":[null,"x"]},2.5]})", "a", "any"),
            R"([1,{"k":[null,"x"]},2.5])");
  EXPECT_EQ(extract(nested(kMaxNesting), "a", "any").size(), 2 * kMaxNesting);
  EXPECT_TRUE(json_survives_round_trip(nested(kMaxNesting)));
  EXPECT_THAT(extract(nested(kMaxNesting + 1), "a", "any"), HasSubstr("nests over 32"));
  EXPECT_THAT(extract(R"({"a":{"k":1,"k":2}})", "a", "any"), HasSubstr("twice"));
}

TEST(JsonExtractor, AllocatesNothingOnceWarm) {
  constexpr std::string_view kJson = R"({"a":{"k":[1,2],"l":"m"},"b":123456789012345678})";
  JsonExtractor extractor({{"a", {}}, {"b", {Type::string}}, {"c", {Type::int8, true}}});
  ASSERT_TRUE(extractor.extract(kJson));
  const uint64_t before = bytes_allocated_by_this_thread();
  ASSERT_TRUE(extractor.extract(kJson));
  EXPECT_EQ(bytes_allocated_by_this_thread(), before);
}

TEST(JsonExtractor, MutatedTextsAreRefusedOrSurviveARoundTrip) {
  const std::string seed = R"({"a":[1,2.5,{"k":null},"\u00e9"],"B":{"c":"7","0":12},"d":true})";
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string json = seed;
    while (random() % 3 != 0) json[random() % json.size()] = seed[random() % seed.size()];
    ASSERT_TRUE(json_survives_round_trip(json)) << json;
  }
}

}  // namespace
}  // namespace millrace::components::test
