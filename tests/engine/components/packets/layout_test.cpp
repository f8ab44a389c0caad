// The bolts `unpack` and `pack`.
#include <fmt/format.h>

#include "tests/engine/components/packets/support.h"

namespace millrace::components::test {
namespace {

using namespace std::string_literals;

constexpr const char* kMold =
    "header: {seq: u32, _n: u16}, message_count: _n, sequence: seq, length_prefix: u16, "
    "fields: {_type: text(1) = T, size: u16}";

Texts unpacked(const std::string& layout, const std::string& datagram) {
  BoltTask task("unpack", layout, {{"bytes"}});
  task.execute({as_bytes(datagram)}, 7);
  EXPECT_THAT(task.out.acked, ElementsAre(7));
  return transcript(task.out);
}

std::string payload_of(const Emitted& tuple) {
  return std::string(as_text(tuple.values().at(0).as_bytes()));
}

std::string trade(uint16_t size) { return big(3, 2) + "T" + big(size, 2); }

TEST(Unpack, ReadsEveryTypeInEitherOrder) {
  EXPECT_THAT(
      unpacked("fields: {a: u8, b: i16, c: u24le, d: i48, e: i64le, f: f32, g: f64le}",
               big(200, 1) + big(-2, 2) + little(70'000, 3) + big(-5, 6) + little(INT64_MIN, 8) +
                   big(0x3FC00000, 4) + little(0xC004000000000000, 8)),
      ElementsAre("[200,-2,70000,-5,-9223372036854775808,1.5,-2.5]"));
  EXPECT_THAT(unpacked("byte_order: little, fields: {price: i32 scale 4, bid: u16be null 0xFFFF, "
                       "_: pad(2), name: text(6), c: cstring(4), again: u8 at 0, rest: text at 18}",
                       little(-1'234'567, 4) + big(0xFFFF, 2) + "..AB C  x\0yztail "s),
              ElementsAre(R"([-123.4567,null,"AB C","x",121,"tail "])"));
}

TEST(Unpack, SelectsAndNumbersTheMessagesOfADatagram) {
  const std::string datagram = big(41, 4) + big(3, 2) + trade(5) + big(1, 2) + "Q" + trade(6);
  EXPECT_THAT(unpacked(kMold, datagram), ElementsAre("[41,5]", "[43,6]"));
  EXPECT_THAT(unpacked(kMold, big(41, 4) + big(0, 2)), IsEmpty());
  EXPECT_THAT(unpacked(kMold, big(41, 4) + big(0xFFFF, 2)), IsEmpty());
  EXPECT_THAT(unpacked("repeat: true, fields: {n: u8}", "\1\2"), ElementsAre("[1]", "[2]"));
  EXPECT_THAT(unpacked("length_prefix: u8 inclusive, fields: {t: text}", "\3ab\1\2c"),
              ElementsAre(R"(["ab"])", R"([""])", R"(["c"])"));
}

TEST(Unpack, SendsABadDatagramToErrorsAfterItsGoodMessages) {
  const auto error = [](const std::string& part) {
    return AllOf(::testing::StartsWith("1["), HasSubstr(part));
  };
  const std::string start = big(1, 4) + big(2, 2) + trade(5);
  EXPECT_THAT(unpacked(kMold, "abc"), ElementsAre(error("the header: it has 3 bytes")));
  EXPECT_THAT(unpacked(kMold, start), ElementsAre("[1,5]", error("message 2: it is missing")));
  EXPECT_THAT(unpacked(kMold, start + "\1"), ElementsAre("[1,5]", error("length is cut off")));
  EXPECT_THAT(unpacked(kMold, start + big(9, 2) + "T"), ElementsAre("[1,5]", error("only 1")));
  EXPECT_THAT(unpacked(kMold, start + big(1, 2) + "T"), ElementsAre("[1,5]", error("needs 3")));
  EXPECT_THAT(unpacked("fields: {n: u64}", big(-1, 8)), ElementsAre(error("2^63 - 1")));
}

TEST(Unpack, CheckNamesTheLineOfEachMistake) {
  EXPECT_THAT(problems("unpack", "fields: {\n    a: u8,\n    b: u12,\n    c: text(0)}", {{"b"}}),
              ElementsAre(HasSubstr("t.yaml:4: field 'b' has the unknown type 'u12'"),
                          HasSubstr("t.yaml:5: field 'c' has the size '0'")));
  for (const auto& [layout, problem] : std::vector<std::pair<std::string, std::string>>{
           {"fields: {a: text, b: u8}", "is not its last field"},
           {"fields: {a: u8 = 256}", "cannot hold '256'"},
           {"fields: {a: f32 scale 2}", "is no integer"},
           {"fields: {a: u8 on 2}", "unknown word 'on'"},
           {"fields: {a: u16 at 1048575}", "ends past 1 MiB"},
           {"fields: {}", "`fields` is empty"},
           {"fields: {a: u8}, header: {a: u8}", "in `header` too"},
           {"fields: {a: u8}, message_count: n", "no plain unsigned integer of `header`"},
           {"fields: {a: text}, repeat: true", "nothing says where each message ends"},
           {"fields: {a: u8}, length_prefix: i16", "is no plain unsigned integer"},
           {"fields: {bytes: u8}, keep: [bytes]", "both kept and unpacked"}}) {
    EXPECT_THAT(problems("unpack", layout, {{"bytes"}}), only_problem(problem)) << layout;
  }
}

TEST(Pack, FillsNumbersAndAnchorsDatagrams) {
  BoltTask task("pack", kMold + ", max_messages: 2, end_of_session: true"s, {{"size"}});
  for (const int size : {5, 6, 7}) task.execute({size}, size);
  EXPECT_THAT(task.out.acked, ElementsAre(5, 6));
  task.bolt->flush(task.out);
  task.finish();
  ASSERT_EQ(task.out.emitted.size(), 3);
  EXPECT_EQ(payload_of(task.out.emitted[0]), big(1, 4) + big(2, 2) + trade(5) + trade(6));
  EXPECT_EQ(payload_of(task.out.emitted[1]), big(3, 4) + big(1, 2) + trade(7));
  EXPECT_EQ(payload_of(task.out.emitted[2]), big(4, 4) + big(0xFFFF, 2));
  EXPECT_THAT(task.out.emitted[0].roots, ElementsAre(5, 6));
  EXPECT_THAT(task.out.acked, ElementsAre(5, 6, 7));
}

TEST(Pack, StartsADatagramForAnotherHeaderOrWhenFull) {
  BoltTask task("pack", "header: {h: text(1)}, fields: {m: text(1)}, repeat: true, max_size: 3B",
                {{"h", "m"}});
  for (const char* header : {"A", "A", "A", "B"}) task.execute({header, "x"});
  task.bolt->flush(task.out);
  Texts datagrams;
  for (const Emitted& tuple : task.out.emitted) datagrams.push_back(payload_of(tuple));
  EXPECT_THAT(datagrams, ElementsAre("Axx", "Ax", "Bx"));
}

TEST(Pack, CutsNoValueToFit) {
  for (const auto& [type, value] : std::vector<std::pair<std::string, Value>>{{"u8", 256},
                                                                              {"u8", -1},
                                                                              {"i8", 128},
                                                                              {"u8", 1.5},
                                                                              {"u8", nullptr},
                                                                              {"u8", "1"},
                                                                              {"u8 null 9", 9},
                                                                              {"u8 scale 2", 2.56},
                                                                              {"f32", 1e300},
                                                                              {"text(2)", "abc"},
                                                                              {"bytes(2)", "a"}}) {
    BoltTask task("pack", fmt::format("fields: {{v: {}}}", type), {{"v"}});
    task.execute({value}, 1);
    EXPECT_THAT(rows(task), IsEmpty()) << type;
    EXPECT_THAT(bad_rows(task), only_problem("field 'v' cannot hold")) << type;
    EXPECT_THAT(task.out.acked, ElementsAre(1));
  }
}

TEST(Pack, CheckRefusesWhatCannotBeWritten) {
  for (const auto& [layout, problem] : std::vector<std::pair<std::string, std::string>>{
           {"fields: {prize: u8}", "did you mean 'price'?"},
           {"fields: {price: u16, _b: u8 at 1}", "overlaps 'price'"},
           {"fields: {price: u16}, max_size: 1B", "the layout takes 2 bytes"},
           {"fields: {price: u16}, end_of_session: true", "needs `message_count`"},
           {"fields: {price: u8}, header: {n: u8}, sequence: n, tasks: 2",
            "needs a single task"}}) {
    EXPECT_THAT(problems("pack", layout, {{"price"}}), only_problem(problem)) << layout;
  }
}

/// A type, and bytes that are its only spelling of their value.
std::pair<std::string, std::string> random_field(std::mt19937_64& random) {
  const size_t size = 1 + random() % 8;
  const char* const order = std::array{"", "be", "le"}[random() % 3];
  const std::string noise = little(random(), size);
  const std::string word(random() % (size + 1), 'w');
  switch (random() % 7) {
    case 0:
      return {fmt::format("i{}{}", 8 * size, order), noise};
    case 1:
      return {fmt::format("{}{}{}", size == 8 ? 'i' : 'u', 8 * size, order), noise};
    case 2:
      return {fmt::format("i48{} scale {}", order, random() % 19), little(random(), 6)};
    case 3:  // With no exponent of all ones, in either order.
      return {fmt::format("f{}{}", size > 4 ? 64 : 32, order),
              little(random() & 0xFBFBFBFBFBFBFBFB, size > 4 ? 8 : 4)};
    case 4:
      return {fmt::format("text({})", size), word + std::string(size - word.size(), ' ')};
    case 5:
      return {fmt::format("cstring({})", size), word + std::string(size - word.size(), '\0')};
    default:
      return {fmt::format("bytes({})", size), noise};
  }
}

TEST(Pack, UndoesUnpack) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    std::mt19937_64 random(seed);
    Texts names;
    std::array<Texts, 2> declared;
    std::array<std::string, 2> bytes;
    while (names.size() < 8) {
      const auto [type, value] = random_field(random);
      const size_t part = names.size() < 2 ? 0 : 1;
      names.push_back(fmt::format("f{}", names.size()));
      declared[part].push_back(fmt::format("{}: {}", names.back(), type));
      bytes[part] += value;
    }
    const std::string layout =
        fmt::format("byte_order: {}, length_prefix: u16be, header: {{{}}}, fields: {{{}}}",
                    seed % 2 == 0 ? "big" : "little", fmt::join(declared[0], ", "),
                    fmt::join(declared[1], ", "));
    std::string datagram = bytes[0];
    for (uint64_t left = 1 + seed % 3; left > 0; --left) {
      datagram += big(bytes[1].size(), 2) + bytes[1];
    }
    BoltTask unpack("unpack", layout, {{"bytes"}});
    BoltTask pack("pack", layout, {names});
    unpack.execute({as_bytes(datagram)});
    ASSERT_THAT(bad_rows(unpack), IsEmpty()) << layout;
    for (const Emitted& tuple : unpack.out.emitted) pack.execute(tuple.values());
    pack.bolt->flush(pack.out);
    ASSERT_EQ(pack.out.emitted.size(), 1) << layout;
    ASSERT_EQ(payload_of(pack.out.emitted[0]), datagram) << layout;
  }
}

TEST(Unpack, BearsWithDamagedLayoutsAndDatagrams) {
  const std::string seed =
      "u8\nu8\ntext(1) = T\ni16be scale 2 null -1\nf32 at 1\ncstring(3)\nbytes\n\n"
      "\2\11Tabcdefgh\10T1234567";
  std::mt19937_64 random(1);
  for (int round = 0; round < 20'000; ++round) {
    ASSERT_TRUE(layout_is_sound(mutated(seed, random))) << "round " << round;
  }
}

}  // namespace
}  // namespace millrace::components::test
