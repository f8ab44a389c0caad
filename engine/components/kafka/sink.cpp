#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/components/flume/sinks/destination.h"
#include "engine/components/flume/text/path_pattern.h"
#include "engine/components/kafka/components.h"
#include "engine/components/kafka/records.h"
#include "engine/components/remote/exact_sink.h"

namespace millrace::kafka {
namespace {

using flume::Event;
using flume::EventBatch;

constexpr size_t kMaxTopicBytes = 249;
constexpr int kTransactionMilliseconds = 5000;

flume::EventReader reader_for(const Options& options) {
  return flume::EventReader({.is_json = options.text("format") == "json",
                             .body_field = options.has("body") ? options.text("body") : "body",
                             .key_field = flume::text_or_empty(options, "key"),
                             .topic_field = flume::text_or_empty(options, "topic_field")});
}

flume::PathPattern topic_pattern(const Options& options) {
  return {options.text("topic"), flume::zone_of(options), "topic"};
}

class TopicChooser {
 public:
  explicit TopicChooser(const Options& options)
      : pattern_(topic_pattern(options)),
        header_(options.has("topic_field") ? "topic"
                                           : flume::text_or_empty(options, "topic_header")) {}

  /// It lasts until the next call.
  const std::string& topic_of(const Event& event) {
    const auto named = header_.empty() ? std::nullopt : event.headers.find(header_);
    if (named && is_valid_topic(*named) && !named->starts_with("__")) return topic_ = *named;
    if (named)
      logging::warn_once("topic header",
                         in_quotes(*named) + " cannot be a topic, so such headers are ignored");
    pattern_.expand(event.headers, topic_);
    if (pattern_.is_constant() || is_valid_topic(topic_)) return topic_;
    topic_.resize(std::min(topic_.size(), kMaxTopicBytes));
    std::ranges::replace_if(
        topic_, [](char letter) { return !is_valid_topic(std::string{'a', letter}); }, '_');
    if (!is_valid_topic(topic_)) topic_.insert(0, "_");
    return topic_;
  }

 private:
  flume::PathPattern pattern_;
  std::string header_;
  std::string topic_;
};

class Topics final : public flume::Destination {
 public:
  Topics(const Options& options, const Settings& settings)
      : sender_(settings), topics_(options), maker_(options), measurer_(options) {}

  std::optional<std::string> objection(const Event& event) const override {
    return sender_.objection(measurer_.make(event).bytes());
  }
  size_t deliver(std::span<const EventBatch> batches) override {
    sender_.begin(is_retry);
    for (const EventBatch& batch : batches)
      batch.for_each(
          [this](const Event& event) { maker_.send(event, topics_.topic_of(event), sender_); });
    sender_.await();
    return batches.size();
  }
  void interrupt() override { sender_.interrupt(); }

 private:
  Sender sender_;
  TopicChooser topics_;
  RecordMaker maker_;
  mutable RecordMaker measurer_;  // The task's thread's.
};

/// A stage's token is an offset of a group that has the producer's transactional id as its name, so
/// it is committed with the records or not at all.
class Transactions final : public remote::Publisher {
 public:
  Transactions(const Options& options, const Settings& settings)
      : reader_(reader_for(options)),
        topics_(options),
        measurer_(options),
        sender_(settings),
        maker_(options),
        asking_(Settings::load(options, {"properties"}, Side::consumer)),
        id_start_(options.text("transactional_id")) {}

  void attach(const TaskContext& context) override { reader_.prepare(context); }
  void encode(const Tuple& input, std::string& to) override {
    const Event& event = reader_.read(input);
    if (const auto objection = sender_.objection(measurer_.make(event).bytes()))
      throw std::runtime_error(*objection);
    append_payload({topics_.topic_of(event), event.headers.value(), event.body}, to);
  }

  void publish(const remote::Stage& stage) override try {
    const std::string id = fmt::format("{}-{:016x}", id_start_, stage.writer);
    // A new producer ends whatever transaction the last one left, one way or the other.
    const bool is_in_doubt = !std::exchange(is_ready_, true);
    if (is_in_doubt) start_producer(id);
    Client& client = sender_.client();
    std::optional<Positions> token;
    bool is_published = false;
    stage.read([&](std::span<const Bytes> payloads) {
      if (!token) {
        decode_payload(payloads.front(), values_);
        token = Positions{{{std::string(values_.at(0).as_string()), 0}, stage.token}};
        is_published = is_in_doubt && is_committed(id, *token);
        if (!is_published)
          client.check(rd().begin_transaction(client.get()), "begin a transaction");
      }
      if (!is_published) send(payloads);
    });
    if (!is_published) commit(id, token.value());
  } catch (const std::runtime_error&) {
    is_ready_ = false;
    sender_.reset();
    throw;
  }
  void interrupt() override { sender_.interrupt(); }

 private:
  void start_producer(const std::string& id) {
    std::map<std::string, std::string>& native = sender_.settings().native;
    native["transactional.id"] = id;
    native["acks"] = "all";
    native["enable.idempotence"] = "true";
    native.try_emplace("transaction.timeout.ms", "300000");
    // The client refuses a delivery that could outlast its transaction.
    if (flume::whole_number(native["delivery.timeout.ms"]) >
        flume::whole_number(native["transaction.timeout.ms"]))
      native["delivery.timeout.ms"] = native["transaction.timeout.ms"];
    native.try_emplace("retry.backoff.ms", "20");
    Client& client = sender_.client();
    client.check(rd().init_transactions(client.get(), kTransactionMilliseconds),
                 "start a producer");
  }

