#include "examples/rolling_top.h"

#include <gmock/gmock.h>

#include <deque>

namespace examples {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class QueueSpout : public Spout {
 public:
  explicit QueueSpout(std::deque<std::string>& words) : words_(words) {}

  void declare_outputs(Outputs& outputs) const override { outputs.declare({"word"}); }
  Next next(SpoutCollector& out) override {
    if (words_.empty()) return Next::idle;
    out.emit({words_.front()});
    words_.pop_front();
    return Next::more;
  }

 private:
  std::deque<std::string>& words_;
};

class RecordingBolt : public BasicBolt {
 public:
  explicit RecordingBolt(std::vector<std::string>& seen) : seen_(seen) {}

  void execute(const Tuple& input, BasicCollector& /*out*/) override {
    seen_.push_back(input.get<std::string>("word") + "=" + std::to_string(input.get<int>("count")));
  }

 private:
  std::vector<std::string>& seen_;
};

TEST(RollingTop, ForgetsWordsThatLeaveTheWindow) {
  std::deque<std::string> words = {"mill", "race", "mill"};
  std::vector<std::string> seen;
  TopologyBuilder builder;
  builder.set_spout<QueueSpout>("words", std::ref(words));
  add_rolling_top_ten(builder, "words");
  builder.set_bolt<RecordingBolt>("seen", std::ref(seen)).shuffle_grouping("top");
  LocalCluster cluster(builder.build("test"));

  cluster.advance(1900ms);
  EXPECT_THAT(seen, IsEmpty());
  cluster.advance(200ms);
  EXPECT_THAT(seen, ElementsAre("mill=2", "race=1"));

  words = {"race", "race"};
  seen.clear();
  cluster.advance(2s);
  EXPECT_THAT(seen, ElementsAre("race=3", "mill=2"));

  cluster.advance(4s);
  seen.clear();
  words = {"weir"};
  cluster.advance(2s);
  EXPECT_THAT(seen, ElementsAre("weir=1"));
}

}  // namespace
}  // namespace examples
