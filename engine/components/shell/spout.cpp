#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/components/shell/components.h"
#include "engine/components/shell/keeper.h"

namespace millrace::shell {
namespace {

using namespace std::chrono_literals;

constexpr Duration kIdleWait = 1ms;  // After a `next` that brought nothing, as in Storm.
constexpr size_t kMaxIdBytes = 64 * kKiB;
constexpr std::string_view kNoId = R"("")";

/// The child's ids of the tuples that have not settled. One that it emits again gets the same
/// MessageId, by which the runtime knows a replay.
class PendingIds {
 public:
  MessageId add(std::string_view json) {
    for (MessageId id = hash_value(json, generation_);; ++id) {
      Entry& entry = entries_[id];
      if (entry.count == 0) entry.json = json;
      if (entry.json != json) continue;
      ++entry.count;
      return id;
    }
  }

  /// Nothing if it was an earlier child's.
  std::optional<std::string> take(MessageId id) {
    const auto found = entries_.find(id);
    if (found == entries_.end()) return std::nullopt;
    if (--found->second.count > 0) return found->second.json;
    return std::move(entries_.extract(found).mapped().json);
  }

  void forget_all() {
    entries_.clear();
    ++generation_;
  }

 private:
  struct Entry {
    std::string json;
    uint32_t count = 0;
  };

  std::unordered_map<MessageId, Entry> entries_;
  uint64_t generation_ = 0;
};

class ShellSpout final : public Spout, Keeper::Owner {
 public:
  explicit ShellSpout(Options options)
      : options_(std::move(options)), window_(static_cast<size_t>(options_.integer("window"))) {}

  void open(TaskContext& context) override {
    context_ = &context;
    keeper_.emplace(options_, context, static_cast<Owner&>(*this));
    context.every(Keeper::kTick, [this] {
      converse(nullptr);
      keeper_->watch(!turns_.empty());
    });
  }

  void activate() override { set_active(stopped_at_ == kNever); }
  void deactivate() override { set_active(false); }

  Next next(SpoutCollector& out) override {
    out_ = &out;
    converse(&out);
    if (stopped_at_ != kNever) {
      // What the child emits in a turn that is under way, it has taken from its input.
      drops_emits_ = drops_emits_ || std::ranges::count(turns_, Turn::next) == 0 ||
                     now() - stopped_at_ > stop_timeout_ / 5;
      if (drops_emits_) return Next::exhausted;
    }
    if (ask_at_ > now()) context_->wake_at(ask_at_);
    return is_blocked_ ? Next::more : Next::waiting;
  }

  void ack(MessageId id) override { tell("ack", id); }
  void fail(MessageId id) override { tell("fail", id); }

  bool begin_stop() override {
    stopped_at_ = now();
    stop_timeout_ = context_->stop_timeout();
    set_active(false);
    return true;
  }

  Progress finish() override {
    converse(nullptr);
    const bool has_more_to_tell = keeper_->is_up() && (!turns_.empty() || !commands_.empty());
    if (has_more_to_tell && now() - stopped_at_ < stop_timeout_ * 7 / 10) return Progress::waiting;
    return keeper_->close(stop_timeout_ / 5) ? Progress::done : Progress::waiting;
  }

 private:
  enum class Turn : uint8_t { next, other };

  Instant now() const { return context_->now(); }

  void on_news() override { converse(nullptr); }

  void on_started() override {
    if (is_active_) queue("activate", kNoId);
  }

  // The new child would not know the ids of the old.
  void on_lost(const std::string& /*error*/) override {
    pending_.forget_all();
    commands_.clear();
    turns_.clear();
    has_emitted_ = false;
  }

  void report(std::string_view error) override {
    out_ != nullptr
        ? out_->report_error(error)
        : logging::warn(fmt::format("in {}: {}", in_quotes(context_->component()), error));
  }

  void set_active(bool is_active) {
    if (std::exchange(is_active_, is_active) == is_active || !keeper_->is_up()) return;
    queue(is_active ? "activate" : "deactivate", kNoId);
    dispatch(false);
  }

