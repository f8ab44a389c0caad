// Values, config, metrics and serializers.
#include <millrace/serializers.h>

#include <array>

#include "support.h"

namespace compat {

struct Order {
  int64_t id = 0;
  std::string item;
  std::optional<double> price;
};

struct Tag {
  std::string text;
  int32_t weight = 0;
};

namespace {

struct TagCodec {
  static constexpr std::string_view kName = "tag";
  static constexpr uint32_t kVersion = 1;
  static void pack(const Tag& tag, Packer& out) {
    out.write_count(tag.text.size(), 1);
    out.write_bytes(as_bytes(tag.text));
    out.write(tag.weight);
  }
  static Tag unpack(Unpacker& in) {
    const Bytes text = in.read_bytes(in.read_count(1));
    return {std::string(as_text(text)), in.read<int32_t>()};
  }
};
static_assert(CodecOf<TagCodec, Tag> && Packed::kInlineBytes >= 256);

class Packing : public BasicBolt {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"order", "tag"}); }
  void execute(const Tuple& /*input*/, BasicCollector& out) override {
    const Packed order = out.pack(Order{7, "tea", 1.5});
    expect(out.emit({order, out.pack(Tag{"hot", 3})}, Route{}).size() == 1);
    out.report_error("noted");
  }
};

class Orders : public Spout {
 public:
  void declare_outputs(Outputs& outputs) const override { outputs.declare({"order"}); }
  Next next(SpoutCollector& out) override {
    const CollectorBase& base = out;
    out.emit({base.pack(Order{1, "scone", {}})});
    return Next::exhausted;
  }
};

void check_serializers() {
  TopologyBuilder builder;
  builder.set_spout<Orders>("orders");
  builder.set_bolt<Packing>("packing").shuffle_grouping("orders");
  const auto read = [](const Tuple& input) {
    const auto order = input.get<Order>("order");
    expect(order.id == 7 && order.item == "tea" && order.price == 1.5);
    expect(input.get<Tag>(1).text == "hot" && input.get<Tag>(1).weight == 3);
    expect(throws<TypeError>([&] { input.get<Tag>("order"); }));
  };
  builder.set_bolt<Each>("reading", read).shuffle_grouping("packing");
  Config config;
  config.add_serializer(serializer_for<Order>()).add_serializer(serializer_for<Tag, TagCodec>());
  const SerializerList& listed = config.serializers();
  expect(listed.size() == 2);
  LocalCluster cluster(builder.build("packing", config));
  cluster.run_to_end();
  expect(cluster.stats("reading").executed == 1 && cluster.stats("reading").errors == 0);
  expect(cluster.stats("packing").last_error.find("noted") != std::string::npos);
}

void check_scalars() {
  expect(Value().is_null() && Value(nullptr).type() == Type::null);
  expect(Value(true).as_bool() && Value(true).type() == Type::boolean);
  expect(Value(int8_t{1}).type() == Type::int8 && Value(uint8_t{1}).type() == Type::int16);
  expect(Value(1).type() == Type::int32 && Value(int64_t{1}).type() == Type::int64);
  expect(Value(1.5F).type() == Type::float32 && Value(1.5).type() == Type::float64);
  expect(Value("a").type() == Type::string && Value(as_bytes("a")).type() == Type::bytes);
  expect(Value(2).is_integer() && Value(2).as_int() == 2 && Value(2).as_number() == 2.0);
  expect(Value(2.5).is_real() && Value(2.5).as_double() == 2.5);
  expect(Value(std::string("a")).is_string() && Value(std::string_view("a")).as_string() == "a");
  expect(Value("a").is_blob() && as_text(Value("a").as_bytes()) == "a");
  expect(name_of(Type::string) == "string");
  expect(throws<TypeError>([] { Value("a").as_int(); }));
  expect(throws<LimitError>([] { return Value(~uint64_t{0}); }));
}

void check_containers_and_keys() {
  const std::vector<Value> pair{"k", 1};
  const Value list = Value::list(pair);
  expect(list.is_container() && list.type() == Type::list && Values().empty());
  expect(Value::set(pair).type() == Type::set && Value::map(pair).type() == Type::map);
  const Items items = list.items();
  std::vector<Value> read;
  for (const Value& item : items) read.push_back(item);
  expect(read == pair && items.size() == 2 && items.decoded().has_value());

  std::string narrow;
  std::string wide;
  append_key(int8_t{1}, narrow);
  append_key(int64_t{1}, wide);
  expect(narrow == wide && hash_value(int8_t{1}) == hash_value(1, 0));
  expect(routing_hash(Value(1), 0) == routing_hash(Value(int64_t{1}), 0));
  expect(scramble(1) == 0x5692161d100b05e5U);

  std::array<std::byte, 8> room{};
  const MutableBytes bytes = room;
  copy_bytes(store(bytes.data(), uint32_t{9}), bytes.data(), 4);
  expect(load<uint32_t>(bytes.data() + 4) == 9);
  static_assert(round_up(kKiB + 1, kMiB) == kMiB && kCacheLineBytes == 64);
}

