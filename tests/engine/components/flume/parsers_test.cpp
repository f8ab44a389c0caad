#include "engine/components/flume/sources/tail_positions.h"
#include "tests/damage.h"
#include "tests/engine/components/flume/models.h"
#include "tests/topo/support.h"

namespace millrace::flume::test {
namespace {

TEST(AgentParsers, KeepTheirPromisesOnDamagedInput) {
  for (const auto& [name, holds] : models())
    millrace::test::expect_on_damaged_seeds(
        MILLRACE_SOURCE_DIR "/tests/engine/components/flume/" + name + "_seeds", holds);
}

TEST(TailPositions, AreDamagedIfANumberDoesNotFit) {
  const topo::test::Scratch scratch;
  std::vector<std::string> problems;
  const auto load = [&](const std::string& numbers) {
    return TailPositions(scratch.write("positions", R"([{"file":"a",)" + numbers + "}]"))
        .load(problems);
  };
  EXPECT_EQ(load(R"("inode":-1,"pos":7)").at(0).inode, UINT64_MAX);
  for (const char* const numbers :
       {R"("inode":1e34,"pos":7)", R"("inode":1,"pos":-1)", R"("inode":1,"pos":1e34)"}) {
    EXPECT_TRUE(load(numbers).empty()) << numbers;
  }
  EXPECT_EQ(problems.size(), 3);
}

TEST(TailPositions, OutlastADamagedNeighbour) {
  const topo::test::Scratch scratch;
  TailPositions positions(
      scratch.write("positions", R"([{"file":"a","inode":1},{"file":"b","inode":2,"pos":7}])"));
  std::vector<std::string> problems;
  EXPECT_EQ(positions.load(problems), (std::vector<TailPosition>{{2, "b", {7}}}));
  EXPECT_FALSE(positions.is_new("group"));
  EXPECT_EQ(problems.size(), 1);
}

}  // namespace
}  // namespace millrace::flume::test
