// Stand-ins for the runtime, to test one spout or bolt by itself.
#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/api/component.h"
#include "net/reactor.h"

namespace millrace::testing {

using ReactorFactory = std::function<std::unique_ptr<net::Reactor>(net::Doorbell&)>;

/// Its public fields are what the task is told. Call `io().shut_down()` before destroying a task
/// that may have operations in flight.
class FakeContext final : public TaskContext {
 public:
  FakeContext() : FakeContext([](net::Doorbell& bell) { return net::make_reactor(bell, {}); }) {}
  explicit FakeContext(const ReactorFactory& make) : owned_io_(make(doorbell_)), io_(*owned_io_) {}
  explicit FakeContext(net::Reactor& io) : io_(io) {}

  std::string name = "task";
  uint32_t index = 0;
  uint32_t count = 1;
  bool tracked = true;
  bool resuming = false;
  std::optional<std::string> position;
  Guarantee promise = Guarantee::at_least_once;
  std::optional<std::string> note;
  std::string state_dir;
  std::function<void(std::string_view name, StateTable&)> on_keep = [](auto, auto&) {};
  std::vector<InputStream> streams;
  std::vector<std::string> outputs = {"default"};
  bool outputs_are_read = true;
  Config settings;
  std::map<std::string, net::FeedPort*> ports;

  // What the task asked for.
  bool paused = false;
  Instant wake = kNever;

  /// Subscribes to one more stream. Earlier references to `streams` do not survive it.
  void add_input(std::vector<std::string> fields) {
    streams.push_back({streams.size(), "upstream", "default", std::move(fields)});
  }

  /// Moves the clock, and fires each timer that is due, once.
  void advance(Duration by) {
    now_ += by;
    if (wake <= now_) wake = kNever;
    for (Timer& timer : timers_) {
      if (timer.next > now_) continue;
      timer.next = now_ + timer.period;
      timer.tick();
    }
  }

  /// Runs I/O until `done()`. False if that takes more than `limit` of real time.
  template <typename Done>
  [[nodiscard]] bool run_until(const Done& done, Duration limit = std::chrono::seconds(20)) {
    const Instant deadline = Clock::now() + limit;
    while (!done()) {
      if (Clock::now() > deadline) return false;
      if (io_.poll() == 0) io_.sleep(std::chrono::microseconds(200));
    }
    return true;
  }

  const std::string& component() const override { return name; }
  TaskId task_id() const override { return index + 1; }
  uint32_t task_index() const override { return index; }
  uint32_t task_count() const override { return count; }
  TaskRange tasks_of(std::string_view component) const override {
    if (component != name) throw std::out_of_range("no such component");
    return {1, count};
  }
  StreamId stream(std::string_view stream_name) const override {
    const auto found = std::ranges::find(outputs, stream_name);
    if (found == outputs.end()) throw std::out_of_range("no such stream");
    return static_cast<StreamId>(found - outputs.begin());
  }
  const std::string& component_of(TaskId /*task*/) const override { return name; }
  bool is_read(StreamId /*stream*/) const override { return outputs_are_read; }
  const Config& config() const override { return settings; }
  Metrics& metrics() override { return metrics_; }
  std::span<const InputStream> inputs() const override { return streams; }
  bool is_tracked() const override { return tracked; }
  bool is_resuming() const override { return resuming; }
  std::optional<std::string> stored_position() const override { return position; }
  Guarantee guarantee() const override { return promise; }
  void keep(std::string_view table_name, StateTable& table) override { on_keep(table_name, table); }
  std::optional<std::string> stored_note() const override { return note; }
  bool may_repeat_input() const override { return true; }
  std::string state_directory() const override { return state_dir; }
  Instant now() const override { return now_; }
  void every(Duration period, std::function<void()> tick) override {
    timers_.push_back({period, now_ + period, std::move(tick)});
  }
  void wake_at(Instant when) override { wake = std::min(wake, when); }
  net::Reactor& io() override { return io_; }
  net::FeedPort& port(std::string_view port_name) override {
    return *ports.at(std::string(port_name));
  }
  void pause_input() override { paused = true; }
  void resume_input() override { paused = false; }

 private:
  struct Timer {
    Duration period;
    Instant next;
    std::function<void()> tick;
  };

