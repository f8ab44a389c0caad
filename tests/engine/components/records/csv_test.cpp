#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "engine/components/files/json_text.h"
#include "tests/engine/components/records/properties.h"

namespace millrace::components::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Texts = std::vector<std::string>;

const CsvSettings kPrices{{{"name", {Type::string}}, {"price", {Type::float64}}}};
const CsvSettings kSizes{{{"name", {Type::string}}, {"size", {Type::int64}}}};
const CsvSettings kNames{{{"name", {Type::string}}, {"city", {Type::string}}}};

Texts read(std::string_view file, const CsvSettings& settings = kPrices) {
  return decode_csv(file, settings, 1);
}

::testing::Matcher<std::string> bad(int line, const std::string& cause) {
  return AllOf(StartsWith(fmt::format("{}: ", line)), HasSubstr(cause));
}

TEST(Csv, KeepsWhatIsQuotedAndTrimsWhatIsNot) {
  EXPECT_THAT(read("name,city\r\n \" a,\"\"b\"\"\r\n\r\nc\" , 5\" x \r\n", kNames),
              ElementsAre(R"([" a,\"b\"\r\n\r\nc","5\" x"])"));
}

TEST(Csv, FindsTheHeaderUnderTitles) {
  EXPECT_THAT(read("sep=:\n\"Report: 1\n\n::\n PRICE :\"Note\n(long)\":Na me\n1.5:x:a"),
              ElementsAre(R"(["a",1.5])"));
  EXPECT_THAT(read("GRÖSSE|ЦЕНА\n1|2", {{{"größe", {Type::int8}}, {"цена", {Type::int8}}}}),
              ElementsAre("[1,2]"));
  EXPECT_THAT(read("Price,price,name\n1,2.5,a"), ElementsAre(R"(["a",2.5])"));
  EXPECT_THAT(read("\n \n"), IsEmpty());
  EXPECT_THAT(read("name,price\n"), IsEmpty());
}

TEST(Csv, RefusesAFileWithoutItsHeader) {
  EXPECT_THAT(read("Title\nname;prize\na;1\n"),
              ElementsAre("in:2: the header has no column 'price'; did you mean 'prize'?"));
  EXPECT_THAT(read("a,1\nb,2\n"), ElementsAre(AllOf(StartsWith("in:1:"), HasSubstr("`header`"))));
  EXPECT_THAT(read("name,Price,PRICE\n"), ElementsAre(HasSubstr("columns 2 and 3 could both")));
  EXPECT_THAT(read({"n\0a\0", 4}), ElementsAre(HasSubstr("no byte-order mark")));
}

TEST(Csv, FollowsRepeatedHeaders) {
  EXPECT_THAT(read("name,price\na,1.5\n\uFEFFPrice,Name\n2.5,b\n"),
              ElementsAre(R"(["a",1.5])", R"(["b",2.5])"));
  EXPECT_THAT(read("name,city\nname,name\ncity,name\nx,y", kNames),
              ElementsAre(R"(["name","name"])", R"(["y","x"])"));
  EXPECT_THAT(read("word\nword\n", {{{"word", {Type::string}}}}), ElementsAre(R"(["word"])"));
  EXPECT_THAT(read("label,n\nn,x\nb,2", {{{"n", {Type::int8}}}}),
              ElementsAre(bad(2, "'x'"), "[2]"));
}

TEST(Csv, ReadsAFileWithNoHeader) {
  CsvSettings settings = kPrices;
  settings.has_header = false;
  EXPECT_THAT(read("a;1,5\nb;2\n", settings), ElementsAre(R"(["a",1.5])", R"(["b",2])"));
  EXPECT_THAT(read("a;1,5\n", settings), ElementsAre(HasSubstr("more than one separator")));
  EXPECT_THAT(read("a,1,5\n", settings), ElementsAre(HasSubstr("no separator")));
}

