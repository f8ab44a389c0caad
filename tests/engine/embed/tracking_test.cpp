// Random graphs, anchors, fails and timeouts, against a model of each tree.
#include <fmt/core.h>

#include <random>
#include <set>

#include "tests/engine/embed/lambdas.h"

namespace millrace::testing {
namespace {

constexpr int64_t kRoots = 60;
constexpr Duration kTimeout = 10s;

/// Tuples are numbered, and the first kRoots numbers are the roots.
struct Model {
  struct Tree {
    int64_t unacked = 0;
    bool has_failure = false;
    Instant emitted_at{};
    Instant last_ack_at{};
    int results = 0;
  };

  explicit Model(uint32_t seed) : random(seed) {}

  bool happens(unsigned percent) { return random() % 100 < percent; }

  void on_emitted(const std::set<int64_t>& roots, size_t deliveries) {
    for (const int64_t root : roots) trees[root].unacked += static_cast<int64_t>(deliveries);
  }
  void settle(const Tuple& input, Collector& out, Instant now) {
    const bool fails = happens(2);
    for (const int64_t root : roots_of[input.get<size_t>(0)]) {
      fails ? void(trees[root].has_failure = true) : void(--trees[root].unacked);
      trees[root].last_ack_at = now;
    }
    fails ? out.fail(input) : out.ack(input);
    if (happens(10)) happens(50) ? out.fail(input) : out.ack(input);  // Only the first counts.
  }

  std::mt19937 random;
  std::vector<Tree> trees{kRoots};
  std::vector<std::set<int64_t>> roots_of{kRoots};
  int acks = 0;
  int timeouts = 0;
  int joins = 0;
};

class ModelledSpout final : public Spout {
 public:
  explicit ModelledSpout(Model* model) : model_(*model) {}

  void declare_outputs(Outputs& outputs) const override { outputs.declare({"n"}); }
  void open(TaskContext& context) override {
    context_ = &context;
    next_ = context.task_index();
  }
  Next next(SpoutCollector& out) override {
    if (next_ >= kRoots) return Next::exhausted;
    if (model_.happens(20)) return Next::idle;
    const int64_t root = std::exchange(next_, next_ + context_->task_count());
    model_.roots_of[root] = {root};
    model_.trees[root].emitted_at = context_->now();
    model_.on_emitted({root}, out.emit({root}, {.id = static_cast<MessageId>(root)}).size());
    return Next::more;
  }
  void ack(MessageId id) override {
    const Model::Tree& tree = result_for(id);
    EXPECT_EQ(tree.unacked, 0) << "acked before its whole tree was";
    EXPECT_FALSE(tree.has_failure);
    ++model_.acks;
  }
  void fail(MessageId id) override {
    const Model::Tree& tree = result_for(id);
    if (tree.has_failure) return;
    // An ack at the very instant of the timeout may come second.
    EXPECT_TRUE(tree.unacked > 0 || tree.last_ack_at == context_->now())
        << "failed though its whole tree was acked";
    EXPECT_GE(context_->now() - tree.emitted_at, kTimeout);
    ++model_.timeouts;
  }

 private:
  const Model::Tree& result_for(MessageId id) {
    EXPECT_EQ(id % context_->task_count(), context_->task_index());
    ++model_.trees[id].results;
    return model_.trees[id];
  }

  Model& model_;
  TaskContext* context_ = nullptr;
  int64_t next_ = 0;
};

/// Drops a tuple, settles it, or holds it. Its emits take any of those that it holds as anchors.
class ModelledBolt final : public Bolt {
 public:
  explicit ModelledBolt(Model* model) : model_(*model) {}

  void declare_outputs(Outputs& outputs) const override { outputs.declare({"n"}); }
  void prepare(TaskContext& context, Collector& /*out*/) override { context_ = &context; }
  void execute(const Tuple& input, Collector& out) override {
    if (input.is_tick()) {
      // Some are held past the timeout, so that their acks come after their trees have gone.
      if (model_.happens(70)) release(out);
      return;
    }
    if (model_.happens(1)) return;
    held_.push_back(input.hold());
    while (model_.happens(45)) emit(out);
    if (model_.happens(70)) release(out);
  }

 private:
  void emit(Collector& out) {
    std::vector<std::reference_wrapper<const Tuple>> anchors;
    std::set<int64_t> roots;
    for (const HeldTuple& held : held_) {
      if (!model_.happens(70)) continue;
      anchors.emplace_back(held);
      const std::set<int64_t>& inherited = model_.roots_of[held.get<size_t>(0)];
      roots.insert(inherited.begin(), inherited.end());
    }
    if (anchors.size() > 1) ++model_.joins;
    model_.roots_of.push_back(roots);
    model_.on_emitted(roots, out.emit(anchors, {model_.roots_of.size() - 1}).size());
  }
  void release(Collector& out) {
    for (const HeldTuple& held : std::exchange(held_, {}))
      model_.settle(held, out, context_->now());
  }

  Model& model_;
  TaskContext* context_ = nullptr;
  std::vector<HeldTuple> held_;
};

void subscribe(BoltDeclarer bolt, const std::string& from, unsigned dice) {
  switch (dice % 6) {
    case 0:
      return void(bolt.all_grouping(from));
    case 1:
      return void(bolt.fields_grouping(from, {"n"}));
    case 2:
      return void(bolt.global_grouping(from));
    case 3:
      return void(bolt.partial_key_grouping(from, {"n"}));
    case 4:
      return void(bolt.load_aware_grouping(from));
    default:
      return void(bolt.shuffle_grouping(from));
  }
}

Topology random_topology(Model& model) {
  TopologyBuilder builder;
  builder.set_spout<ModelledSpout>("c0", &model).parallelism(1 + model.random() % 2).tasks(2);
  for (unsigned index = 1, count = 1 + model.random() % 5; index <= count; ++index) {
    const unsigned executors = 1 + model.random() % 2;
    BoltDeclarer bolt = builder.set_bolt<ModelledBolt>(fmt::format("c{}", index), &model);
    bolt.parallelism(executors).tasks(executors + model.random() % 2);
    const unsigned surely = model.random() % index;
    for (unsigned from = 0; from < index; ++from) {
      if (from == surely || model.happens(25))
        subscribe(bolt, fmt::format("c{}", from), model.random());
    }
  }
  return builder.build("t", Config().set_message_timeout(kTimeout).set_tick(4s).set_max_pending(
                                1 + model.random() % 40));
}

TEST(Tracking, EachRootIsAckedOrFailedOnceAndAckedOnlyWhenItsWholeTreeWas) {
  constexpr int kSeeds = 400;
  int acks = 0;
  int timeouts = 0;
  int joins = 0;
  for (uint32_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Model model(seed);
    LocalCluster cluster(random_topology(model));
    cluster.run_to_end();
    for (const Model::Tree& tree : model.trees) EXPECT_EQ(tree.results, 1);
    acks += model.acks;
    timeouts += model.timeouts;
    joins += model.joins;
  }
  // Each kind of outcome was met often.
  EXPECT_GT(acks, kSeeds * kRoots / 2);
  EXPECT_GT(timeouts, kSeeds);
  EXPECT_GT(joins, kSeeds);
  EXPECT_GT(kSeeds * kRoots - acks - timeouts, kSeeds);
}

}  // namespace
}  // namespace millrace::testing
