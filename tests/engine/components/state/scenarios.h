// Each stateful bolt in each of its modes, and random input that suits them all.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/engine/fake_checkpoints.h"

namespace millrace::components::test {

using millrace::testing::Snapshot;

struct Scenario {
  enum Trait : uint8_t {
    none = 0,
    event_time = 1,
    rising_ends = 2,  // Of the windows that it emits.
    exact_order = 4,  // Even results that fall due together keep their order.
  };

  std::string name;
  std::string type;
  std::string options;
  unsigned traits = none;
};

const std::vector<Scenario>& scenarios();
const Scenario& scenario_named(std::string_view name);

struct Event {
  enum class Kind : uint8_t { tuple, watermark, second };

  Kind kind = Kind::tuple;
  std::string payload{};  // The fields k, j, v and window_end, which is the time.
  size_t stream = 0;      // For a join.
  EventTime watermark{};
};

std::vector<Event> make_events(unsigned seed, size_t count);

/// One run of a task. Throws if `from` is malformed.
struct Life {
  /// It starts that long after the first.
  explicit Life(const Scenario& its_scenario, const Snapshot& from = {}, Duration start = {});

  void apply(const Event& event);
  void flush();
  void finish(Ending ending = Ending::end_of_input);
  /// Flushes after each.
  void play(std::span<const Event> events);
  const Snapshot& take_checkpoint() { return checkpoints.take(*bolt, out); }

  const Scenario& scenario;
  Duration elapsed;
  millrace::testing::FakeContext context;
  millrace::testing::FakeCheckpoints checkpoints;
  millrace::testing::RecordingCollector out;
  std::unique_ptr<Bolt> bolt;
};

/// A fixture is texts, each after its size in four bytes: a scenario's name, the note, and then for
/// each block its table's name and itself.
std::string to_fixture(const Scenario& scenario, const Snapshot& snapshot);
std::pair<const Scenario*, Snapshot> from_fixture(std::string_view fixture);

/// False if the bolt refuses the fixture. Whatever else goes wrong is thrown.
bool restore_and_use(std::string_view fixture);

}  // namespace millrace::components::test