TEST(Csv, TakesTheUsualDecimalMarkUnlessTheFileShowsAnother) {
  EXPECT_THAT(read("name,price\na,1.234"), ElementsAre(R"(["a",1.234])"));
  EXPECT_THAT(read("name;price\na;1,234"), ElementsAre(R"(["a",1.234])"));
  EXPECT_THAT(read("name;price\na;1.234\nb;0.5"), ElementsAre(R"(["a",1.234])", R"(["b",0.5])"));
  EXPECT_THAT(read("name;price\na;1.234\nb;0,5"), ElementsAre(R"(["a",1234])", R"(["b",0.5])"));
  EXPECT_THAT(read("name,size\na,\"1,234\"", kSizes), ElementsAre(R"(["a",1234])"));
  EXPECT_THAT(read("n\n1,5", {{{"n", {Type::float64}}}}), ElementsAre("[1.5]"));
}

TEST(Csv, NeverGuessesAnAmbiguousNumber) {
  for (const char* file :
       {"name;price\na;1.234", "name,price\na,\"1,234\"", "name|price\na|1.234"}) {
    EXPECT_THAT(read(file), ElementsAre(bad(2, "set `decimal`"))) << file;
  }
  EXPECT_THAT(read("name;size\na;100,000", kSizes), ElementsAre(bad(2, "set `decimal`")));
  EXPECT_THAT(read("name,size\na,1.234", kSizes), ElementsAre(bad(2, "'1.234'")));
  EXPECT_THAT(read("name,price\na,1.234\nb,\"2,5\""),
              ElementsAre(bad(2, "set `decimal`"), R"(["b",2.5])"));
  CsvSettings settings = kPrices;
  settings.decimal = Notation::comma;
  EXPECT_THAT(read("name|price\na|1.234\nb|1.5", settings),
              ElementsAre(R"(["a",1234])", bad(3, "`decimal` is comma")));
}

TEST(Csv, ABadRowTakesNoOthersWithIt) {
  EXPECT_THAT(read("name,price\n\"a,1\nb,2.5\nc\nd,1,5\n\"e\",3.5\n\"f\"g,1\nh,\"1\ni,4.5"),
              ElementsAre(bad(2, "not closed"), R"(["b",2.5])", bad(4, "1 cell, not 2"),
                          bad(5, "3 cells"), R"(["e",3.5])", bad(7, "follows a closing quote"),
                          bad(8, "not closed"), R"(["i",4.5])"));
  EXPECT_THAT(read("name,price\n\"a\nb\",x"), ElementsAre(bad(2, "on to line 3")));
  EXPECT_THAT(read("name,price\n" + std::string(kMaxColumns, ',')), ElementsAre(bad(2, "over")));
}

TEST(Csv, TakesALastSeparatorOnlyIfMostRowsHaveIt) {
  EXPECT_THAT(read("name,city\na,b,\n", kNames), ElementsAre(R"(["a","b"])"));
  EXPECT_THAT(read("name,city,\na,b\n", kNames), ElementsAre(R"(["a","b"])"));
  EXPECT_THAT(read("name,city\na,\nb,c,\n", kNames), ElementsAre(R"(["a",""])", bad(3, "3 cells")));
}

TEST(Csv, TellsATotalRowFromACompanyCalledTotal) {
  EXPECT_THAT(
      read("name,size\na,1\nb,2\nTotal,7\nTOTAL:,10\nSum,", kSizes),
      ElementsAre(R"(["a",1])", R"(["b",2])", R"(["Total",7])", bad(5, "total"), bad(6, "total")));
}

TEST(Csv, ConvertsWindows1252ButNotDamagedUtf8) {
  EXPECT_THAT(read("name,city\n\x80,K\xF6ln\n\x81,x", kNames),
              ElementsAre(R"(["€","Köln"])", bad(3, "encoding")));
  EXPECT_THAT(read("name,city\né,x\n\xE9,x", kNames),
              ElementsAre(R"(["é","x"])", bad(3, "encoding")));
}

TEST(Csv, ReadsNulls) {
  EXPECT_THAT(
      read("a,b,c\n,,x\nNA,NA,x", {{{"a", {Type::string, true}}, {"b", {Type::int8, true}}}}),
      ElementsAre("[null,null]", R"(["NA",null])"));
}

/// A random table in a random dialect.
class RandomTable {
 public:
  explicit RandomTable(uint32_t seed) : random_(seed) {
    std::ranges::shuffle(order_, random_);
    if (chance(3)) text_ += U"Trades, by day; \"all\"" + ending_ + ending_;
    for (int row = 0, rows = 1 + random_() % 20; row < rows; ++row) {
      if (row == 0 || chance(10)) add_row({chance(2) ? U"NAME" : U"name", U"Price", U"size", U"x"});
      if (chance(10)) text_ += std::u32string(random_() % 4, separator_) + ending_;
      add_record();
    }
    if (chance(2)) text_.resize(text_.size() - ending_.size());
  }

