// Spouts, bolts, their collectors and their context.
#include <set>

#include "support.h"

namespace compat {
namespace {

using Calls = std::multiset<std::string>;

/// Emits one tuple of every type, and replays it once it has failed.
class Source : public Spout {
 public:
  explicit Source(Calls* calls) : calls_(calls) {}
  void declare_outputs(Outputs& outputs) const override {
    outputs.declare(Fields{"flag", "n", "real", "text", "raw"});
    outputs.declare_stream("each", {"n"});
    const std::vector<StreamSpec>& streams = outputs.streams();
    expect(streams.at(1).name == "each" && !streams[1].direct && streams[1].fields.size() == 1);
  }
  Config default_config() const override { return Config().set("source.own", 1); }
  void open(TaskContext& context) override {
    context_ = &context;
    expect(context.config().get<int64_t>("source.own") == 1);
    calls_->insert("open");
  }
  void activate() override { calls_->insert("activate"); }
  void deactivate() override { calls_->insert("deactivate"); }
  Next next(SpoutCollector& out) override {
    if (!std::exchange(is_due_, false)) return Next::idle;
    expect(out.has_room());
    const EmitOptions message{.id = 7, .due = context_->now(), .route = {}};
    const TaskIds sent = out.emit({true, 300, 1.5, "tea", as_bytes("raw")}, message);
    expect(sent.size() == 1 && context_->component_of(sent[0]) == "reader");
    out.emit_each({1, 2, 3}, context_->stream("each"));
    return Next::more;
  }
  void ack(MessageId id) override { calls_->insert("ack " + std::to_string(id)); }
  void fail(MessageId id) override {
    calls_->insert("fail " + std::to_string(id));
    is_due_ = true;
  }
  bool begin_stop() override {
    calls_->insert("spout stops");
    return false;
  }
  Progress finish() override {
    calls_->insert("spout finishes");
    return Progress::done;
  }
  void close() override { calls_->insert("close"); }

 private:
  Calls* calls_;
  TaskContext* context_ = nullptr;
  bool is_due_ = true;
};

void check_context(TaskContext& context) {
  expect(context.component() == "reader" && context.task_index() == 0 && context.task_count() == 1);
  const TaskRange own = context.tasks_of("reader");
  expect(own.first == context.task_id() && own.count == 1 && own.end() == own.first + 1);
  expect(own.contains(context.task_id()));
  expect(throws<std::out_of_range>([&] { context.tasks_of("nobody"); }));
  const InputStream& input = context.inputs()[0];
  expect(input.index == 0 && input.component == "source" && input.name == "default");
  expect(input.fields.size() == 5 && input.position_of("n") == 1);
  expect(context.is_read(StreamId{}) && context.is_tracked() && !context.is_resuming());
  expect(context.guarantee() == Guarantee::at_least_once && context.stop_timeout() == 10s);
  expect(context.state_directory().empty() && !context.stored_note());

  const TopologyLayout layout = context.layout();
  expect(layout.name == "tasks" && layout.nodes == 1);
  const TopologyLayout::Component& first = layout.components.at(0);
  expect(first.name == "source" && first.tasks.first == 1 && first.outputs.size() == 2);
  int found = 0;
  for (const TopologyLayout::Subscription& one : layout.subscriptions) {
    if (one.to != "reader") continue;
    ++found;
    expect(one.from == "source" && one.stream == "default" && one.key_fields == Texts{"text"});
    expect(one.grouping == millrace::Grouping::fields);
  }
  expect(found == 1);
}

void check_tuple(const Tuple& input) {
  expect(input.size() == 5 && input[1] == Value(300) && input["text"] == Value("tea"));
  expect(input.get<bool>("flag") && input.get<int16_t>(1) == 300 && input.get<double>(2) == 1.5);
  expect(input.get<float>("real") == 1.5F && input.get<std::string>("text") == "tea");
  expect(input.get<std::string_view>(3) == "tea" && as_text(input.get<Bytes>("raw")) == "raw");
  expect(throws<TypeError>([&] { input.get<int8_t>("n"); }));
  expect(throws<std::out_of_range>([&] { input["none"]; }));
  expect(input.source_component() == "source" && input.source_stream() == "default");
  expect(input.source_task() == TaskId{1} && input.stream().index == 0);
  expect(input.is_tracked() && !input.payload().empty());
}

/// Fails its input in each way there is. Then it holds it, and emits in each way at a tick.
class Reader : public Bolt {
 public:
  explicit Reader(Calls* calls) : calls_(calls) {}
  void declare_outputs(Outputs& outputs) const override {
    outputs.declare({"n"});
    outputs.declare_direct_stream("chosen", {"n"});
  }
  void prepare(TaskContext& context, Collector& /*out*/) override {
    context_ = &context;
    check_context(context);
    context.every(1s, [this] { calls_->insert("timer"); });
    context.metrics().add<CountMetric>("own").add(2);
    watch_ = context.watch("sum");
  }
  void execute(const Tuple& input, Collector& out) override {
    if (input.is_tick()) return release(out);
    check_tuple(input);
    expect(is_replay(input) == (tries_ > 0) && input.due() <= context_->now());
    switch (tries_++) {
      case 0:
        return out.fail(input);
      case 1:
        return out.reject(input, "rejected");
      case 2:
        return out.postpone(input);
      case 3:
        throw FailTuple();
      case 4:
        throw Outage("down");
      case 5:
        receipts_.add(input);
        return out.postpone(receipts_);
      default:
        held_.push_back(input.hold());
    }
  }
  Progress flush(Collector& out) override {
    calls_->insert("flush");
    return out.congested() ? Progress::more : Progress::done;
  }
  void renew(Collector& out) override {
    calls_->insert("renew");
    for (const HeldTuple& held : held_) out.reset_timeout(held);
  }
  void begin_stop() override { calls_->insert("bolt stops"); }
  Progress finish(Ending ending, Collector& /*out*/) override {
    const Settled settled = watch_();
    expect(ending == Ending::stopped && settled.acked > 0 && settled.failed == 0);
    calls_->insert("bolt finishes");
    return Progress::done;
  }
  void cleanup() override { calls_->insert("cleanup"); }

