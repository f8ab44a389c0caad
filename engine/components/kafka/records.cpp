#include "engine/components/kafka/records.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/components/flume/avro/binary.h"

namespace millrace::kafka {

flume::OptionSpecs RecordMaker::options() {
  return {flume::count_option("partition",
                              "For every record. Otherwise its key chooses, as in the Java client.",
                              nullptr, 0, INT32_MAX),
          flume::text_option("partition_header", "A header that overrides both.")};
}

RecordMaker::RecordMaker(const Options& options)
    : has_flume_format_(options.text("format") == "flume_event"),
      partition_(options.has("partition") ? static_cast<int32_t>(options.integer("partition"))
                                          : RD_KAFKA_PARTITION_UA),
      partition_header_(flume::text_or_empty(options, "partition_header")),
      timestamp_header_(flume::text_or_empty(options, "timestamp_header")),
      headers_(flume::pairs_or_empty(options, "headers")) {}

Outgoing& RecordMaker::make(const flume::Event& event) {
  record_.key = event.headers.find("key");
  record_.value = event.body;
  if (has_flume_format_) {
    value_.clear();
    flume::avro::append_event(event, value_);
    record_.value = value_;
  }
  if (!timestamp_header_.empty()) {
    const auto time = flume::whole_number(event.headers.find(timestamp_header_).value_or(""));
    record_.milliseconds = std::max<int64_t>(time.value_or(0), 0);
  }
  record_.headers.clear();
  for (const auto& [ours, theirs] : headers_) {
    if (const auto text = event.headers.find(ours)) record_.headers.emplace_back(theirs, *text);
  }
  return record_;
}

void RecordMaker::send(const flume::Event& event, std::string_view topic, Sender& sender) {
  Outgoing& record = make(event);
  record.topic = topic;
  record.partition = partition_;
  if (const auto text =
          partition_header_.empty() ? std::nullopt : event.headers.find(partition_header_)) {
    const auto named = static_cast<int32_t>(
        std::clamp<int64_t>(flume::whole_number(*text).value_or(-1), -1, INT32_MAX));
    if (sender.has_partition(topic, named)) {
      record.partition = named;
    } else {
      logging::warn_once("partition header",
                         fmt::format("{} is no partition of {}, so such headers are ignored",
                                     in_quotes(*text), in_quotes(topic)));
    }
  }
  sender.send(record);
}

std::string_view value_of(const rd_kafka_message_t& message) {
  return message.len == 0
             ? ""
             : std::string_view(static_cast<const char*>(message.payload), message.len);
}

void read_event(const rd_kafka_message_t& message, bool has_flume_format, flume::Event& event) {
  event.headers.clear();
  event.body = value_of(message);
  try {
    if (has_flume_format) {
      flume::avro::Reader in(event.body);
      in.headers(event.headers);
      event.body = in.bytes();
      if (!in.rest().empty()) throw flume::avro::Malformed("more follows the event");
    }
  } catch (const flume::avro::Malformed&) {
    event.headers.clear();
    event.headers.add("millrace.error", "the record is not in Flume's format");
    event.body = value_of(message);
  }
  if (message.key != nullptr)
    event.headers.set("key", {static_cast<const char*>(message.key), message.key_len});
}

}  // namespace millrace::kafka