  net::Doorbell doorbell_;
  std::unique_ptr<net::Reactor> owned_io_;
  net::Reactor& io_;
  Instant now_{std::chrono::hours(1)};
  std::vector<Timer> timers_;
  Metrics metrics_;
};

/// A tuple and the memory that it views. With a `root`, it is tracked.
class FakeTuple {
 public:
  FakeTuple(const InputStream& stream, Values values, std::optional<uint64_t> root = {})
      : payload_(encode(values)),
        root_(root.value_or(0)),
        lineage_{.roots = reinterpret_cast<const std::byte*>(&root_),
                 .root_count = root ? 1U : 0U,
                 .serial = root_},
        tuple_(stream, 1, as_bytes(payload_), lineage_, 2 * root_ + 1) {}
  FakeTuple(const FakeTuple&) = delete;
  FakeTuple& operator=(const FakeTuple&) = delete;
  ~FakeTuple() = default;

  operator const Tuple&() const { return tuple_; }

  static std::string encode(Values values) {
    std::string payload;
    append_payload(values, payload);
    return payload;
  }

 private:
  std::string payload_;
  uint64_t root_;
  Lineage lineage_;
  Tuple tuple_;
};

/// A copy of an emitted tuple.
struct Emitted {
  std::string payload;
  std::vector<uint64_t> roots{};  // Of a bolt's anchor.
  EmitOptions message{};          // Of a bolt, only the route.

  /// Views of `payload`.
  std::vector<Value> values() const {
    std::vector<Value> decoded;
    decode_payload(as_bytes(payload), decoded);
    return decoded;
  }
  std::string text(size_t field = 0) const { return std::string(values().at(field).as_string()); }
};

class Recording {
 public:
  std::vector<Emitted> emitted;
  std::vector<std::string> errors;
  /// There is no room once `emitted` is this long.
  size_t capacity = std::numeric_limits<size_t>::max();

  /// The first field of each tuple.
  std::vector<std::string> texts() const {
    std::vector<std::string> all;
    all.reserve(emitted.size());
    for (const Emitted& tuple : emitted) all.push_back(tuple.text());
    return all;
  }
};

class RecordingCollector final : public Collector, public Recording {
 public:
  // Roots, in the order of the calls.
  std::vector<uint64_t> acked;
  std::vector<uint64_t> failed;
  std::vector<uint64_t> renewed;

  using Collector::ack;
  void ack(Receipts& receipts) override {
    note(receipts, acked);
    receipts.clear();
  }
  void fail(const Tuple& input) override {
    if (input.try_settle()) note(input.lineage(), failed);
  }
  void postpone(Receipts& receipts) override {
    note(receipts, failed);
    receipts.clear();
  }
  void reset_timeout(const Receipts& receipts) override { note(receipts, renewed); }
  void reset_timeout(const Tuple& input) override { note(input.lineage(), renewed); }
  void report_error(std::string_view message) override { errors.emplace_back(message); }
  bool congested() const override { return emitted.size() >= capacity; }

 private:
  static void note(const Receipts& receipts, std::vector<uint64_t>& roots) {
    for (const Receipts::Entry& entry : receipts.entries()) roots.push_back(entry.root);
  }
  static void note(const Lineage& lineage, std::vector<uint64_t>& roots) {
    for (size_t i = 0; i < lineage.root_count; ++i) roots.push_back(lineage.root(i));
  }
  TaskIds send(const Lineage* anchor, Values values, Route route) override {
    emitted.push_back({.payload = FakeTuple::encode(values), .message = {.route = route}});
    if (anchor != nullptr) note(*anchor, emitted.back().roots);
    return {};
  }
  TaskIds send_joined(std::span<const Lineage* const> anchors, Values values,
                      Route route) override {
    send(nullptr, values, route);
    for (const Lineage* anchor : anchors) note(*anchor, emitted.back().roots);
    return {};
  }
  void send_ack(const Tuple& input) override { note(input.lineage(), acked); }
};

class RecordingSpoutCollector final : public SpoutCollector, public Recording {
 public:
  void report_error(std::string_view message) override { errors.emplace_back(message); }
  TaskIds emit(Values values, const EmitOptions& message) override {
    emitted.push_back({.payload = FakeTuple::encode(values), .message = message});
    return {};
  }
  bool finds_room() const override { return emitted.size() < capacity; }
};

}  // namespace millrace::testing