 private:
  void release(Collector& out) {
    if (held_.empty()) return;
    const Tuple& anchor = held_.front();
    out.emit(anchor, {10});
    out.emit(held_, {20});
    out.emit({anchor, anchor}, {30});
    out.emit_each(anchor, {40, 50});
    out.emit({60});
    const Route route{.stream = context_->stream("chosen"),
                      .task = context_->tasks_of("sum").first};
    expect(out.emit(anchor, {70}, route)[0] == route.task);
    context_->count_outside_work(1us);

    receipts_.add(anchor);
    expect(!receipts_.empty() && receipts_.tuples() == 1 && receipts_.since() < kNever);
    out.reset_timeout(receipts_);
    out.ack(receipts_);
    expect(receipts_.empty());
    receipts_.clear();
    held_.clear();
  }

  Calls* calls_;
  TaskContext* context_ = nullptr;
  std::function<Settled()> watch_;
  std::vector<HeldTuple> held_;
  Receipts receipts_;
  int tries_ = 0;
};

class Sum : public Bolt {
 public:
  explicit Sum(int64_t* sum) : sum_(sum) {}
  void execute(const Tuple& input, Collector& out) override {
    *sum_ += input.get<int64_t>(0);
    out.ack(input);
  }
  bool absorbs() const override { return true; }
  void absorb(const Batch& batch) override {
    expect(batch.size() <= Batch::kMaxTuples && batch.stream().fields == Texts{"n"});
    for (size_t tuple = 0; tuple < batch.size(); ++tuple) *sum_ += batch.field(tuple, 0).as_int();
  }

 private:
  int64_t* sum_;
};

void check_stats(LocalCluster& cluster) {
  const ComponentStats source = cluster.stats("source");
  expect(source.emitted == 28 && source.transferred == 28);
  expect(source.acked == 1 && source.failed == 6 && source.timed_out == 0);
  expect(source.latency.samples() > 0 && source.complete_time > 0s);
  const ComponentStats reader = cluster.stats("reader");
  expect(reader.executed == 7 && reader.unsettled == 0 && reader.metrics.at("own") == 2);
  expect(reader.dropped == 0 && reader.dead_letters == 0 && reader.back_pressure_time >= 0s);
  expect(reader.busiest_execute_time <= reader.execute_time && reader.process_time >= 0s);
  expect(throws<std::out_of_range>([&] { cluster.stats("nobody"); }));
}

void check_a_life() {
  Calls calls;
  int64_t sum = 0;
  TopologyBuilder builder;
  builder.set_spout<Source>("source", &calls);
  builder.set_bolt<Reader>("reader", &calls)
      .config(Config().set_tick(1min))
      .fields_grouping("source", {"text"});
  builder.set_bolt<Sum>("sum", &sum)
      .shuffle_grouping("source", "each")
      .shuffle_grouping("reader")
      .direct_grouping("reader", "chosen");
  LocalCluster cluster(builder.build("tasks"));
  const Instant start = cluster.now();
  expect(cluster.run_until([&] { return calls.contains("fail 7"); }));
  cluster.run_until_idle();
  cluster.advance(70s);
  expect(cluster.now() == start + 70s && sum == 7 * 6 + 280);
  cluster.deactivate();
  cluster.run_until_idle();
  expect(calls.count("deactivate") == 1);
  cluster.activate();
  cluster.run_until_idle();
  expect(calls.count("activate") == 2 && !cluster.has_ended());
  check_stats(cluster);
  cluster.stop();
  expect(cluster.has_ended() && calls.count("fail 7") == 6);
  for (const char* call : {"open", "ack 7", "spout stops", "spout finishes", "close", "timer",
                           "flush", "renew", "bolt stops", "bolt finishes", "cleanup"}) {
    if (!calls.contains(call)) std::fprintf(stderr, "no call: %s\n", call);
    expect(calls.contains(call));
  }
  static_assert(LocalCluster::kMaxTurns >= 1'000'000);
}

void check_a_fatal_error() {
  TopologyBuilder builder;
  builder.set_spout<Numbers>("numbers", 1);
  const auto give_up = [](const Tuple& /*input*/) {
    throw FatalError(Location{.file = "a.yaml", .line = 3}, "problem", "remedy");
  };
  builder.set_bolt<Each>("fatal", give_up).shuffle_grouping("numbers");
  LocalCluster cluster(builder.build("fatal"));
  std::string message;
  try {
    cluster.run_to_end();
  } catch (const std::runtime_error& error) {
    message = error.what();
  }
  expect(message.find("a.yaml:3: problem; remedy") != std::string::npos);
}

}  // namespace

void check_tasks() {
  check_a_life();
  check_a_fatal_error();
}

}  // namespace compat
