// Components that go to the limits that only C++ can reach. A bolt's input is the size to try.
#include <algorithm>

#include <millrace/plugin.h>

namespace {

using namespace millrace;

struct Box {
  std::string text;
};

size_t size_in(const Tuple& input) { return input.get<uint64_t>(0); }

class Placed : public Spout {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"x"}); }
  Abilities abilities() const override { return {.replays = true}; }
  void open(TaskContext& context) override {
    bytes_ = context.config().get<int64_t>("position.bytes");
  }
  Next next(SpoutCollector& out) override {
    out.emit({"placed"});
    return Next::exhausted;
  }
  void save_position(PositionOf /*which*/, std::string& to) const override {
    to.append(bytes_, 'p');
  }

 private:
  size_t bytes_ = 0;
};

/// Keeps one value of the size: a string, or a Box of one.
template <typename Kept>
class Keep : public Bolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"x"}); }
  Abilities abilities() const override { return {.keeps_state = true}; }
  void prepare(TaskContext& context, Collector& /*out*/) override { context.keep("kept", kept_); }
  void execute(const Tuple& input, Collector& out) override {
    kept_.update(1) = Kept{std::string(size_in(input), 'k')};
    out.emit(input, {"kept"});
    out.ack(input);
  }

 private:
  KeyedState<Kept> kept_;
};

class Pack : public BasicBolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"box"}); }
  void execute(const Tuple& input, BasicCollector& out) override {
    out.emit({out.pack(Box{std::string(size_in(input), 'b')})});
  }
};

class Unpack : public BasicBolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"x"}); }
  void execute(const Tuple& input, BasicCollector& out) override {
    out.emit({"unpacked " + std::to_string(input.get<Box>(0).text.size())});
  }
};

class CountKeys : public BasicBolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"x"}); }
  void prepare(TaskContext& context, Collector& /*out*/) override {
    counts_ = &context.metrics().add<MultiCountMetric>("seen");
  }
  void execute(const Tuple& input, BasicCollector& /*out*/) override {
    for (size_t key = 0; key < size_in(input); ++key) counts_->add(std::to_string(key));
  }

 private:
  MultiCountMetric* counts_ = nullptr;
};

class Absorb : public Bolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"x"}); }
  bool absorbs() const override { return true; }
  void absorb(const Batch& batch) override { largest_ = std::max(largest_, batch.size()); }
  void execute(const Tuple& input, Collector& out) override { out.ack(input); }
  Progress finish(Ending /*ending*/, Collector& out) override {
    out.emit({"largest " + std::to_string(largest_) + '.'});
    return Progress::done;
  }

 private:
  size_t largest_ = 0;
};

}  // namespace

MILLRACE_PLUGIN(extensions) {
  extensions.add<Placed>("placed");
  extensions.add<Keep<std::string>>("keep_string");
  extensions.add<Keep<Box>>("keep_box");
  extensions.add<Pack>("pack_box");
  extensions.add<Unpack>("unpack_box");
  extensions.add<CountKeys>("count_keys");
  extensions.add<Absorb>("absorb");
  extensions.add_serializer("box", serializer_for<Box>());
}
