// A message's way to another process and back over memif: by DPDK alone, and as a tuple that a
// spout emits, a bolt on the other node echoes, and a bolt beside the spout reads.
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "bench/echo_schedule.h"
#include "engine/api/component.h"
#include "engine/cli/launcher.h"
#include "tests/engine/runtime/shared.h"
#include "topo/yaml_reader.h"

namespace millrace::bench {
namespace {

class Sender final : public Spout {
 public:
  explicit Sender(EchoSchedule& schedule) : schedule_(schedule) {}

  void declare_outputs(Outputs& outputs) const override { outputs.declare({"message"}); }
  void open(TaskContext& context) override { context_ = &context; }
  Next next(SpoutCollector& out) override {
    const std::optional<uint64_t> number = schedule_.due(context_->now());
    if (!number) return schedule_.all_sent() ? Next::exhausted : Next::idle;
    store(reinterpret_cast<std::byte*>(message_.data()), *number);
    out.emit({Value(as_bytes(message_))}, {.id = *number});
    schedule_.on_sent();
    return Next::more;
  }

 private:
  EchoSchedule& schedule_;
  TaskContext* context_ = nullptr;
  std::string message_ = std::string(schedule_.message_bytes, 'x');
};

class Echo final : public BasicBolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"message"}); }
  void execute(const Tuple& input, BasicCollector& out) override { out.emit({input[0]}); }
};

class Timer final : public BasicBolt {
 public:
  explicit Timer(EchoSchedule& schedule) : schedule_(schedule) {}

  void execute(const Tuple& input, BasicCollector& /*out*/) override {
    schedule_.on_echo(input[0].as_bytes());
  }

 private:
  EchoSchedule& schedule_;
};

void run_tuple_echo(EchoSchedule& schedule, const std::string& settings) {
  using MakeSpout = std::function<std::unique_ptr<Spout>()>;
  using MakeBolt = std::function<std::unique_ptr<Bolt>()>;
  runtime::Registry registry;
  registry.add(
      component_type("sender", MakeSpout([&] { return std::make_unique<Sender>(schedule); })));
  registry.add(component_type("echo", MakeBolt([] { return std::make_unique<Echo>(); })));
  registry.add(
      component_type("timer", MakeBolt([&] { return std::make_unique<Timer>(schedule); })));
  Diagnostics diagnostics;
  const topo::Machine machine = topo::Machine::discover();
  const topo::Graph graph = topo::read_yaml(settings + R"(
name: echo
nodes: {a: {idle: spin}, b: {idle: spin}}
spouts: {sender: {type: sender, node: a}}
bolts: {echo: {type: echo, from: sender, node: b}, timer: {type: timer, from: echo, node: a}})",
                                            "echo.yaml", {}, registry.catalog(), diagnostics)
                                .value();
  const topo::Plan plan = topo::make_plan(graph, machine, {}, diagnostics).value();
  runtime::NodeRequest request{graph, plan, machine, registry};
  request.rendezvous = fmt::format("{}/{}", getpid(), Clock::now().time_since_epoch().count());
  cli::StopSignals signals;
  cli::ProgressLine progress(false);
  const cli::Ending ending = cli::run_as_processes(request, signals, progress);
  if (!ending.error.empty()) throw std::runtime_error(ending.error);
}

/// The time that it reports is the median round trip.
void measure(benchmark::State& state, const std::function<void(EchoSchedule&)>& run) {
  while (state.KeepRunning()) {
    const testing::Shared<EchoSchedule> schedule;
    schedule->message_bytes = static_cast<size_t>(state.range(0));
    run(*schedule);
    if (!schedule->is_right()) return state.SkipWithError("an echo was lost, repeated or changed");
    state.SetIterationTime(seconds_of(schedule->quantile(0.5)));
    state.counters["p90_ns"] = static_cast<double>(schedule->quantile(0.9).count());
    state.counters["p99_ns"] = static_cast<double>(schedule->quantile(0.99).count());
  }
}

void raw(benchmark::State& state, bool zero_copy) {
  measure(state, [&](EchoSchedule& schedule) { run_raw_echo(schedule, zero_copy); });
}

void tuple(benchmark::State& state, const char* settings) {
  measure(state, [&](EchoSchedule& schedule) { run_tuple_echo(schedule, settings); });
}

void encrypted_tuple(benchmark::State& state) {
  const auto key = std::filesystem::temp_directory_path() / fmt::format("echo-{}.key", getpid());
  umask(077);
  std::ofstream(key) << "this secret guards only a benchmark";
  tuple(state, fmt::format("guarantee: at-most-once\nkey: '{}'", key.string()).c_str());
  std::filesystem::remove(key);
}

void in_short_runs(benchmark::internal::Benchmark* each) {
  each->Arg(128)->Arg(1400)->UseManualTime()->Iterations(1)->Repetitions(9)->ReportAggregatesOnly();
}

BENCHMARK_CAPTURE(raw, copying, false)->Apply(in_short_runs);
BENCHMARK_CAPTURE(raw, zero_copy_client, true)->Apply(in_short_runs);
BENCHMARK_CAPTURE(tuple, untracked, "guarantee: at-most-once")->Apply(in_short_runs);
BENCHMARK_CAPTURE(tuple, tracked, "guarantee: at-least-once")->Apply(in_short_runs);
BENCHMARK(encrypted_tuple)->Apply(in_short_runs);

}  // namespace
}  // namespace millrace::bench
