// A host's `state` directory in memory. Requests complete in any order and may be cut short, and a
// power cut loses or garbles whatever was not synced.
#pragma once

#include <map>
#include <memory>
#include <random>
#include <string>

#include "engine/api/context.h"
#include "engine/runtime/state/store.h"
#include "net/reactor.h"

namespace millrace::testing {

class SimulatedHost {
 public:
  /// Thrown from the blocking call in which a process dies.
  struct Death {};
  enum class Sync : uint8_t { none, table, table_entry, manifest, manifest_entry };

  explicit SimulatedHost(std::mt19937_64& random) : random_(random) {}

  // The host must outlive these two.
  std::unique_ptr<runtime::StateStore> open_store();
  std::unique_ptr<net::Reactor> make_reactor();

  void cut_power();
  /// Both count the calls that change the disk.
  void die_after(uint64_t blocking_calls) { calls_to_death_ = blocking_calls; }
  void fail_after(uint64_t calls) { calls_to_error_ = calls; }
  void cancel_faults() { calls_to_death_ = calls_to_error_ = UINT64_MAX; }

  struct File {
    std::string visible;
    std::string durable;
  };
  using Entries = std::map<std::string, std::shared_ptr<File>>;
  const Entries& files() const { return visible_; }

  /// As if the code had left this one out.
  Sync ignored_sync = Sync::none;

 private:
  class Store;
  class Reactor;

  bool has_error() { return calls_to_error_-- == 0; }

  std::mt19937_64& random_;
  Entries visible_;
  Entries durable_;
  std::map<int, std::shared_ptr<File>> descriptors_;
  int last_descriptor_ = 0;
  uint64_t calls_to_death_ = UINT64_MAX;
  uint64_t calls_to_error_ = UINT64_MAX;
};

}  // namespace millrace::testing
