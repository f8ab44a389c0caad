// Sources that make blocking calls, and the spout that runs them off the cores.
#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "engine/components/flume/base/event.h"

namespace millrace::flume {

/// What one step of a producer gives.
struct Harvest {
  struct Item {
    EventBatch events{};
    /// Called on the producer's thread once the channels have these, and all before them.
    std::function<void()> on_stored{};
  };

  bool is_full() const;

  std::vector<Item> items{};
  /// Each is logged at most once a minute.
  std::vector<std::string> problems{};
  Duration pause{};  // Until the next fetch.
  bool is_exhausted = false;
};

/// Whether `step` went through. If a call to the system failed in it, that is added to `problems`.
template <std::invocable Step>
bool attempt(std::vector<std::string>& problems, Step step) {
  try {
    step();
    return true;
  } catch (const std::system_error& error) {
    problems.emplace_back(error.what());
    return false;
  }
}

/// All calls but `descriptor` come on one thread, and may block.
class Producer {
 public:
  virtual ~Producer() = default;

  virtual void fetch(Harvest& harvest) = 0;
  /// Comes now and then in place of `fetch`, while the channels have no room.
  virtual void keep_watch(Harvest& /*harvest*/) {}
  /// Follows a run of `on_stored` calls and each fetch. The last one follows everything.
  virtual void record_progress(Harvest& /*harvest*/, bool /*is_last*/) {}
  /// The run is stopping. Fetches what could not be had again, until it is exhausted.
  virtual void fetch_last(Harvest& harvest) { harvest.is_exhausted = true; }
  /// If there is one, a pause ends when it is readable.
  virtual int descriptor() const { return -1; }
};

std::unique_ptr<Spout> make_producer_spout(std::unique_ptr<Producer> producer);

}  // namespace millrace::flume