  void tell(std::string_view command, MessageId id) {
    const std::optional<std::string> json = pending_.take(id);
    if (!json) return;
    queue(command, *json);
    dispatch(false);
  }

  void queue(std::string_view command, std::string_view id) {
    commands_.push_back(fmt::format(R"({{"command":"{}","id":{}}}{})", command, id, kEnd));
  }

  /// Without a collector, it stops at the first emit.
  void converse(SpoutCollector* out) {
    if (is_blocked_) busy_since_ = now();
    is_blocked_ = keeper_->read([&](const ChildMessage& message) { return take(message, out); });
    dispatch(out != nullptr && is_active_ && now() >= ask_at_ && out->has_room());
  }

  void dispatch(bool may_ask) {
    if (!keeper_->is_up()) return;
    if (turns_.empty()) busy_since_ = now();
    for (; turns_.size() < window_ && !commands_.empty(); commands_.pop_front()) {
      keeper_->outbox() += commands_.front();
      turns_.push_back(Turn::other);
    }
    // A child that had nothing is asked only once at a time.
    while (may_ask && turns_.size() < (is_dry_ ? 1 : window_)) {
      keeper_->outbox().append(R"({"command":"next","id":""})").append(kEnd);
      turns_.push_back(Turn::next);
    }
    keeper_->send();
  }

  bool take(const ChildMessage& message, SpoutCollector* out) {
    if (message.kind == ChildMessage::Kind::sync) {
      end_turn();
    } else if (message.kind != ChildMessage::Kind::emit) {
      throw Breach(
          fmt::format("wrote {}, which is no command of a spout's", excerpt_of(message.source)));
    } else if (drops_emits_) {
      keeper_->emit(message, [](Values /*values*/, Route /*route*/) { return TaskIds(); });
      // Only once, since a spout may answer a `fail` by emitting again.
      if (!message.id_json.empty() && dropped_.insert(hash_value(message.id_json, 0)).second)
        queue("fail", message.id_json);
    } else if (out != nullptr && out->has_room()) {
      emit(message, *out);
    } else {
      return false;
    }
    return true;
  }

  void emit(const ChildMessage& message, SpoutCollector& out) {
    if (message.id_json.size() > kMaxIdBytes)
      throw Breach(fmt::format("wrote {}, whose id is over 64 KiB", excerpt_of(message.source)));
    const bool has_id = !message.id_json.empty();
    std::optional<MessageId> id;
    keeper_->emit(message, [&](Values values, Route route) {
      if (has_id && context_->is_tracked()) id = pending_.add(message.id_json);
      return out.emit(values, {.id = id, .route = route});
    });
    if (has_id && !id) queue("ack", message.id_json);
    has_emitted_ = true;
  }

  void end_turn() {
    if (turns_.empty()) return;  // pystorm also sends a `sync` after an error.
    const bool was_asked = turns_.front() == Turn::next;
    turns_.pop_front();
    if (was_asked) is_dry_ = !has_emitted_;
    if (was_asked) ask_at_ = is_dry_ ? now() + kIdleWait : now();
    const Duration took = now() - std::exchange(busy_since_, now());
    if (std::exchange(has_emitted_, false) || !was_asked) context_->count_outside_work(took);
  }

  Options options_;
  size_t window_;
  TaskContext* context_ = nullptr;
  SpoutCollector* out_ = nullptr;
  PendingIds pending_;
  std::unordered_set<uint64_t> dropped_;  // Hashes of ids.
  std::deque<std::string> commands_;      // They wait for their turns.
  std::deque<Turn> turns_;                // Each ends with a `sync`.
  bool is_active_ = false;
  bool is_blocked_ = false;  // An emit waits for room.
  bool is_dry_ = true;
  bool has_emitted_ = false;  // In this turn.
  bool drops_emits_ = false;
  Instant ask_at_{};
  Instant busy_since_{};
  Instant stopped_at_ = kNever;
  Duration stop_timeout_{};
  std::optional<Keeper> keeper_;
};

}  // namespace

std::unique_ptr<Spout> make_spout(const Options& options) {
  return std::make_unique<ShellSpout>(options);
}

}  // namespace millrace::shell
