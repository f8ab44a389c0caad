#include "engine/channel/remote/remote_channel.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "engine/channel/patient_gate.h"
#include "engine/components/remote/feed_spout.h"
#include "engine/components/remote/stage.h"

namespace millrace::channel {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxStagedBytes = kMiB;
constexpr Duration kTick = 100ms;
constexpr Duration kLongestRetryDelay = 2s;
constexpr Duration kPatienceInStop = 7s;
constexpr Duration kPatienceInClose = 3s;

/// Interrupts a backend's last calls, which come after any tick that could.
class Deadline {
 public:
  explicit Deadline(Backend& backend)
      : timer_([&backend, done = done_.get_future()] {
          if (done.wait_for(kPatienceInClose) == std::future_status::timeout) backend.interrupt();
        }) {}
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline() { done_.set_value(); }

 private:
  std::promise<void> done_;
  std::jthread timer_;
};

/// What the writer and the readers of one channel share, all on one core.
struct Shared {
  std::string name;
  Options options;
  std::unique_ptr<Backend> backend;
  Memo memo;  // As it is stored.
  std::function<void()> on_reading{};
};

class RemoteWriter final : public ChannelWriter {
 public:
  explicit RemoteWriter(Shared& shared)
      : shared_(shared),
        backend_(*shared.backend),
        capacity_(flume::amount(shared.options, "tuple_capacity")),
        gate_(shared.options),
        memo_(shared.memo) {}
  ~RemoteWriter() override { shared_.on_reading = {}; }

  void prepare(TaskContext& context, Collector& out) override {
    context_ = &context;
    out_ = &out;
    has_dead_letters_ = context.config().has("dead_letter");
    if (shared_.options.has("keep_alive") && context.is_tracked())
      keep_alive_ = shared_.options.duration("keep_alive");
    gate_.attach(context);
    counts_ = &context.metrics().add<MultiCountMetric>("puts");
    offload_.emplace(context);
    context.every(kTick, [this] { tick(); });
    shared_.on_reading = [this] { review_room(); };
    review_room();
  }

  void execute(const Tuple& input, Collector& out) override {
    if (gate_.refuses(input, out)) return;
    if (const std::optional<std::string> objection = backend_.objection(input.payload())) {
      out.report_error(*objection);
      return has_dead_letters_ ? out.reject(input, *objection) : out.postpone(input);
    }
    remote::append_record(input.payload(), staged_.records);
    staged_.receipts.add(input);
    ++staged_.tuples;
    ++copies_;
    review_room();
  }
  Progress flush(Collector& /*out*/) override {
    gate_.end_turn();
    send();
    return Progress::done;
  }
  void renew(Collector& out) override {
    out.reset_timeout(sending_.receipts);
    out.reset_timeout(staged_.receipts);
  }
  // The readers stop too, so no room will be made for what is still on its way.
  void begin_stop() override {
    stopped_at_ = retry_at_ = context_->now();
    capacity_ = UINT64_MAX;
    review_room();
  }
  Progress finish(Ending /*ending*/, Collector& /*out*/) override {
    expects_note_ = false;
    tick();
    if (offload_->is_busy() || has_work()) {
      context_->wake_at(context_->now() + kTick);
      return Progress::waiting;
    }
    backend_.has_input_ended = true;
    return Progress::done;
  }
  void cleanup() override {
    if (offload_ && offload_->is_busy()) backend_.interrupt();
  }

  void store(std::string_view key, std::string_view note) override {
    std::string& kept = memo_.notes[std::string(key)];
    has_news_ = has_news_ || kept != note;
    kept = note;
  }
  void expect_note(bool expected) override { expects_note_ = expected; }
  uint64_t backlog() const override { return backend_.backlog() + staged_.tuples; }
  std::optional<double> fill() const override {
    if (capacity_ == UINT64_MAX) return std::nullopt;
    return std::min(static_cast<double>(backlog()) / static_cast<double>(capacity_), 1.0);
  }
  uint64_t staging_copies() const override { return copies_; }

 private:
  struct Put {
    std::string records{};
    Receipts receipts{};
    size_t tuples = 0;
    std::optional<Memo> memo{};
  };

