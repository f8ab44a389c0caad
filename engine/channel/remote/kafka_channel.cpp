#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "engine/base/files.h"
#include "engine/channel/patient_gate.h"
#include "engine/channel/remote/remote_channel.h"
#include "engine/channel/remote/tuple_record.h"
#include "engine/components/kafka/consumer.h"
#include "engine/components/kafka/records.h"

namespace millrace::channel {
namespace {

using flume::OptionError;
using kafka::Settings;
using kafka::Side;

constexpr size_t kMaxMemoBytes = 64 * kMiB;

Settings settings_of(const Options& options, Side side) {
  Settings settings = Settings::load(
      options,
      {"properties", side == Side::producer ? "producer_properties" : "consumer_properties"}, side);
  if (side == Side::consumer) settings.native.try_emplace("auto.offset.reset", "earliest");
  return settings;
}

/// Between payloads and records, for one thread.
class Coder {
 public:
  explicit Coder(const Setup& setup)
      : has_tuples_(setup.options.text("format") == "tuple"),
        has_flume_format_(setup.options.text("format") == "flume_event"),
        fields_(setup.fields.size()),
        maker(setup.options) {}

  /// It lasts until the next call.
  const flume::Event& event_of(Bytes payload) {
    if (has_tuples_) {
      make_tuple_record(payload, value_);
      event_.body = value_;
      return event_;
    }
    decode_payload(payload, values_);
    event_.headers.assign(values_[0]);
    event_.body = flume::text_of(values_[1], event_.headers);
    return event_;
  }

  void operator()(const rd_kafka_message_t& message, std::string& to) {
    if (!has_tuples_) {
      kafka::read_event(message, has_flume_format_, event_);
      return append_payload({event_.headers.value(), event_.body}, to);
    }
    to += payload_of_tuple_record(kafka::value_of(message), fields_);
  }

 private:
  bool has_tuples_;
  bool has_flume_format_;
  size_t fields_;
  std::string value_;
  std::vector<Value> values_;
  flume::Event event_;

 public:
  kafka::RecordMaker maker;
};

class KafkaBackend final : public Backend {
 public:
  explicit KafkaBackend(const Setup& setup)
      : setup_(setup),
        memo_path_(flume::text_or_empty(setup.options, "memo")),
        consuming_(settings_of(setup.options, Side::consumer)),
        sender_(settings_of(setup.options, Side::producer)),
        coder_(setup),
        measurer_(setup) {
    if (setup.options.has("group") && setup.readers.size() > 1)
      throw FatalError(setup.options.where("group"), "each subscriber needs a group of its own",
                       "remove 'group'");
    if (is_shared()) return;
    make_directory(std::filesystem::absolute(memo_path_).parent_path());
    const std::optional<std::string> bytes = read_whole_file(memo_path_, kMaxMemoBytes);
    if (bytes && !setup.fresh) found_ = Memo::decode(*bytes);
    if (found_ && !found_->is_finished && found_->fields != setup.fields) {
      throw FatalError(setup.options.where(),
                       fmt::format("it may hold unread tuples with the fields ({})",
                                   fmt::join(found_->fields, ", ")),
                       "drain it with the earlier topology, and then run with --fresh");
    }
    if (!setup.fresh) return;
    for (size_t reader = 0; reader < setup.readers.size(); ++reader)
      make_consumer(reader)->skip_to_end();
    std::filesystem::remove(memo_path_);
  }

  const std::optional<Memo>& found() const override { return found_; }
  // Only the broker could say that it has not.
  bool has_consumed(size_t /*reader*/) const override { return found_ && !found_->is_finished; }
  std::unique_ptr<remote::Feed> make_feed(size_t reader) override { return make_consumer(reader); }
  uint64_t backlog() const override { return 0; }
  std::optional<std::string> objection(Bytes payload) const override {
    return sender_.objection(measurer_.maker.make(measurer_.event_of(payload)).bytes());
  }
  void interrupt() override { sender_.interrupt(); }

