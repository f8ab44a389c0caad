#include "examples/word_count.h"

#include <gtest/gtest.h>

TEST(WordCount, CountsEveryWordOfEverySentence) {
  millrace::LocalCluster cluster(examples::word_count("/dev/null"));
  cluster.run_to_end();

  EXPECT_EQ(cluster.stats("sentences").acked, 3U);
  EXPECT_EQ(cluster.stats("count").executed, 15U);
  EXPECT_EQ(cluster.stats("count").emitted, 7U);
}
