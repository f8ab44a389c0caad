#include "engine/channel/format.h"

#include "engine/channel/record.h"
#include "tests/engine/channel/rig.h"

namespace millrace::channel {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using namespace millrace::testing;

constexpr uint64_t kSalt = 0x1122334455667788;
constexpr uint64_t kOffset = 2 * kBlockBytes;

State some_state() {
  return {.finished = true,
          .floor = {{2, kBlockBytes}, 5},
          .fields = {"text"},
          .readers = {{"a", {{2, kBlockBytes}, 5}, true}, {"b", {{3, 0}, 9}, false}},
          .notes = {{"empty", ""}, {"source", std::string("\0\1", 2)}}};
}

struct Sealed {
  explicit Sealed(const std::string& payload = FakeTuple::encode({Value("one")})) {
    write_record(&bytes[kCommitHeaderBytes], as_bytes(payload));
    header.records_bytes = static_cast<uint32_t>(record_size(as_bytes(payload)));
    seal_commit(bytes.data(), header, some_state());
  }

  std::array<std::byte, kBlockBytes> bytes{};
  CommitHeader header{.salt = kSalt, .offset = kOffset, .sequence = 4, .record_count = 1};
};

TEST(LogFormat, UsesCrc32c) { EXPECT_EQ(crc32c(as_bytes("123456789")), 0xe3069283); }

TEST(LogFormat, ACommitReadsBack) {
  const Sealed commit;
  const auto header = parse_header(commit.bytes, kSalt, kOffset);
  ASSERT_TRUE(header);
  EXPECT_EQ(header->sequence, 4);
  EXPECT_TRUE(has_intact_body(*header, commit.bytes));
  EXPECT_TRUE(has_valid_records(*header, commit.bytes, 1));
  EXPECT_EQ(decode_state(header->state(commit.bytes)), some_state());
}

TEST(LogFormat, EveryFlippedBitIsNoticed) {
  Sealed commit;
  const size_t used = kCommitHeaderBytes + commit.header.records_bytes + commit.header.state_bytes;
  for (size_t bit = 0; bit < 8 * used; ++bit) {
    commit.bytes[bit / 8] ^= std::byte{1} << (bit % 8);
    const auto header = parse_header(commit.bytes, kSalt, kOffset);
    ASSERT_FALSE(header && has_intact_body(*header, commit.bytes)) << bit;
    commit.bytes[bit / 8] ^= std::byte{1} << (bit % 8);
  }
}

TEST(LogFormat, ACommitIsValidOnlyWhereItWasWritten) {
  const Sealed commit;
  EXPECT_FALSE(parse_header(commit.bytes, kSalt + 1, kOffset));
  EXPECT_FALSE(parse_header(commit.bytes, kSalt, 0));
}

TEST(LogFormat, RecordsMustMatchTheirCountAndTheSchema) {
  Sealed commit;
  EXPECT_FALSE(has_valid_records(commit.header, commit.bytes, 2));
  for (const uint32_t count : {0, 2}) {
    commit.header.record_count = count;
    EXPECT_FALSE(has_valid_records(commit.header, commit.bytes, 1));
  }
  const Sealed cut_short(FakeTuple::encode({Value("one")}).substr(0, 2));
  EXPECT_FALSE(has_valid_records(cut_short.header, cut_short.bytes, 1));
}

TEST(LogFormat, AStateOfTheWrongLengthIsRefused) {
  const Sealed commit;
  const Bytes state = commit.header.state(commit.bytes);
  for (size_t size = 0; size < state.size(); ++size) ASSERT_FALSE(decode_state(state.first(size)));
  EXPECT_FALSE(decode_state({state.data(), state.size() + 1}));
}

TEST(LogFormat, OnlyExactNamesAreSegments) {
  EXPECT_EQ(parse_segment_name("000000000000001a-1122334455667788.seg"), (SegmentId{26, kSalt}));
  for (const char* name : {"lock", "1a-11.seg", "000000000000001A-1122334455667788.seg",
                           "000000000000001a-1122334455667788.seg.bak"}) {
    EXPECT_FALSE(parse_segment_name(name)) << name;
  }
}

// Never regenerate these files: they stand for what users have on their disks.
TEST(LogFormat, Version1OpensWhole) {
  const TemporaryDirectory directory;
  std::filesystem::copy(MILLRACE_SOURCE_DIR "/tests/engine/channel/format_v1",
                        directory.path / "journal");
  Rig rig(open_built_in("file", setup_for({"ahead", "behind"}), directory.path));
  const History history = rig.channel->history();
  EXPECT_TRUE(history.started);
  EXPECT_FALSE(history.finished);
  EXPECT_THAT(history.notes, ElementsAre(Pair("source", "after three")));
  EXPECT_THAT(history.consumed, ElementsAre(true, false));
  EXPECT_THAT(rig.drain(0), ElementsAre("two", "three"));
  EXPECT_THAT(rig.drain(1), ElementsAre("one", "two", "three"));
}

}  // namespace
}  // namespace millrace::channel