  bool is_committed(const std::string& id, const Positions& token) {
    asking_.native["group.id"] = id;
    asking_.native["isolation.level"] = "read_committed";
    return Client(asking_, Side::consumer).committed(token) == token;
  }

  void send(std::span<const Bytes> payloads) {
    sender_.begin(false);
    for (const Bytes payload : payloads) {
      decode_payload(payload, values_);
      event_.headers.assign(values_.at(1));
      event_.body = values_.at(2).as_string();
      maker_.send(event_, values_[0].as_string(), sender_);
    }
    sender_.await();
  }

  void commit(const std::string& id, const Positions& token) {
    Client& client = sender_.client();
    const Owned<rd_kafka_consumer_group_metadata_t> group(
        rd().consumer_group_metadata_new(id.c_str()), rd().consumer_group_metadata_destroy);
    client.check(rd().send_offsets_to_transaction(client.get(), list_of(token).get(), group.get(),
                                                  kTransactionMilliseconds),
                 "take the transaction's token");
    client.check(rd().commit_transaction(client.get(), kTransactionMilliseconds),
                 "commit the transaction");
  }

  // The task's thread's.
  flume::EventReader reader_;
  TopicChooser topics_;
  RecordMaker measurer_;

  Sender sender_;
  RecordMaker maker_;
  Settings asking_;
  std::string id_start_;
  bool is_ready_ = false;
  Event event_;
  std::vector<Value> values_;
};

void check_topics(const Options& options) {
  if (options.has("topic_field") && !flume::text_or_empty(options, "topic_header").empty())
    throw flume::OptionError("topic_field", "it has both 'topic_field' and 'topic_header'",
                             "keep one");
  if (options.has("body") && options.text("format") == "json")
    throw flume::OptionError("body", "'body' has no effect on JSON", "remove it");
  const flume::PathPattern pattern = topic_pattern(options);
  if (pattern.is_constant() || pattern.root() != "./") check_topic(options.text("topic"), "topic");
  for (const auto& [name, text] : flume::pairs_or_empty(options, "properties")) {
    if (name != "transactional.id") continue;
    throw flume::OptionError(
        "properties.transactional.id", "transactions come with exactly-once",
        "remove it, or write 'guarantee: exactly-once' and 'transactional_id'");
  }
}

void check_optional_fields(const Options& options, std::span<const StreamSpec> inputs,
                           Diagnostics& found) {
  std::vector<std::string> fields;
  for (const StreamSpec& input : inputs)
    fields.insert(fields.end(), input.fields.begin(), input.fields.end());
  for (const char* const name : {"key", "topic_field"}) {
    const std::string field = flume::text_or_empty(options, name);
    if (!field.empty() && std::ranges::count(fields, field) == 0)
      found.unknown(options.where(name), "no input has the field " + in_quotes(field), field,
                    fields);
  }
}

TaskFactory configure(const Options& options) {
  return {
      .make_bolt = [options, settings = Settings::load(options, {"properties"}, Side::producer)] {
        return remote::make_exact_or_plain(
            [=] { return std::make_unique<Transactions>(options, settings); },
            [=] {
              return make_sink(std::make_unique<Topics>(options, settings),
                               flume::amount(options, "batch_size"), reader_for(options));
            });
      }};
}

}  // namespace

ComponentType kafka_sink() {
  using flume::joined;
  using flume::text_option;
  const flume::OptionSpecs own{
      flume::required(text_option("topic", "It may have escapes such as `%{header}` and `%Y`.")),
      text_option("topic_header", "A header that overrides it."),
      text_option("topic_field", "Or a field that does, in the inputs that have it."),
      text_option("time_zone", "For times in topics, if not the host's."),
      flume::choice_option("format",
                           "A record's value: the field `body` or else the first, the event in "
                           "Flume's format, or a JSON object of all fields.",
                           {"body", "flume_event", "json"}),
      {.name = "body", .type = OptionType::field, .help = "The field to take in place of `body`."},
      text_option("key",
                  "The field that is a record's key, in the inputs that have it. Otherwise the "
                  "header `key` is."),
      text_option("timestamp_header", "A header that gives a record's time, in milliseconds."),
      flume::mapping_option("headers", "Headers to pass on, each with its name in the record."),
      flume::count_option("batch_size",
                          "The events that are acked together. Several batches share a request.",
                          "100", 1, flume::kMaxEventsInRequest),
      text_option("transactional_id",
                  "Under exactly-once, the start of each task's transactional id and group.",
                  "millrace")};
  ComponentSpec spec =
      flume::sink_spec("kafka", "Writes events to Kafka, and acks them once the brokers have.",
                       joined(joined(Settings::options(), own), RecordMaker::options()));
  spec.exactly_once_obstacle = no_obstacle;
  spec.check = [](const Options& options, auto inputs, Diagnostics& found) {
    flume::checked_by(check_topics)(options, inputs, found);
    check_optional_fields(options, inputs, found);
    const Settings trial(options, {"properties"}, Side::producer, found);
  };
  spec.staged_file = remote::Stage::file_in_note;
  return {spec, configure};
}

}  // namespace millrace::kafka
