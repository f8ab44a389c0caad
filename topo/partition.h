// Divides items among bins so that little weight joins different bins. It serves executors among
// nodes, and threads among NUMA nodes and caches. All is in integers, so every host agrees.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace millrace::topo {

struct Bond {
  uint32_t one = 0;
  uint32_t other = 0;
  int64_t weight = 0;
};

struct Neighbour {
  uint32_t item = 0;
  int64_t weight = 0;
};

/// By item, the bonds to other items.
using Neighbours = std::vector<std::vector<Neighbour>>;
Neighbours neighbours_of(size_t items, const std::vector<Bond>& bonds);

struct Division {
  std::vector<int64_t> sizes{};       // By item; each at least 1.
  std::vector<Bond> bonds{};          // Each costs its weight if its ends are in different bins.
  std::vector<int64_t> capacities{};  // By bin.
  int64_t least_load = 0;             // Of every bin.
  /// What an item gains by being in a bin, at item * bins + bin. It may be empty.
  std::vector<int64_t> likings{};
  std::map<uint32_t, uint32_t> fixed{};  // Items whose bin is given.
};

/// The load of each bin, if the largest items go first, each to the bin with the most room.
std::vector<int64_t> even_loads(const Division& division);

/// The bin of each item. It keeps the bounds on load if `even_loads` does. The result is the best
/// there is for up to 8 items and 4 bins, and the time is linear in bonds and in items times bins.
std::vector<uint32_t> divide(const Division& division);

}  // namespace millrace::topo