  bool is_failing() const { return failing_since_ != kNever; }
  bool has_work() const {
    return staged_.tuples > 0 || sending_.tuples > 0 || sending_.memo ||
           (has_news_ && !has_given_up_);
  }

  void review_room() {
    const bool is_full = backend_.backlog() + staged_.tuples + sending_.tuples >= capacity_;
    const bool is_late = offload_->is_busy() && context_->now() - started_at_ > 1s;
    const bool is_crowded = staged_.records.size() >= kMaxStagedBytes;
    if (is_full ||
        ((is_late || is_failing()) && (is_crowded || keep_alive_) && stopped_at_ == kNever)) {
      gate_.set_room(PatientGate::Room::none);
    } else {
      gate_.set_room(is_crowded ? PatientGate::Room::soon : PatientGate::Room::some);
    }
    is_held_up_ = is_full || is_crowded || is_late || is_failing();
  }

  void tick() {
    if (stopped_at_ != kNever && context_->now() - stopped_at_ > kPatienceInStop)
      backend_.interrupt();
    review_room();
    send();
  }

  void send() {
    if (offload_->is_busy() || !has_work() || context_->now() < retry_at_) return;
    const bool is_retry = sending_.tuples > 0 || sending_.memo;
    if (!is_retry) {
      if (expects_note_ && !is_held_up_) return;
      sending_ = std::exchange(staged_, {});
      if (sending_.tuples > 0 && std::exchange(memo_.is_finished, false)) has_news_ = true;
      if (std::exchange(has_news_, false) && !has_given_up_) sending_.memo = memo_;
    }
    started_at_ = context_->now();
    offload_->start([this, is_retry] { put(is_retry); }, [this] { conclude(); });
  }

  void put(bool is_retry) try {
    std::vector<Bytes> payloads;
    remote::split_records(sending_.records, payloads);
    backend_.put(payloads, sending_.memo ? &*sending_.memo : nullptr, is_retry);
  } catch (const FatalError&) {
    throw;
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }

  void conclude() {
    counts_->add("delivery_us", (context_->now() - started_at_) / 1us);
    if (problem_.empty()) {
      out_->ack(sending_.receipts);
      if (sending_.memo) shared_.memo = std::move(*sending_.memo);
      sending_ = {};
      failing_since_ = kNever;
      retry_delay_ = {};
    } else {
      on_failure(std::exchange(problem_, {}));
    }
    review_room();
    send();
  }

  void on_failure(const std::string& problem) {
    const Instant now = context_->now();
    out_->report_error(problem);
    counts_->add("failures");
    failing_since_ = std::min(failing_since_, started_at_);
    const bool can_refuse = sending_.receipts.tuples() == sending_.tuples &&
                            staged_.receipts.tuples() == staged_.tuples;
    if (stopped_at_ != kNever) {
      if (!can_refuse) {
        throw FatalError(shared_.options.where(),
                         "it cannot store what was still on its way in: " + problem,
                         "those tuples are lost; start the server, and run again");
      }
      // A source's position may be past the tuples that are refused.
      has_given_up_ = true;
      return refuse();
    }
    if (keep_alive_ && can_refuse && now - failing_since_ >= *keep_alive_) refuse();
    retry_delay_ = std::clamp(2 * retry_delay_, kTick, kLongestRetryDelay);
    retry_at_ = now + retry_delay_;
  }

  void refuse() {
    // Something must still be put, to learn when the server is back.
    has_news_ = true;
    for (Put* const put : {&sending_, &staged_}) {
      counts_->add("refused_tuples", static_cast<int64_t>(put->tuples));
      if (put->tuples > 0) out_->postpone(put->receipts);
      *put = {};
    }
  }

  Shared& shared_;
  Backend& backend_;
  uint64_t capacity_;
  std::optional<Duration> keep_alive_;
  PatientGate gate_;
  TaskContext* context_ = nullptr;
  Collector* out_ = nullptr;
  MultiCountMetric* counts_ = nullptr;
  bool has_dead_letters_ = false;

