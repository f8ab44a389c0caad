#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "engine/components/files/json_text.h"
#include "engine/components/shell/components.h"
#include "engine/components/shell/held_inputs.h"
#include "engine/components/shell/keeper.h"

namespace millrace::shell {
namespace {

using namespace std::chrono_literals;
using Kind = ChildMessage::Kind;

constexpr size_t kMaxUnwrittenBytes = 256 * kKiB;
constexpr Duration kLongestWithoutHeartbeat = 1s;
// At the end of the input, a child that holds untracked inputs has this long, and three ticks, to
// settle the next of them.
constexpr Duration kLinger = 3s;
constexpr int kLingerTicks = 3;
constexpr Duration kTimeToExit = 5s;
constexpr std::string_view kHeartbeat =
    R"({"id":"-1","comp":null,"stream":"__heartbeat","task":-1,"tuple":[]})";

/// An input's id also says what kind it is, so that only the tracked need be remembered.
struct InputId {
  enum class Sort : uint8_t { untracked, tracked, tick };

  static InputId of(uint64_t wire) { return {wire / 4, static_cast<Sort>(wire % 4)}; }
  uint64_t wire() const { return 4 * number + static_cast<uint64_t>(sort); }

  uint64_t number;
  Sort sort;
};

class ShellBolt final : public Bolt, Keeper::Owner {
 public:
  explicit ShellBolt(Options options)
      : options_(std::move(options)), timeout_(options_.duration("timeout")) {}

  void prepare(TaskContext& context, Collector& out) override {
    context_ = &context;
    out_ = &out;
    message_timeout_ = context.config().get<Duration>("message_timeout");
    tick_ = context.config().get<Duration>("tick", {});
    for (const InputStream& input : context.inputs()) {
      std::string& origin = origins_.emplace_back(R"(","comp":)");
      components::append_json_string(input.component, origin);
      components::append_json_string(input.name, origin += R"(,"stream":)");
    }
    keeper_.emplace(options_, context, static_cast<Owner&>(*this));
    context.pause_input();
    context.every(Keeper::kTick, [] {});  // For the flush that follows.
  }

  void execute(const Tuple& input, Collector& out) override {
    if (has_given_up_ && !input.is_tick()) warn_of_giving_up();
    if (has_given_up_ || !keeper_->is_ready()) return out.postpone(input);
    backlog_.set_blocked(false, now());
    input.is_tick() ? send_tick() : send_input(input);
    if (is_full()) context_->pause_input();
  }

  Progress flush(Collector& /*out*/) override {
    const bool is_blocked =
        keeper_->read([this](const ChildMessage& message) { return take(message); });
    backlog_.set_blocked(is_blocked || out_->congested(), now());
    if (now() >= watch_at_) watch();
    if (keeper_->is_ready() && backlog_.needs_closing_heartbeat()) send_heartbeat();
    keeper_->send();
    context_->count_outside_work(backlog_.take_work(now()));
    const bool takes_input = has_given_up_ || (keeper_->is_ready() && !is_full());
    takes_input ? context_->resume_input() : context_->pause_input();
    return is_blocked ? Progress::more : Progress::done;
  }

  void renew(Collector& out) override {
    held_.renew(out);
    held_.expire(now() - 2 * message_timeout_);
  }

  void begin_stop() override {
    give_up_at_ = now() + context_->stop_timeout() / 2;
    time_to_exit_ = std::min(time_to_exit_, context_->stop_timeout() / 10);
  }

  Progress finish(Ending ending, Collector& out) override {
    const bool has_all_input = ending == Ending::end_of_input;
    if (!std::exchange(is_finishing_, true)) {
      settled_at_ = now();
      last_tick_ = 0;  // One that is on its way may be ahead of the last input.
      if (has_all_input && tick_ > 0s && keeper_->is_ready()) send_tick();
      last_input_ = backlog_.sent();
    }
    if (flush(out) == Progress::more) return Progress::more;
    context_->wake_at(now() + Keeper::kTick);
    if (!is_closing_ && keeper_->is_ready() && !has_given_up_ && has_work_left(has_all_input))
      return Progress::waiting;
    is_closing_ = true;
    return keeper_->close(time_to_exit_) ? Progress::done : Progress::waiting;
  }