  void put(std::span<const Bytes> payloads, const Memo* memo, bool is_retry) override {
    const std::string& topic = setup_.options.text("topic");
    sender_.begin(is_retry);
    for (const Bytes payload : payloads)
      coder_.maker.send(coder_.event_of(payload), topic, sender_);
    sender_.await();
    if (memo != nullptr) close(*memo);
  }
  void close(const Memo& memo) override {
    if (!is_shared()) replace_file(memo_path_, memo.encode());
  }

 private:
  bool is_shared() const { return memo_path_.empty(); }

  std::unique_ptr<kafka::Consumer> make_consumer(size_t reader) {
    const Options& options = setup_.options;
    return std::make_unique<kafka::Consumer>(
        consuming_, kafka::Subscription{.topics = {options.text("topic")},
                                        .group = options.has("group")
                                                     ? options.text("group")
                                                     : fmt::format("millrace.{}.{}", setup_.name,
                                                                   setup_.readers[reader]),
                                        .joins_group = is_shared(),
                                        .ends = is_shared() ? nullptr : &has_input_ended,
                                        .decode = Coder(setup_)});
  }

  Setup setup_;
  std::string memo_path_;
  std::optional<Memo> found_;
  Settings consuming_;
  kafka::Sender sender_;
  Coder coder_;
  mutable Coder measurer_;  // The core's.
};

void check_options(const Options& options, std::span<const StreamSpec> inputs) {
  kafka::check_topic(options.text("topic"), "topic");
  if (options.has("memo") == options.boolean("shared")) {
    throw OptionError("memo", "it needs either 'memo' or 'shared: true'",
                      "name a local file as 'memo', unless other programs use the topic too");
  }
  const std::vector<std::string> event = flume::event_stream().fields;
  if (options.text("format") != "tuple" && !inputs.empty() && inputs.front().fields != event)
    throw OptionError("format", "its input is not events, of 'headers' and 'body'",
                      "write 'format: tuple'");
  if (options.text("format") == "tuple" && options.has("partition_header"))
    throw OptionError("partition_header", "a tuple has no headers", "remove it");
}

void check(const Options& options, std::span<const StreamSpec> inputs, Diagnostics& found) {
  flume::checked_by([&](const Options& /*same*/) { check_options(options, inputs); })(
      options, inputs, found);
  check_patience(options, found);
  const Settings producing(options, {"properties", "producer_properties"}, Side::producer, found);
  const Settings consuming(options, {"properties", "consumer_properties"}, Side::consumer, found);
}

std::unique_ptr<Channel> open_kafka_channel(const Setup& setup) {
  return open_remote_channel(setup, [&] { return std::make_unique<KafkaBackend>(setup); });
}

}  // namespace

ChannelType kafka_channel_type() {
  using flume::joined;
  using flume::text_option;
  const flume::OptionSpecs own{
      flume::required(text_option("topic", "It holds the tuples.")),
      text_option(
          "group",
          "The consumer group of its one subscriber, if not `millrace.CHANNEL.SUBSCRIBER`."),
      flume::choice_option(
          "format", "A record's value: any tuple, an event in Flume's format, or an event's body.",
          {"tuple", "flume_event", "body"}),
      text_option("memo",
                  "A local file, for its sources' positions and whether the run has finished."),
      flume::flag_option("shared",
                         "In place of `memo`: other programs put and take too, so it never ends, "
                         "and needs no subscriber."),
      flume::mapping_option("producer_properties", "They override `properties` for puts."),
      flume::mapping_option("consumer_properties", "And these for takes.")};
  return {.spec = {.type = "kafka",
                   .role = Role::channel,
                   .help = "Queues tuples in a Kafka topic, and acks them once the brokers have.",
                   .emits_help =
                       "The tuples that were put, to each subscriber, in order within a partition.",
                   .options = joined(joined(Settings::options(), own),
                                     joined(kafka::RecordMaker::options(), patience_options())),
                   .check = check,
                   .durable = true,
                   .single_task = true,
                   .load = 0.25,
                   .exactly_once_obstacle = cannot_take_puts_back,
                   .acts_outside = true,
                   .host_paths = flume::paths_in({"memo"})},
          .open = open_kafka_channel};
}

}  // namespace millrace::channel
