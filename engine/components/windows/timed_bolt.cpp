#include "engine/components/windows/timed_bolt.h"

#include <fmt/core.h>

#include "engine/api/basics.h"
#include "engine/components/windows/ordering.h"

namespace millrace::components::windows {
namespace {

using namespace std::chrono_literals;

constexpr Route kLate{StreamId{2}};
constexpr uint8_t kStateVersion = 1;

Duration unit_named(const std::string& name) {
  if (name == "s") return 1s;
  if (name == "ms") return 1ms;
  return name == "us" ? 1us : 1ns;
}

/// kEndOfTime if it is no time.
int64_t nanoseconds_of(const Value& time, Duration unit) {
  return event_time_or(EventTime::max(), time, unit).time_since_epoch().count();
}

}  // namespace

int64_t wall_time_at(Instant now) {
  static const Duration kOffset =
      std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
  return (now.time_since_epoch() + kOffset).count();
}

std::vector<OptionSpec> time_option_specs() {
  return {{.name = "time",
           .type = OptionType::field,
           .help = "The field that holds the event time: a number since 1970, or ISO 8601 text. "
                   "Without it, a tuple's time is when it arrives."},
          {.name = "time_unit",
           .type = OptionType::choice,
           .help = "The unit of a `time` that is a number.",
           .fallback = "ms",
           .choices = {"s", "ms", "us", "ns"}},
          {.name = "lag",
           .type = OptionType::duration,
           .help = "How far `time` may be out of order. A window stays open this long after its "
                   "end.",
           .fallback = "0s",
           .max = static_cast<double>(kLongest.count())}};
}

std::optional<EventTimeSpec> event_time_of(const Options& options) {
  if (!options.has("time")) return std::nullopt;
  return EventTimeSpec{options.text("time"), unit_named(options.text("time_unit")),
                       options.duration("lag")};
}

void check_time_options(const Options& options, Diagnostics& found) {
  for (const char* const option : {"time_unit", "lag"}) {
    if (options.has("time") || !options.is_explicit(option)) continue;
    found.error(options.where(option), fmt::format("`{}` has no effect without `time`", option),
                fmt::format("name the field of event times in `time`, or remove `{}`", option));
  }
}

std::vector<StreamSpec> timed_outputs(Fields results, Fields late) {
  return {{.fields = std::move(results)},
          bolt_error_stream(),
          {.name = "late", .fields = std::move(late)}};
}

void TimedBolt::prepare(TaskContext& context, Collector& out) {
  context_ = &context;
  schema_ = Schema(context.inputs());
  if (timing_.event_time) time_position_ = schema_.position_of(timing_.event_time->field);
  bad_records_.prepare(context);
  late_ = &context.metrics().add<CountMetric>("late");
  warns_of_late_ = !context.is_read(kLate.stream);
  open(context, out);
  if (const std::optional<std::string> note = context.stored_note()) {
    Stored stored(*note);
    stored.take_version(kStateVersion);
    frontier_ = kept_frontier_ = stored.take_between(-kLatestTime, kEndOfTime - 1);
    restore_note(stored);
    stored.end();
  }
  keep(context, frontier_);
  if (!follows_clock()) return;
  context.every(std::clamp<Duration>(*timing_.pace / 20, 1ms, 100ms),
                [this] { frontier_ = std::max(frontier_, wall_time_at(context_->now())); });
}

void TimedBolt::execute(const Tuple& input, Collector& out) {
  if (follows_clock()) advance(wall_time_at(context_->now()), out);
  if (held_.empty() && !is_due(frontier_)) [[likely]] {
    take(input, frontier_, out);
  } else {
    held_.push_back({input.hold(), frontier_});
  }
}

void TimedBolt::on_watermark(EventTime time, Collector& out) {
  const int64_t watermark = std::max(time.time_since_epoch().count(), -kLatestTime);
  const int64_t frontier = watermark - timing_.event_time->lag.count();
  keep_frontier(frontier);
  advance(frontier, out);
}

void TimedBolt::advance(int64_t frontier, Collector& out) {
  if (frontier <= frontier_) return;
  frontier_ = frontier;
  flush(out);
}

Progress TimedBolt::flush(Collector& out) {
  for (size_t steps = 0;; ++steps) {
    const int64_t frontier = held_.empty() ? frontier_ : held_.front().frontier;
    const bool has_step = is_due(frontier);
    is_firing_ = has_step || !held_.empty();
    if (!is_firing_) return Progress::done;
    if (steps == kStepsPerCall || out.congested()) return Progress::more;
    if (has_step) {
      keep_frontier(frontier);
      step(out);
    } else {
      const Held held = std::move(held_.front());
      held_.pop_front();
      take(held.tuple, held.frontier, out);
    }
  }
}

void TimedBolt::renew(Collector& out) {
  for (const Held& held : held_) out.reset_timeout(held.tuple);
}

Progress TimedBolt::finish(Ending ending, Collector& out) {
  if (ending == Ending::end_of_input) frontier_ = kEndOfTime;
  return flush(out);
}

Progress TimedBolt::prepare_commit(CheckpointId /*id*/, std::string& note, Collector& /*out*/) {
  if (is_firing_ || !held_.empty())
    throw std::logic_error("a checkpoint came before a flush was done");
  put(note, kStateVersion);
  put(note, kept_frontier_);
  save_note(note);
  return Progress::done;
}

void TimedBolt::take(const Tuple& input, int64_t frontier, Collector& out) {
  keep_frontier(frontier);
  const Values fields = schema_.read(input);
  if (!timing_.event_time) return take_in({input, fields, frontier, frontier}, out);
  const Value& value = fields[time_position_];
  const int64_t time = nanoseconds_of(value, timing_.event_time->unit);
  if (time >= -kLatestTime && time <= kLatestTime) [[likely]] {
    return take_in({input, fields, time, frontier}, out);
  }
  reject_time(input, value, out);
}

[[gnu::noinline]] void TimedBolt::reject_time(const Tuple& input, const Value& time,
                                              Collector& out) {
  reject(input,
         fmt::format("{} is {}, but a time must be a real date such as 2024-01-31T09:30:00.5Z or a "
                     "number of `time_unit`s since "
                     "1970, in the years 1701 to 2238",
                     in_quotes(timing_.event_time->field), describe(time)),
         out);
}

void TimedBolt::reject(const Tuple& input, const std::string& problem, Collector& out) {
  bad_records_.divert(input, problem, out);
  out.ack(input);
}

void TimedBolt::divert_late(const Tuple& input, Values values, Collector& out) {
  out.emit(input, values, kLate);
  out.ack(input);
  late_->add();
  if (!std::exchange(warns_of_late_, false)) return;
  logging::warn_once(
      "late " + context_->component(),
      fmt::format("{} leaves out tuples that come after their window has closed; {}, or "
                  "read its stream 'late'",
                  in_quotes(context_->component()), timing_.late_remedy));
}

}  // namespace millrace::components::windows
