#include <gmock/gmock.h>

#include "engine/api/local_cluster.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(BuilderPlugin, LendsItsTypesToAProgram) {
  TopologyBuilder builder;
  builder.add_plugin(SHOP_PLUGIN).set_spout("orders", "orders");
  builder.set_bolt("bills", "bill").shuffle_grouping("orders");
  LocalCluster cluster(builder.build("shop", Config().set("shop.orders", 7)));
  cluster.run_to_end();
  EXPECT_EQ(cluster.stats("bills").executed, 7);

  builder.set_bolt("out", "discard").named_grouping("bills", "by-whim");
  EXPECT_THAT([&] { LocalCluster{builder.build("shop")}; },
              ThrowsMessage<std::invalid_argument>(HasSubstr("'by-whim'")));
  builder.add_plugin("absent.so");
  EXPECT_THAT([&] { LocalCluster{builder.build("shop")}; },
              ThrowsMessage<std::invalid_argument>(HasSubstr("the plug-in 'absent.so'")));
}

}  // namespace
}  // namespace millrace::testing