  std::string file() {
    const size_t encoding = random_() % 4;
    std::string bytes;
    const auto add_unit = [&](char32_t unit) {
      bytes += static_cast<char>(encoding == 2 ? unit : unit >> 8);
      bytes += static_cast<char>(encoding == 2 ? unit >> 8 : unit);
    };
    for (const char32_t point : (encoding == 0 ? U"" : U"\uFEFF") + text_) {
      if (encoding < 2) {
        append_utf8(point, bytes);
        continue;
      }
      if (point > 0xFFFF) add_unit(0xD7C0 + (point >> 10));
      add_unit(point > 0xFFFF ? 0xDC00 + (point & 0x3FF) : point);
    }
    return bytes;
  }

  Texts expected;

 private:
  bool chance(uint32_t one_in) { return random_() % one_in == 0; }

  std::u32string spell(uint32_t whole, const std::string& decimals) {
    std::string text = std::to_string(whole);
    for (size_t at = text.size(); groups_ && at > 3;)
      text.insert(at -= 3, 1, is_comma_ ? '.' : ',');
    if (!decimals.empty()) text += (is_comma_ ? "," : ".") + decimals;
    return {text.begin(), text.end()};
  }

  void add_record() {
    constexpr std::u32string_view kLetters = U"ab ,;|\t\"\r\né\u0A0D\u0D0A😀";
    std::u32string name;
    std::string utf8;
    while (!chance(5)) name += kLetters[random_() % kLetters.size()];
    for (const char32_t letter : name) append_utf8(letter, utf8);
    const uint32_t cents = random_() % 1'000'000;
    const uint32_t size = random_() % 2'000'000;
    add_row({name, spell(cents / 100, fmt::format("{:02}", cents % 100)),
             spell(size, chance(5) ? "0" : ""), U""});
    append_json(Value::list({utf8, cents / 100.0, size}), expected.emplace_back());
  }

  void add_row(const std::array<std::u32string, 4>& cells) {
    for (const size_t column : order_) {
      const std::u32string& cell = cells[column];
      const bool quotes =
          chance(4) ||
          cell.find_first_of(U" \t\"\r\n" + std::u32string(1, separator_)) < cell.size();
      text_ += std::u32string(chance(5) ? 1 : 0, ' ') + (quotes ? U"\"" : U"");
      for (const char32_t letter : cell) text_.append(letter == '"' ? 2 : 1, letter);
      text_ += (quotes ? U"\"" : U"") + std::u32string(chance(5) ? 1 : 0, ' ');
      text_ += column == order_.back() ? ending_ : std::u32string(1, separator_);
    }
  }

  std::mt19937 random_;
  char32_t separator_ = U",;\t|"[random_() % 4];
  std::u32string ending_ = std::array{U"\n", U"\r\n", U"\r"}[random_() % 3];
  bool is_comma_ = chance(2);
  bool groups_ = chance(2);
  std::array<size_t, 4> order_ = {0, 1, 2, 3};
  std::u32string text_;
};

TEST(Csv, ReadsRandomTablesInRandomDialectsCutIntoRandomReads) {
  CsvSettings settings = kPrices;
  settings.fields.push_back({"size", {Type::int64}});
  for (uint32_t seed = 1; seed <= 3000; ++seed) {
    RandomTable table(seed);
    const std::string file = table.file();
    ASSERT_EQ(decode_csv(file, settings, seed), table.expected) << "seed " << seed << "\n" << file;
  }
}

TEST(Csv, ReadsNoiseTheSameHoweverItIsCut) {
  constexpr std::array kPieces = {"a", "b", "1", ",", ";", ".", "\"", "\n", "\r", " ", "a,b\n"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string file = round % 10 == 0 ? "\xFF\xFE" : "a,b\n";
    while (random() % 60 != 0) file += kPieces[random() % kPieces.size()];
    ASSERT_TRUE(csv_ignores_read_sizes(file)) << file;
  }
}

}  // namespace
}  // namespace millrace::components::test