void check_time_and_log() {
  const Instant now = Clock::now();
  expect(now < kNever && seconds_of(Duration(1500ms)) == 1.5);
  expect(to_event_time("1970-01-01T00:00:02Z", 1ms) == EventTime(2s));
  expect(event_time_or(EventTime(1s), 3, 1s) == EventTime(3s));
  expect(event_time_or(EventTime(1s), "soon", 1s) == EventTime(1s));

  namespace logging = millrace::logging;
  const logging::Level before = logging::level();
  logging::set_level(logging::Level::error);
  logging::debug("unseen");
  logging::info("unseen");
  logging::warn("unseen");
  logging::warn_once("compat", "unseen");
  logging::error("a message of the level `error`");
  expect(logging::level_named("WARN") == logging::Level::warning);
  expect(logging::name_of(logging::Level::debug) == "debug" &&
         logging::Level::info < logging::level());
  logging::set_level(before);
}

void check_config() {
  Config config;
  config.set("a.text", "x").set("a.time", 2s).set("a.int", 3).set("a.real", 0.5).set("a.on", true);
  config.set_debug(false).set_max_pending(9).set_message_timeout(5s).set_tick(1ms);
  config.overlay(Config().set("a.int", 4));
  expect(config.get<std::string>("a.text") == "x" && config.get<Duration>("a.time") == 2s);
  expect(config.get<int64_t>("a.int") == 4 && config.get<double>("a.real") == 0.5);
  expect(config.get<bool>("a.on") && !config.get<bool>("debug"));
  expect(config.get<int64_t>("max_pending") == 9 && config.get<Duration>("tick") == 1ms);
  expect(config.get<Duration>("message_timeout") == 5s);
  expect(!config.has("a.none") && config.get<int64_t>("a.none", 6) == 6);
  expect(throws<std::invalid_argument>([&] { config.get<bool>("a.none"); }));
  expect(Config(config.entries()).entries().at("a.text") == "x");
}

class Constant : public Metric {
 public:
  void collect(const std::string& name, MetricPoints& points) override {
    points.push_back({.name = name, .value = 42, .is_increment = false});
  }
};

void check_metrics() {
  Metrics metrics;
  auto& count = metrics.add<CountMetric>("count");
  count.add();
  count.add(2);
  auto& by_key = metrics.add<MultiCountMetric>("by");
  by_key.add("a");
  by_key.add("a", 4);
  metrics.add<GaugeMetric>("set").set(7);
  metrics.add<GaugeMetric>("read", [] { return 8.0; });
  metrics.add<ReducedMetric<Mean>>("mean").add(2.5);
  auto& spread = metrics.add<HistogramMetric>("spread");
  spread.add(10);
  spread.add(Duration(20));
  metrics.add<Constant>("own");
  expect(throws<std::invalid_argument>([&] { metrics.add<CountMetric>("own"); }));
  std::map<std::string, double> got;
  for (const MetricPoint& point : metrics.collect()) got[point.name] = point.value;
  expect(got["count"] == 3 && got["by.a"] == 5 && got["set"] == 7 && got["read"] == 8);
  expect(got["mean"] == 2.5 && got["own"] == 42);
  expect(got["spread.count"] == 2 && got["spread.max"] == 20 && got["spread.p50"] >= 10);
  expect(got.contains("spread.p99") && got.contains("spread.p999"));
  static_assert(MultiCountMetric::kMaxKeys >= 10'000);

  Mean mean{.sum = 1, .count = 1};
  mean.add(3);
  expect(mean.result() == 2);
  LoggingMetricsConsumer().consume({.component = "c",
                                    .tasks = {.first = 1, .count = 1},
                                    .interval = 1s,
                                    .points = {{"p", 1}},
                                    .last_error = ""});

  Histogram one;
  one.record(100ns, 2);
  Histogram all;
  all.merge(one);
  expect(all.samples() == 2 && all.max() == 100ns && all.quantile(0.5) == 100ns);
  const Histogram::Bucket bucket = all.buckets().at(0);
  expect(bucket.latency == 100ns && bucket.count == 2 && all.counts().back() == 2);
}

}  // namespace

void check_values() {
  check_scalars();
  check_containers_and_keys();
  check_time_and_log();
  check_config();
  check_metrics();
  check_serializers();
}

}  // namespace compat
