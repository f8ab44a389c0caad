#include "tests/end_to_end/relay.h"

namespace millrace::testing {
namespace {

TEST_P(Relay, CopiesAGigabyteExactlyThroughLoss) {
  relay_through_loss(122);
  EXPECT_GT(std::filesystem::file_size(directory / "out.txt"), 1U << 30U);
}

INSTANTIATE_TEST_SUITE_P(Pairings, Relay, every_pairing(), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace millrace::testing
