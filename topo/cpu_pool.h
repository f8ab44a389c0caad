#pragma once

#include <map>
#include <vector>

#include "topo/machine.h"

namespace millrace::topo {

/// The CPUs in the mask that nobody has yet, handed out best first.
class CpuPool {
 public:
  explicit CpuPool(const Machine& machine);

  size_t size() const { return free_.size(); }
  /// The lowest-numbered. The pool must not be empty.
  Cpu first() const { return free_.front(); }

  /// Takes a CPU out of the pool, if it is there. A busy one makes its siblings less attractive.
  void remove(const Cpu& cpu, bool is_busy);

  /// Up to `count` CPUs: whole physical cores before siblings, and among those, in as few NUMA
  /// nodes and caches as will do, starting with those of `held`.
  std::vector<Cpu> take(size_t count, std::vector<Cpu> held);

 private:
  std::vector<Cpu> least_crowded() const;

  std::vector<Cpu> free_;
  std::map<unsigned, unsigned> busy_threads_;  // By physical core.
};

}  // namespace millrace::topo