  Put staged_;
  Memo memo_;
  bool has_news_ = false;  // In the memo.
  bool expects_note_ = false;
  bool is_held_up_ = false;
  bool has_given_up_ = false;
  uint64_t copies_ = 0;
  Instant stopped_at_ = kNever;
  Instant failing_since_ = kNever;
  Instant started_at_{};
  Instant retry_at_{};
  Duration retry_delay_{};

  // The offloaded work's, while it is busy. Receipts stay the task's.
  Put sending_;
  std::string problem_;
  std::optional<Offload> offload_;
};

class RemoteReader final : public ChannelReader {
 public:
  RemoteReader(Shared& shared, size_t index, const std::optional<std::string>& note)
      : shared_(shared), spout_(shared.backend->make_feed(index), note.value_or("")) {}

  void open(TaskContext& context) override { spout_.open(context); }
  Next next(SpoutCollector& out) override {
    if (shared_.on_reading) shared_.on_reading();
    return spout_.next(out);
  }
  void ack(MessageId id) override { spout_.ack(id); }
  void fail(MessageId id) override { spout_.fail(id); }
  bool begin_stop() override { return spout_.begin_stop(); }
  void close() override {
    const Deadline deadline(*shared_.backend);
    spout_.close();
  }
  void prepare_commit(CheckpointId id, std::string& note) override {
    spout_.prepare_commit(id, note);
  }
  void commit(CheckpointId id) override { spout_.commit(id); }
  uint64_t next_record() const override { return spout_.next_record(); }

 private:
  Shared& shared_;
  remote::FeedSpout spout_;
};

class RemoteChannel final : public Channel {
 public:
  RemoteChannel(const Setup& setup, std::unique_ptr<Backend> backend)
      : shared_{setup.name, setup.options, std::move(backend), {}},
        notes_of_readers_(setup.readers.size()) {
    shared_.memo = shared_.backend->found().value_or(Memo{});
    shared_.memo.fields = setup.fields;
  }

  History history() const override {
    const std::optional<Memo>& found = shared_.backend->found();
    History history{
        found.has_value(), found && found->is_finished, found.value_or(Memo{}).notes, {}};
    for (size_t reader = 0; reader < notes_of_readers_.size(); ++reader)
      history.consumed.push_back(shared_.backend->has_consumed(reader));
    return history;
  }
  std::map<std::string, std::string> durable_notes() const override { return shared_.memo.notes; }
  void rewind(const Rewind& to) override {
    std::ranges::copy(to.readers, notes_of_readers_.begin());
  }
  std::unique_ptr<ChannelWriter> make_writer() override {
    return std::make_unique<RemoteWriter>(shared_);
  }
  std::unique_ptr<ChannelReader> make_reader(size_t reader) override {
    return std::make_unique<RemoteReader>(shared_, reader, notes_of_readers_.at(reader));
  }
  void store_on_close(std::string_view key, std::string_view note) override {
    shared_.memo.notes[std::string(key)] = note;
  }
  void close(bool finished) override try {
    shared_.memo.is_finished = finished;
    const Deadline deadline(*shared_.backend);
    shared_.backend->close(shared_.memo);
  } catch (const std::runtime_error& error) {
    logging::warn(fmt::format("channel {} could not note how the run has ended: {}",
                              in_quotes(shared_.name), error.what()));
  }

 private:
  Shared shared_;
  std::vector<std::optional<std::string>> notes_of_readers_;
};

}  // namespace

flume::OptionSpecs patience_options() {
  return {
      flume::time_option(
          "keep_alive",
          "After this long without room, or without its server, tracked puts are refused, so that "
          "their source hears of it. Without it, they wait.",
          nullptr),
      drop_untracked_option()};
}

std::optional<std::string> cannot_take_puts_back(const Options& /*options*/) {
  return "a rollback could not take its puts back";
}

std::unique_ptr<Channel> open_remote_channel(const Setup& setup, const BackendFactory& make) try {
  return std::make_unique<RemoteChannel>(setup, make());
} catch (const FatalError&) {
  throw;
} catch (const std::runtime_error& error) {
  throw FatalError(setup.options.where(),
                   fmt::format("cannot open channel {}: {}", in_quotes(setup.name), error.what()),
                   {});
}

}  // namespace millrace::channel
