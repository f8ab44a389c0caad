#include "tests/engine/components/state/scenarios.h"

#include <random>

#include "engine/components/stored.h"
#include "engine/components/windows/timed_bolt.h"
#include "net/reactor.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {
namespace {

Inputs inputs_of(const Scenario& scenario) {
  return Inputs(scenario.type == "join" ? 2 : 1, {"k", "j", "v", "window_end"});
}

const TaskFactory& factory_of(const Scenario& scenario) {
  static std::map<std::string, TaskFactory> factories;
  TaskFactory& factory = factories[scenario.type + scenario.options];
  if (!factory.make_bolt) factory = configure(scenario.type, scenario.options, inputs_of(scenario));
  return factory;
}

net::Reactor& shared_io() {
  static FakeContext owner;
  return owner.io();
}

std::string make_payload(std::mt19937& random, int64_t time) {
  const std::array<Value, 6> keys{"a", "b", 7, nullptr, "a key that is too long to be short", 2.5};
  const auto number = static_cast<int64_t>(random() % 2000) - 1000;
  const std::array<Value, 5> values{number, number, static_cast<double>(number) / 7, nullptr,
                                    "n/a"};
  const Value key = keys[random() % keys.size()];
  const Value value = values[random() % (random() % 4 == 0 ? values.size() : 3)];
  return FakeTuple::encode({key, static_cast<int>(random() % 8), value, time});
}

void put_text(std::string& to, std::string_view text) {
  put(to, static_cast<uint32_t>(text.size()));
  to += text;
}

}  // namespace

const std::vector<Scenario>& scenarios() {
  using enum Scenario::Trait;
  static const std::string kAll =
      ", compute: {n: count, c: count(v), s: sum(v), m: mean(v), lo: min(v), hi: max(v), "
      "f: first(k), l: last(k), q: median(v)}";
  static const std::string kTimed = ", time: window_end, lag: 5ms";
  static const std::vector<Scenario> kScenarios{
      {"count_final", "count", "by: [k]"},
      {"count_each", "count", "by: [k, j], emit: each", exact_order},
      {"count_tick", "count", "by: [k], emit: tick"},
      {"tumbling", "window", "by: [k], length: 20ms" + kTimed + kAll, event_time | rising_ends},
      {"sliding", "window", "by: [k], length: 50ms, slide: 7ms" + kTimed + kAll,
       event_time | rising_ends},
      {"hopping", "window", "by: [k], length: 7ms, slide: 16ms" + kTimed, event_time | rising_ends},
      {"sketches", "window", "length: 400ms, slide: 300ms" + kTimed + kAll,
       event_time | exact_order},
      {"sessions", "window", "by: [k], gap: 9ms" + kTimed + kAll, event_time | rising_ends},
      {"by_count", "window", "by: [k], length: 11, slide: 3" + kAll},
      {"hopping_by_count", "window", "by: [k, j], length: 2, slide: 3"},
      {"clock", "window", "by: [k], length: 5s, slide: 2s" + kAll, rising_ends},
      {"clock_sessions", "window", "by: [k, j], gap: 2s", rising_ends},
      {"top", "top", "of: v, n: 3, per: [k]"},
      {"top_latest", "top", "of: v, n: 3, by: [j], per: [k], emit: tick"},
      {"top_released", "top", "of: v, n: 2, per: [window_end], emit: tick", event_time},
      {"join", "join", "on: [k], kind: outer, length: 30ms" + kTimed, event_time | exact_order},
      {"clock_join", "join", "on: [k, j], kind: left, length: 3s", exact_order},
      {"dedupe", "dedupe", "by: [k, j], max_keys: 20", exact_order},
      {"dedupe_within", "dedupe", "by: [k, j], within: 3s", exact_order},
      {"pack", "pack", "header: {n: u32le}, fields: {j: u8}, sequence: n", exact_order}};
  return kScenarios;
}

const Scenario& scenario_named(std::string_view name) {
  const auto found = std::ranges::find(scenarios(), name, &Scenario::name);
  if (found == scenarios().end()) throw std::runtime_error("no such scenario");
  return *found;
}

