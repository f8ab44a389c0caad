#include "engine/components/kafka/client.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <syslog.h>

#include <algorithm>
#include <array>

namespace millrace::kafka {
namespace {

constexpr size_t kMaxTopicBytes = 249;
constexpr size_t kMaxKeptTopics = 1024;
constexpr size_t kMaxRemarks = 16;

/// Without the thread's name and the times, so that a repeat is known for one.
std::string_view gist_of(std::string_view text) {
  if (text.starts_with("[thrd:")) text.remove_prefix(std::min(text.find("]: ") + 3, text.size()));
  return text.substr(0, text.find(" (after "));
}

}  // namespace

Partition Partition::of_lane(const std::string& lane) {
  const size_t slash = lane.rfind('/');
  return {lane.substr(0, slash), std::stoi(lane.substr(slash + 1))};
}

Owned<rd_kafka_topic_partition_list_t> list_of(const Positions& positions) {
  Owned<rd_kafka_topic_partition_list_t> list(
      rd().topic_partition_list_new(static_cast<int>(positions.size())),
      rd().topic_partition_list_destroy);
  for (const auto& [partition, offset] : positions)
    rd().topic_partition_list_add(list.get(), partition.topic.c_str(), partition.index)->offset =
        offset;
  return list;
}

Positions positions_in(const rd_kafka_topic_partition_list_t& list) {
  Positions positions;
  for (const rd_kafka_topic_partition_t& item :
       std::span(list.elems, static_cast<size_t>(list.cnt)))
    positions[{item.topic, item.partition}] = item.offset;
  return positions;
}

bool is_valid_topic(std::string_view name) {
  return !name.empty() && name.size() <= kMaxTopicBytes && name != "." && name != ".." &&
         std::ranges::all_of(name, [](char letter) {
           return absl::ascii_isalnum(letter) || letter == '.' || letter == '_' || letter == '-';
         });
}

void check_topic(const std::string& name, const std::string& option) {
  if (is_valid_topic(name)) return;
  throw flume::OptionError(option, in_quotes(name) + " cannot be the name of a topic",
                           "write up to 249 letters, digits, dots, dashes and underscores");
}

Client::Client(const Settings& settings, Side side) {
  Owned<rd_kafka_conf_t> conf(rd().conf_new(), rd().conf_destroy);
  std::array<char, 512> error{};
  const auto refuse = [&] {
    throw FatalError(settings.where, error.data(), "correct its Kafka properties");
  };
  for (const auto& [name, text] : settings.native) {
    if (rd().conf_set(conf.get(), name.c_str(), text.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK)
      refuse();
  }
  rd().conf_set_opaque(conf.get(), this);
  set_callbacks(conf.get(), side);
  handle_ = rd().create(side == Side::producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(),
                        error.data(), error.size());
  if (handle_ == nullptr) refuse();
  std::ignore = conf.release();
  if (side == Side::consumer) rd().poll_set_consumer(handle_);
}

Client::~Client() {
  topics_.clear();
  rd().destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Client::set_callbacks(rd_kafka_conf_t* conf, Side side) {
  rd().conf_set_log_cb(
      conf, [](const rd_kafka_t* handle, int level, const char* /*facility*/, const char* text) {
        if (level == LOG_DEBUG) logging::info(text);  // Only the property `debug` brings any.
        if (level <= LOG_WARNING) static_cast<Client*>(rd().opaque(handle))->remark(gist_of(text));
      });
  rd().conf_set_error_cb(conf, [](rd_kafka_t* /*handle*/, int code, const char* text, void* self) {
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
      static_cast<Client*>(self)->remark(gist_of(text));
  });
  if (side == Side::producer) {
    return rd().conf_set_dr_msg_cb(
        conf, [](rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* self) {
          static_cast<Client*>(self)->on_delivery(*message);
        });
  }
  rd().conf_set_rebalance_cb(conf, [](rd_kafka_t* /*handle*/, rd_kafka_resp_err_t code,
                                      rd_kafka_topic_partition_list_t* list, void* self) {
    static_cast<Client*>(self)->on_rebalance(code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS,
                                             positions_in(*list));
  });
}

rd_kafka_topic_t* Client::topic(std::string_view name) {
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second.get();
  if (topics_.size() == kMaxKeptTopics) topics_.clear();
  Owned<rd_kafka_topic_t> made(rd().topic_new(handle_, std::string(name).c_str(), nullptr),
                               rd().topic_destroy);
  if (!made) fail("use " + in_quotes(name), "the settings do not allow it");
  return topics_.emplace(name, std::move(made)).first->second.get();
}

std::map<std::string, int32_t> Client::topics(const std::string& only) {
  const rd_kafka_metadata_t* answer = nullptr;
  check(rd().metadata(handle_, only.empty() ? 1 : 0, only.empty() ? nullptr : topic(only), &answer,
                      kRequestMilliseconds),
        "list its topics");
  const Owned<const rd_kafka_metadata_t> owner(answer, rd().metadata_destroy);
  std::map<std::string, int32_t> counts;
  for (const rd_kafka_metadata_topic_t& one :
       std::span(answer->topics, static_cast<size_t>(answer->topic_cnt))) {
    if (one.partition_cnt > 0) counts[one.topic] = one.partition_cnt;
    if (!only.empty() && one.err != 0 && one.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
      remark(fmt::format("the topic {}: {}", in_quotes(only), rd().err2str(one.err)));
  }
  return counts;
}

Positions Client::committed(const Positions& wanted) {
  if (wanted.empty()) return {};
  const auto list = list_of(wanted);
  check(rd().committed(handle_, list.get(), kRequestMilliseconds), "give the group's offsets");
  for (const rd_kafka_topic_partition_t& item :
       std::span(list->elems, static_cast<size_t>(list->cnt)))
    check(item.err, "give the group's offsets");
  return positions_in(*list);
}

void Client::check(rd_kafka_resp_err_t code, std::string_view doing) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) fail(doing, rd().err2str(code));
}

void Client::check(rd_kafka_error_t* error, std::string_view doing) {
  if (error == nullptr) return;
  const Owned<rd_kafka_error_t> owner(error, rd().error_destroy);
  fail(doing, rd().error_string(error));
}

void Client::fail(std::string_view doing, std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  const bool is_recent =
      !last_remark_.empty() && Clock::now() - remarked_at_ < std::chrono::minutes(1);
  throw std::runtime_error(fmt::format("Kafka does not {}: {}{}", doing, cause,
                                       is_recent ? " (" + last_remark_ + ")" : ""));
}

void Client::remark(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  last_remark_ = text;
  remarked_at_ = Clock::now();
  if (remarks_.size() < kMaxRemarks) remarks_.emplace(text);
}

std::vector<std::string> Client::take_remarks() {
  const std::scoped_lock lock(mutex_);
  const std::set<std::string> taken = std::exchange(remarks_, {});
  return {taken.begin(), taken.end()};
}

}  // namespace millrace::kafka
