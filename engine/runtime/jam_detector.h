#pragma once

#include "engine/runtime/emitter.h"
#include "engine/runtime/site.h"

namespace millrace::runtime {

/// Finds a cycle whose members all wait for each other's credit. An executor that has been stuck
/// for a while sends a probe to the one that it waits for, stuck executors pass probes on, and a
/// probe that comes home proves the jam.
class JamDetector {
 public:
  JamDetector(ExecutorId id, CoreSite& site, Emitter& emitter);

  /// Call it each turn.
  void watch();
  /// Throws FatalError if the probe is this executor's own.
  void on_probe(const Control& probe);

 private:
  const topo::Component& component_of(ExecutorId executor) const;
  bool is_stuck() const;
  void pass_on(uint64_t origin, uint64_t hops_left);
  [[noreturn]] void throw_jam() const;

  ExecutorId id_;
  CoreSite& site_;
  Emitter& emitter_;
  uint64_t frames_sent_ = 0;
  Instant last_progress_;
  Instant next_probe_;
};

}  // namespace millrace::runtime
