#include "engine/components/kafka/consumer.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

#include "engine/components/flume/text/java_regex.h"

namespace millrace::kafka {
namespace {

using namespace std::chrono_literals;

constexpr int kPollMilliseconds = 100;
constexpr Duration kPatienceInLeaving = 2s;

Positions all_at(Positions positions, int64_t offset) {
  for (auto& [partition, own] : positions) own = offset;
  return positions;
}

Positions partitions_of(const std::map<std::string, int32_t>& topics) {
  Positions all;
  for (const auto& [topic, count] : topics) {
    for (int32_t index = 0; index < count; ++index) all[{topic, index}] = RD_KAFKA_OFFSET_INVALID;
  }
  return all;
}

/// Checkpoints depend on it, so it never changes.
uint32_t owner_of(const Partition& partition, uint32_t tasks) {
  const auto* const name = reinterpret_cast<const Bytef*>(partition.topic.data());
  return (crc32_z(0, name, partition.topic.size()) + static_cast<uint64_t>(partition.index)) %
         tasks;
}

}  // namespace

Consumer::Consumer(Settings settings, Subscription subscription)
    : settings_(std::move(settings)), subscription_(std::move(subscription)) {
  settings_.native["group.id"] = subscription_.group;
  if (subscription_.ends != nullptr) settings_.native["enable.partition.eof"] = "true";
  if (!subscription_.pattern.empty())
    pattern_ = flume::compile_whole(subscription_.pattern, "topic_regex");
}

// By leaving its group, it spares the others a wait for its session to end.
Consumer::~Consumer() {
  if (!client_ || !subscription_.joins_group) return;
  const Owned<rd_kafka_queue_t> queue(rd().queue_new(client_->get()), rd().queue_destroy);
  try {
    client_->check(rd().consumer_close_queue(client_->get(), queue.get()), "let it leave");
    for (const Instant end = Clock::now() + kPatienceInLeaving;
         rd().consumer_closed(client_->get()) == 0 && Clock::now() < end;) {
      if (const std::optional<Rebalance> last = std::exchange(rebalance_, std::nullopt))
        give_up(last->partitions);
      // Records that were fetched ahead come here too.
      const Owned<rd_kafka_message_t> unread(rd().consume_queue(queue.get(), 10),
                                             rd().message_destroy);
    }
  } catch (const std::runtime_error& error) {
    logging::warn(error.what());
  }
}

void Consumer::attach(const TaskContext& context, std::optional<remote::Offsets> stored) {
  task_index_ = context.task_index();
  task_count_ = context.task_count();
  if (!stored) return;
  subscription_.joins_group = false;
  for (const auto& [lane, next] : *stored) resume_[Partition::of_lane(lane)] = next;
  if (!resume_.empty()) first_seen_.emplace();
  if (!context.is_resuming() && task_index_ == 0 && subscription_.ends == nullptr) {
    logging::info(fmt::format("{} has no checkpoint, so it starts at any offsets of the group {}",
                              in_quotes(context.component()), in_quotes(subscription_.group)));
  }
}

Client& Consumer::client() {
  if (!client_) {
    client_.emplace(settings_, Side::consumer);
    client_->on_rebalance = [this](bool is_gain, Positions partitions) {
      rebalance_ = {is_gain, std::move(partitions)};
    };
  }
  return *client_;
}

void Consumer::fetch(remote::Parcel& parcel) {
  if (client_ && client_->is_broken()) {
    parcel.problems = client_->take_remarks();
    client_.reset();
    for (const auto& [partition, next] : std::exchange(assigned_, {})) {
      if (!subscription_.joins_group) resume_[partition] = next;
    }
    subscribed_.clear();
    rebalance_.reset();
    discover_at_ = {};
    throw std::runtime_error("the consumer has failed, and is replaced");
  }
  const bool is_ending = subscription_.ends != nullptr && *subscription_.ends;
  if (Clock::now() >= discover_at_ || (is_ending && !ends_)) discover(parcel);
  if (rebalance_) {
    const Rebalance& change = *rebalance_;
    change.is_gain ? take_on(change.partitions, parcel) : give_up(change.partitions);
    rebalance_.reset();
  }
  if (is_ending && !ends_) ends_ = edges(all_at(assigned_, RD_KAFKA_OFFSET_END));
  if (!has_reached_end()) poll(parcel);
  // So that the next owner starts where this one has stopped.
  parcel.wants_settling = rebalance_ && !rebalance_->is_gain;
  parcel.is_last = has_reached_end();
  for (std::string& remark : client().take_remarks()) parcel.problems.push_back(std::move(remark));
}

bool Consumer::has_reached_end() {
  return ends_ && std::ranges::all_of(*ends_, [&](const auto& end) {
           return assigned_.contains(end.first) && assigned_[end.first] >= end.second;
         });
}

std::map<std::string, int32_t> Consumer::find_topics() {
  std::map<std::string, int32_t> topics;
  for (const std::string& name : subscription_.topics) topics.merge(client().topics(name));
  if (!pattern_) return topics;
  topics = client().topics();
  std::erase_if(topics, [&](const auto& topic) {
    return topic.first.starts_with("__") || !flume::is_found(*pattern_, topic.first);
  });
  return topics;
}

void Consumer::discover(remote::Parcel& parcel) {
  // Should this fail, what is assigned is read meanwhile.
  discover_at_ = Clock::now() + (assigned_.empty() ? 0s : 1s);
  const std::map<std::string, int32_t> topics = find_topics();
  if (!first_seen_) first_seen_ = topics;
  std::vector<std::string> names;
  names.reserve(topics.size());
  for (const auto& [name, count] : topics) names.push_back(name);
  if (!subscription_.joins_group) {
    Positions fresh = partitions_of(topics);
    std::erase_if(fresh, [&](const auto& one) {
      return assigned_.contains(one.first) || owner_of(one.first, task_count_) != task_index_;
    });
    if (!fresh.empty()) take_on(fresh, parcel);
  } else if (names != subscribed_ && !names.empty()) {
    Positions whole_topics;
    for (const std::string& name : names) whole_topics[{name, RD_KAFKA_PARTITION_UA}] = 0;
    client().check(rd().subscribe(client().get(), list_of(whole_topics).get()), "let it subscribe");
    subscribed_ = names;
  }
  for (const std::string& name : subscription_.topics) {
    if (!topics.contains(name) && subscription_.ends == nullptr)
      parcel.problems.push_back(fmt::format("there is no topic {} yet", in_quotes(name)));
  }
  const bool is_complete = names.size() >= subscription_.topics.size();
  discover_at_ = Clock::now() + (is_complete ? subscription_.discovery_interval : 500ms);
}

bool Consumer::is_cooperative() {
  return !subscription_.joins_group ||
         rd().rebalance_protocol(client().get()) == std::string_view("COOPERATIVE");
}

void Consumer::take_on(const Positions& partitions, remote::Parcel& parcel) {
  const Positions starts = starts_of(partitions);
  const auto list = list_of(starts);
  is_cooperative() ? client().check(rd().incremental_assign(client().get(), list.get()), "assign")
                   : client().check(rd().assign(client().get(), list.get()), "assign");
  for (const auto& [partition, next] : starts) {
    assigned_[partition] = next;
    parcel.add(partition.lane(), next);
  }
}

void Consumer::give_up(const Positions& partitions) {
  if (is_cooperative()) {
    client().check(rd().incremental_unassign(client().get(), list_of(partitions).get()),
                   "unassign");
  } else {
    client().check(rd().assign(client().get(), nullptr), "unassign");
  }
  for (const auto& [partition, next] : partitions) assigned_.erase(partition);
}

Positions Consumer::starts_of(const Positions& partitions) {
  Positions starts = client().committed(all_at(partitions, RD_KAFKA_OFFSET_INVALID));
  const auto setting = settings_.native.find("auto.offset.reset");
  const std::string reset = setting == settings_.native.end() ? "latest" : setting->second;
  Positions unknown;
  for (auto& [partition, start] : starts) {
    if (const auto stored = resume_.find(partition); stored != resume_.end())
      start = stored->second;
    if (start >= 0) continue;
    const bool is_new = first_seen_ && partition.index >= (*first_seen_)[partition.topic];
    if (reset == "error" && !is_new) {
      throw FatalError(settings_.where,
                       "its group has no offset for " + in_quotes(partition.lane()),
                       "set 'auto.offset.reset' to earliest or latest");
    }
    const bool is_late = reset == "latest" || reset == "largest" || reset == "end";
    unknown[partition] = is_late && !is_new ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING;
  }
  try {
    unknown = edges(unknown);
  } catch (const std::runtime_error&) {
    // A partition with no leader must not hold up the others, where its start can be found later.
    const auto is_from_start = [](const auto& one) {
      return one.second == RD_KAFKA_OFFSET_BEGINNING;
    };
    if (subscription_.ends != nullptr || !std::ranges::all_of(unknown, is_from_start)) throw;
    unknown.merge(starts);
    return unknown;
  }
  // At once, or after a crash the latest would be a later one.
  try {
    store(unknown);
  } catch (const std::runtime_error&) {
    // A group that is rebalancing again takes no commit until this assignment is accepted.
    if (!subscription_.joins_group) throw;
  }
  unknown.merge(starts);
  return unknown;
}

Positions Consumer::edges(const Positions& wanted) {
  if (wanted.empty()) return {};
  const auto list = list_of(wanted);
  client().check(rd().offsets_for_times(client().get(), list.get(), kRequestMilliseconds),
                 "give the ends of its partitions");
  for (const rd_kafka_topic_partition_t& item :
       std::span(list->elems, static_cast<size_t>(list->cnt))) {
    client().check(item.offset < 0 && item.err == 0 ? RD_KAFKA_RESP_ERR__NO_OFFSET : item.err,
                   "give the ends of its partitions");
  }
  return positions_in(*list);
}

// The last offsets of a partition may be a transaction's markers, or records that have expired.
void Consumer::note_end(const rd_kafka_message_t& event) {
  const auto own = assigned_.find({rd().topic_name(event.rkt), event.partition});
  if (own != assigned_.end()) own->second = std::max(own->second, event.offset);
}

void Consumer::poll(remote::Parcel& parcel) {
  const rd_kafka_topic_t* topic = nullptr;
  Partition partition{};
  std::string lane;
  int64_t* next = nullptr;
  for (size_t count = 0; count < subscription_.batch_size && !parcel.is_full() && !rebalance_;
       ++count) {
    const Owned<rd_kafka_message_t> message(
        rd().consumer_poll(client().get(), count == 0 ? kPollMilliseconds : 0),
        rd().message_destroy);
    if (!message) return;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      note_end(*message);
      continue;
    }
    // The client reads that partition no further.
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      throw FatalError(settings_.where,
                       fmt::format("Kafka says: {}", rd().message_errstr(message.get())),
                       "set 'auto.offset.reset' to earliest or latest");
    }
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      parcel.problems.push_back(fmt::format("Kafka says: {}", rd().message_errstr(message.get())));
      return;
    }
    if (message->rkt != topic || message->partition != partition.index) {
      topic = message->rkt;
      partition = {rd().topic_name(topic), message->partition};
      lane = partition.lane();
      next = &assigned_[partition];
    }
    try {
      subscription_.decode(*message, parcel.payloads);
    } catch (const std::runtime_error& error) {
      parcel.problems.push_back(fmt::format("the record at {} of {} is skipped, as {}",
                                            message->offset, in_quotes(lane), error.what()));
    }
    *next = message->offset + 1;
    parcel.add(lane, *next);
  }
}

void Consumer::commit(const remote::Offsets& offsets) {
  Positions own;
  for (const auto& [lane, next] : offsets) {
    Partition partition = Partition::of_lane(lane);
    if (assigned_.contains(partition)) own[std::move(partition)] = next;
  }
  store(own);
}

// A plain commit would wait for a whole session while the broker is away.
void Consumer::store(const Positions& positions) {
  if (positions.empty()) return;
  const Owned<rd_kafka_queue_t> queue(rd().queue_new(client().get()), rd().queue_destroy);
  client().check(
      rd().commit_queue(client().get(), list_of(positions).get(), queue.get(), nullptr, nullptr),
      "commit offsets");
  const Owned<rd_kafka_event_t> answer(rd().queue_poll(queue.get(), kRequestMilliseconds),
                                       rd().event_destroy);
  client().check(answer ? rd().event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT,
                 "commit offsets");
}

void Consumer::skip_to_end() {
  store(edges(all_at(partitions_of(find_topics()), RD_KAFKA_OFFSET_END)));
}

}  // namespace millrace::kafka