 private:
  Instant now() const { return context_->now(); }

  bool is_full() const {
    return backlog_.is_full() || keeper_->unwritten_bytes() >= kMaxUnwrittenBytes;
  }

  void on_news() override {
    if (out_->congested()) backlog_.set_blocked(true, now());
    context_->ask_for_flush();
  }

  void on_started() override { send_heartbeat(); }

  // Only what it was at uses up a try, if that is known, and unless it has failed the culprit
  // itself. The next child is watched closely while the replays come, so that it will be known.
  void on_lost(const std::string& error) override {
    const bool knows_culprit = backlog_.knows_place();
    if (!std::exchange(has_just_failed_, false) && knows_culprit) held_.blame(*out_, error);
    const uint64_t watched = held_.size() + Backlog::kMaxWindow;
    held_.hand_back(backlog_.sent(), *out_);
    context_->count_outside_work(backlog_.take_work(now()));
    backlog_ = Backlog(timeout_, backlog_.sent(), watched);
    unsettled_untracked_ = 0;
  }

  void report(std::string_view error) override { out_->report_error(error); }

  void send_input(const Tuple& input) {
    const InputId id{backlog_.add(now()),
                     input.is_tracked() ? InputId::Sort::tracked : InputId::Sort::untracked};
    held_.add(id.number, input);
    if (!input.is_tracked()) ++unsettled_untracked_;
    std::string& to = keeper_->outbox();
    fmt::format_to(std::back_inserter(to), R"({{"id":"{}{},"task":{},"tuple":[)", id.wire(),
                   origins_[input.stream().index], input.source_task());
    for (size_t at = 0; at < input.size(); ++at) {
      if (at > 0) to += ',';
      components::append_typed_json(input[at], to);
    }
    to.append("]}").append(kEnd);
    if (backlog_.is_heartbeat_due()) send_heartbeat();
  }

  // Ticks do not pile up behind a slow child.
  void send_tick() {
    ticked_at_ = now();
    if (last_tick_ > backlog_.passed()) return;
    last_tick_ = backlog_.add(now());
    held_.add(last_tick_, Tuple(tick_stream_, 0, Bytes(), Lineage{.due = now()}, 0));
    fmt::format_to(std::back_inserter(keeper_->outbox()),
                   R"({{"id":"{}","comp":"__system","stream":"__tick","task":-1,"tuple":[{}]}}{})",
                   InputId{last_tick_, InputId::Sort::tick}.wire(), seconds_of(tick_), kEnd);
    send_heartbeat();
  }

  void send_heartbeat() {
    keeper_->outbox().append(kHeartbeat).append(kEnd);
    backlog_.add_heartbeat();
    heartbeat_at_ = now();
  }

  bool take(const ChildMessage& message) {
    if (message.kind == Kind::emit) {
      if (out_->congested()) return false;
      emit(message);
    } else if (message.kind == Kind::ack || message.kind == Kind::fail) {
      settle(message);
    } else if (message.kind == Kind::sync) {
      backlog_.on_sync(now());
    } else {
      logging::warn_once("shell command",
                         fmt::format("{} ignores what is no command of the protocol's, "
                                     "such as {}",
                                     in_quotes(context_->component()), excerpt_of(message.source)));
    }
    held_.catch_up(backlog_, now());
    return true;
  }

  InputId id_of(const Value& value, const ChildMessage& message) const {
    uint64_t wire = value.is_integer() ? static_cast<uint64_t>(value.as_int()) : 0;
    if (value.is_string()) {
      const std::string_view text = value.as_string();
      if (std::from_chars(text.begin(), text.end(), wire).ptr != text.end()) wire = 0;
    }
    const InputId id = InputId::of(wire);
    if (id.number > 0 && id.number <= backlog_.sent()) return id;
    throw Breach(fmt::format("wrote {}, which names no tuple that it was given",
                             excerpt_of(message.source)));
  }

  bool was_settled(InputId id) const {
    return id.sort == InputId::Sort::tracked && !held_.may_have_expired(id.number);
  }

