// What goes wrong for users of Storm, where it takes real cores and a real clock to see.
#include <fmt/core.h>

#include <thread>

#include "engine/embed/registry_for.h"
#include "engine/runtime/node.h"
#include "tests/engine/embed/lambdas.h"

namespace millrace::testing {
namespace {

class PinnedComplaints : public ::testing::Test {
 protected:
  /// Returns the components' figures, upstream first.
  std::map<uint32_t, ComponentStats> run(const Config& config,
                                         const std::function<runtime::Wish()>& wish) {
    const Topology topology = builder.build("t", config);
    const runtime::Registry registry = registry_for(topology);
    Diagnostics diagnostics;
    const topo::Graph graph =
        topo::validate(topology.draft, registry.catalog(), diagnostics).value();
    const topo::Plan plan = topo::make_plan(graph, machine, {}, diagnostics).value();
    runtime::NodeRequest request{graph, plan, machine, registry};
    request.watch = [&](const runtime::Totals&) { return wish(); };
    const runtime::NodeResult result = runtime::run_node(request);
    EXPECT_EQ(result.error, "");
    return result.summary.components;
  }

  std::vector<unsigned> two_cpus() const {
    std::vector<unsigned> cpus;
    for (const topo::Cpu& cpu : machine.cpus()) {
      if (cpu.in_mask && cpus.size() < 2) cpus.push_back(cpu.os_index);
    }
    return cpus;
  }

  topo::Machine machine = topo::Machine::discover();
  TopologyBuilder builder;
};

/// Emits 2,000 tuples a second for two seconds.
class SteadySpout final : public Spout {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"n"}); }
  void open(TaskContext& context) override { context_ = &context; }
  Next next(SpoutCollector& out) override {
    if (emitted_ == 0) start_ = context_->now();
    if (emitted_ == 4000) return Next::exhausted;
    if (context_->now() < start_ + emitted_ * 500us) return Next::idle;
    out.emit({emitted_}, {.id = emitted_});
    ++emitted_;
    return Next::more;
  }

 private:
  TaskContext* context_ = nullptr;
  Instant start_;
  int emitted_ = 0;
};

// An even shuffle would offer the slow task 500 tuples a second, where it can take 50.
TEST_F(PinnedComplaints, LoadAwareShuffleSparesASlowTaskBesideTheSpout) {
  const std::vector<unsigned> cpus = two_cpus();
  std::array<std::atomic<int>, 4> slow_by_quarter{};
  const Execute execute = [&](TaskContext& context, const Tuple& input, Collector& out) {
    if (context.task_index() == 0) {
      ++slow_by_quarter.at(input.get<size_t>(0) / 1000);
      context.pause_input();
    }
    out.ack(input);
  };
  const Prepare prepare = [](TaskContext& context) {
    context.every(20ms, [&context] { context.resume_input(); });
  };
  builder.set_spout<SteadySpout>("source").cores({cpus.front()});
  builder.set_bolt<LambdaBolt>("sink", execute, prepare)
      .load_aware_grouping("source")
      .parallelism(4);
  const auto stats = run(Config().set_message_timeout(2s), [] { return runtime::Wish::run; });
  EXPECT_EQ(stats.at(0).acked, 4000U);
  EXPECT_EQ(stats.at(0).timed_out, 0U);
  for (const std::atomic<int>& count : slow_by_quarter) EXPECT_LT(count, 100) << "of an even 250";
}

class QuietSpout final : public Spout {
 public:
  explicit QuietSpout(std::atomic<bool>* has_one) : has_one_(*has_one) {}
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"n"}); }
  Next next(SpoutCollector& out) override {
    if (has_one_.exchange(false)) out.emit({1});
    return Next::idle;
  }

 private:
  std::atomic<bool>& has_one_;
};

Duration cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
}

double share_of_a_core() {
  std::this_thread::sleep_for(300ms);
  const Duration before = cpu_time();
  std::this_thread::sleep_for(2s);
  return std::chrono::duration<double>(cpu_time() - before) / 2s;
}

TEST_F(PinnedComplaints, ThirtyIdleExecutorsUseUnderFivePercentOfACore) {
  std::atomic<bool> has_one = false;
  std::atomic<bool> has_arrived = false;
  const Execute note = [&](auto&...) { has_arrived = true; };
  builder.add_node("only", {.cores = two_cpus()});
  builder.set_spout<QuietSpout>("source", &has_one).parallelism(10);
  builder.set_bolt<LambdaBolt>("sink", note).shuffle_grouping("source").parallelism(20);
  std::atomic<runtime::Wish> wish = runtime::Wish::run;
  const std::jthread operator_thread([&] {
    EXPECT_LT(share_of_a_core(), 0.05);
    wish = runtime::Wish::deactivate;
    EXPECT_LT(share_of_a_core(), 0.05);
    has_one = true;
    std::this_thread::sleep_for(100ms);
    EXPECT_FALSE(has_arrived);
    wish = runtime::Wish::run;
    // Under the second for which a core sleeps if nothing wakes it.
    for (int waited = 0; waited < 70 && !has_arrived; ++waited) std::this_thread::sleep_for(10ms);
    EXPECT_TRUE(has_arrived);
    wish = runtime::Wish::stop;
  });
  run({}, [&] { return wish.load(); });
}

}  // namespace
}  // namespace millrace::testing