std::vector<Event> make_events(unsigned seed, size_t count) {
  std::mt19937 random(seed);
  std::vector<Event> events;
  for (int64_t now = seed % 2 == 0 ? -100 : 1'700'000'000'000; events.size() < count;) {
    now += static_cast<int64_t>(random() % 400 == 0 ? 100 : random() % 3);
    if (random() % 8 == 0) {
      events.push_back({.kind = Event::Kind::watermark, .watermark = EventTime(now * 1ms)});
    } else if (random() % 30 == 0) {
      events.push_back({.kind = Event::Kind::second});
    } else {
      const auto behind = static_cast<int64_t>(random() % 5 == 0 ? random() % 60 : 0);
      events.push_back({.payload = make_payload(random, now - behind), .stream = random() % 2});
    }
  }
  return events;
}

Life::Life(const Scenario& its_scenario, const Snapshot& from, Duration start)
    : scenario(its_scenario),
      elapsed(start),
      context(shared_io()),
      checkpoints(context, from),
      bolt(factory_of(scenario).make_bolt()) {
  for (const Texts& fields : inputs_of(scenario)) context.add_input(fields);
  context.promise = Guarantee::exactly_once;
  // The same wall time in every process, so that what is stored by it can be a fixture.
  context.advance(1'700'000'000s + start - Duration(windows::wall_time_at(context.now())));
  bolt->prepare(context, out);
}

void Life::apply(const Event& event) {
  if (event.kind == Event::Kind::tuple) {
    const Lineage untracked;
    const InputStream& stream = context.streams[event.stream % context.streams.size()];
    bolt->execute(Tuple(stream, 1, as_bytes(event.payload), untracked, 0), out);
  } else if (event.kind == Event::Kind::second) {
    elapsed += 1s;
    context.advance(1s);
  } else if ((scenario.traits & Scenario::event_time) != 0) {
    // `top` reads its times as nanoseconds.
    const int64_t scale = scenario.type == "top" ? 1'000'000 : 1;
    bolt->on_watermark(EventTime(event.watermark.time_since_epoch() / scale), out);
  }
}

void Life::flush() {
  out.capacity = SIZE_MAX;
  while (bolt->flush(out) == Progress::more) {
  }
}

void Life::finish(Ending ending) {
  flush();
  while (bolt->finish(ending, out) == Progress::more) {
  }
}

void Life::play(std::span<const Event> events) {
  for (const Event& event : events) {
    apply(event);
    flush();
  }
}

std::string to_fixture(const Scenario& scenario, const Snapshot& snapshot) {
  std::string fixture;
  put_text(fixture, scenario.name);
  put_text(fixture, snapshot.note.value());
  for (const auto& [table, blocks] : snapshot.blocks) {
    for (const std::string& block : blocks) {
      put_text(fixture, table);
      put_text(fixture, block);
    }
  }
  return fixture;
}

std::pair<const Scenario*, Snapshot> from_fixture(std::string_view fixture) {
  Stored stored(fixture);
  const Scenario& scenario = scenario_named(stored.take_text());
  Snapshot snapshot{std::string(stored.take_text())};
  while (!stored.is_at_end()) {
    std::vector<std::string>& blocks = snapshot.blocks[std::string(stored.take_text())];
    blocks.emplace_back(stored.take_text());
  }
  return {&scenario, snapshot};
}

bool restore_and_use(std::string_view fixture) {
  std::optional<Life> life;
  try {
    const auto [scenario, snapshot] = from_fixture(fixture);
    life.emplace(*scenario, snapshot);
  } catch (const std::runtime_error&) {
    return false;
  }
  static const std::vector<Event> kEvents = make_events(1, 300);
  life->checkpoints.freeze(*life->bolt, life->out, /*rewrites=*/true);
  life->play(std::span(kEvents).last(60));
  life->finish();
  while (life->checkpoints.save_some()) {
  }
  return true;
}

}  // namespace millrace::components::test