  void emit(const ChildMessage& message) {
    anchors_.clear();
    uint64_t latest = 1;
    for (const Value& anchor : message.anchors) {
      const InputId id = id_of(anchor, message);
      latest = std::max(latest, id.number);
      if (const Tuple* const input = held_.find(id.number)) {
        anchors_.emplace_back(*input);
      } else if (was_settled(id)) {
        throw Breach(fmt::format("wrote {}, whose anchor it had acked or failed",
                                 excerpt_of(message.source)));
      }
    }
    keeper_->emit(message, [this](Values values, Route route) {
      return out_->emit(anchors_, values, route);
    });
    backlog_.pass(latest - 1, now());
  }

  void settle(const ChildMessage& message) {
    const InputId id = id_of(message.id, message);
    has_just_failed_ = message.kind == Kind::fail;
    if (const Tuple* const input = held_.find(id.number)) {
      has_just_failed_ ? out_->fail(*input) : out_->ack(*input);
      held_.settle(id.number);
    } else if (was_settled(id)) {
      report(fmt::format("its child wrote {}, for a tuple that it had acked or failed",
                         excerpt_of(message.source)));
    }
    if (id.sort == InputId::Sort::untracked && unsettled_untracked_ > 0) {
      --unsettled_untracked_;
      settled_at_ = now();
    }
    backlog_.pass(id.number, now());
  }

  void watch() {
    watch_at_ = now() + Keeper::kTick / 2;
    keeper_->watch(backlog_.awaits_sync());
    if (give_up_at_ != kNever && (now() >= give_up_at_ || keeper_->is_failing())) give_up();
    const bool is_stuck = backlog_.passed() < backlog_.sent() &&
                          std::exchange(last_passed_, backlog_.passed()) == backlog_.passed();
    const bool is_due = now() - heartbeat_at_ >= std::min(kLongestWithoutHeartbeat, timeout_ / 4);
    if (keeper_->is_ready() && !is_closing_ && !backlog_.awaits_sync() && (is_stuck || is_due))
      send_heartbeat();
  }

  void give_up() {
    if (std::exchange(has_given_up_, true)) return;
    if (held_.size() > 0) warn_of_giving_up();
    held_.hand_back(backlog_.sent(), *out_);
  }

  void warn_of_giving_up() {
    if (std::exchange(has_warned_, true)) return;
    logging::warn(fmt::format("{} fails what its child has not settled, so that the run can stop",
                              in_quotes(context_->component())));
  }

  // No spout waits for untracked inputs, which a child may be gathering for a later batch.
  bool has_work_left(bool has_all_input) {
    if (backlog_.passed() < last_input_) {
      settled_at_ = now();
      return true;
    }
    if (!has_all_input || unsettled_untracked_ == 0) return false;
    if (tick_ > 0s && now() - ticked_at_ >= tick_) {
      send_tick();
      keeper_->send();
    }
    if (now() - settled_at_ < kLinger + kLingerTicks * tick_) return true;
    logging::warn(fmt::format(
        "{} ends, though the child of task {} has neither acked nor failed {} of its inputs",
        in_quotes(context_->component()), context_->task_id(), unsettled_untracked_));
    return false;
  }

  Options options_;
  Duration timeout_;
  Duration message_timeout_{};
  Duration tick_{};
  Duration time_to_exit_ = std::min(timeout_, kTimeToExit);
  TaskContext* context_ = nullptr;
  Collector* out_ = nullptr;
  std::vector<std::string> origins_;  // By input, the part of a message that names it.
  InputStream tick_stream_{0, "__system", "__tick", {}};

  Backlog backlog_{timeout_, 0};
  HeldInputs held_;
  std::vector<std::reference_wrapper<const Tuple>> anchors_;
  uint64_t last_input_ = 0;  // Known once it is finishing.
  uint64_t last_tick_ = 0;
  uint64_t last_passed_ = 0;
  uint64_t unsettled_untracked_ = 0;
  bool has_just_failed_ = false;
  bool has_given_up_ = false;
  bool has_warned_ = false;
  bool is_finishing_ = false;
  bool is_closing_ = false;
  Instant watch_at_{};
  Instant heartbeat_at_{};
  Instant ticked_at_{};
  Instant settled_at_{};
  Instant give_up_at_ = kNever;
  std::optional<Keeper> keeper_;
};

}  // namespace

std::unique_ptr<Bolt> make_bolt(const Options& options) {
  return std::make_unique<ShellBolt>(options);
}

}  // namespace millrace::shell
