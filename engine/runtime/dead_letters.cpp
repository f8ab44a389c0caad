#include "engine/runtime/dead_letters.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "alloc/log.h"
#include "engine/runtime/executor.h"

namespace millrace::runtime {
namespace {

constexpr Duration kShortestPause = std::chrono::milliseconds(1);
constexpr Duration kLongestPause = std::chrono::seconds(1);
constexpr Duration kWarningInterval = std::chrono::seconds(10);
constexpr size_t kPieceBytes = 4 * kMiB;

int64_t milliseconds_since_1970() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace

std::string_view shortened_cause(std::string_view error) {
  if (error.size() <= kMaxCauseBytes) return error;
  size_t size = kMaxCauseBytes;
  while (size > 0 && (static_cast<uint8_t>(error[size]) & 0xc0U) == 0x80U) --size;
  return error.substr(0, size);
}

std::string blame(const topo::Component& failer, std::string_view cause) {
  return fmt::format("{}: {}", failer.name, cause.empty() ? "failed" : shortened_cause(cause));
}

uint64_t emit_dead_letter(const DeadLetter& letter, const topo::Component& sender, TaskId task,
                          const Lineage& lineage, Emitter& emitter) {
  const std::vector<Value> names(letter.fields.begin(), letter.fields.end());
  const int64_t time = milliseconds_since_1970();
  const auto send = [&](const Value& tuple) {
    return emitter.emit(
        lineage, task,
        {letter.source, letter.stream, Value::list(names), tuple, letter.error, letter.tries, time},
        {static_cast<StreamId>(sender.outputs.size() - 1)});
  };
  const auto try_send = [&](const Value& tuple) -> std::optional<uint64_t> {
    try {
      return send(tuple);
    } catch (const LimitError&) {
      return std::nullopt;
    }
  };
  if (const auto edges = try_send(Value::list(letter.values))) return *edges;
  std::string payload;
  append_payload(letter.values, payload);
  if (const auto edges = try_send(as_bytes(payload))) return *edges;
  uint64_t edges = 0;
  for (size_t offset = 0; offset < payload.size(); offset += kPieceBytes) {
    const Bytes piece = as_bytes(std::string_view(payload).substr(offset, kPieceBytes));
    edges ^= send(Value::map({"offset", offset, "total", payload.size(), "piece", piece}));
  }
  return edges;
}

void DeadLetterCount::add(std::string_view error, Instant now) {
  ++stats_.dead_letters;
  if (now < next_warning_) return;
  next_warning_ = now + kWarningInterval;
  logging::warn(fmt::format("{} sent a tuple to the dead-letter channel {} ({} so far): {}",
                            in_quotes(sender_.name),
                            in_quotes(graph_.components[*graph_.dead_letter_channel].name),
                            stats_.dead_letters, as_one_line(error)));
}

const topo::Component& Tries::component_of(uint64_t executor) const {
  if (executor >= node_.wiring.executors.size()) throw ProtocolError("a rejection by no executor");
  return node_.graph.components[node_.wiring.executors[executor].component];
}

void Tries::on_cause(const Control& control) {
  const uint64_t executor = control.subject >> kCauseExecutorShift;
  const auto offset = static_cast<uint32_t>(control.subject);
  if (executor >= node_.wiring.executors.size() || offset >= kMaxCauseBytes) {
    throw ProtocolError("the cause of a rejection is out of bounds");
  }
  std::string& cause = causes_[executor];
  cause.resize(offset);
  cause.append(reinterpret_cast<const char*>(&control.value), sizeof(control.value));
}

void Tries::on_reject(const Control& control, const Tracker::Root& root) {
  const uint64_t executor = control.value >> kCauseExecutorShift;
  const topo::Component& failer = component_of(executor);
  const std::string_view cause = causes_[executor];
  const topo::Component& limiter = failer.config.contains("max_tries") ? failer : source_;
  Record& record = records_[{root.task, root.message}];
  if (record.is_spent) return;  // It was the letter that failed, and it keeps the tuple's error.
  record.is_spent = ++record.tries >= limiter.settings.max_tries;
  if (record.is_spent) {
    record.error = blame(failer, cause.substr(0, static_cast<uint32_t>(control.value)));
  }
}

const Tries::Record* Tries::spent(uint32_t task, MessageId message) const {
  const auto found = records_.find({task, message});
  return found != records_.end() && found->second.is_spent ? &found->second : nullptr;
}

void Tries::forget_all(uint32_t task) {
  records_.erase(records_.lower_bound({task, 0}), records_.lower_bound({task + 1, 0}));
}

void Backoff::on_outage(Instant now, uint64_t acked) {
  if (now < end_) return;  // It was sent before the pause.
  const bool has_progressed = std::exchange(acked_, acked) != acked;
  pause_ =
      std::clamp(has_progressed ? Duration::zero() : 2 * pause_, kShortestPause, kLongestPause);
  end_ = now + pause_;
}

}  // namespace millrace::runtime
