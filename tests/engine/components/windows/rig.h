#pragma once

#include <fmt/core.h>

#include <random>

#include "engine/components/files/json_text.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {

inline constexpr size_t kResults = 0;
inline constexpr size_t kErrors = 1;
inline constexpr size_t kLate = 2;

inline std::string json_of(Values values) {
  std::string json;
  append_json(Value::list(values), json);
  return json;
}

/// A bolt that is driven as the runtime would drive it.
struct Rig : BoltTask {
  using BoltTask::BoltTask;

  void watermark(Duration time) { bolt->on_watermark(EventTime(time), out); }
  void flush() {
    out.capacity = SIZE_MAX;
    while (bolt->flush(out) == Progress::more) {
    }
  }
  void pass(Duration time) {
    context.advance(time);
    flush();
  }
  void end(Ending ending = Ending::end_of_input) {
    out.capacity = SIZE_MAX;
    while (bolt->finish(ending, out) == Progress::more) {
    }
  }
  /// Now and then, congests its output or ends its turn.
  void disturb(std::mt19937& random) {
    if (random() % 8 == 0) out.capacity = out.emitted.size() + random() % 4;
    if (random() % 8 == 0) bolt->flush(out);
    if (random() % 32 == 0) flush();
  }

  /// What it has emitted on a stream since the last call, as JSON.
  Texts take(size_t stream = kResults) {
    Texts rows;
    std::erase_if(out.emitted, [&](const Emitted& tuple) {
      if (tuple.message.route.stream != static_cast<StreamId>(stream)) return false;
      rows.push_back(json_of(tuple.values()));
      return true;
    });
    return rows;
  }

  double metric(std::string_view name) {
    for (const MetricPoint& point : context.metrics().collect()) {
      if (point.name == name) return point.value;
    }
    return 0;
  }
};

inline Texts sorted(Texts texts) {
  std::ranges::sort(texts);
  return texts;
}

inline int64_t between(std::mt19937& random, int64_t least, int64_t most) {
  return least + static_cast<int64_t>(random() % static_cast<uint64_t>(most - least + 1));
}

/// The last multiple of `step` that is not above `time`.
inline int64_t align_down(int64_t time, int64_t step) { return time - (time % step + step) % step; }

}  // namespace millrace::components::test
