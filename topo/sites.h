// Where on a machine the devices of a graph are, and so where its executors should be.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "topo/diagnostics.h"
#include "topo/graph.h"
#include "topo/machine.h"
#include "topo/partition.h"

namespace millrace::topo {

/// NUMA nodes, in order. Empty if unknown, or if any will do.
using Home = std::vector<unsigned>;

bool is_near(const Home& home, const Cpu& cpu);

/// "NUMA node 1", "NUMA nodes 0,1".
std::string describe_home(const Home& home);

struct Site {
  std::string device{};  // "NIC 0000:81:00.0 (eth0)", "disk sda".
  Home home{};
  bool is_disk = false;
};

struct NodeSites {
  Site link{};
  std::vector<Site> ports{};         // As Node::ports.
  std::map<uint32_t, Site> disks{};  // By component.
};

/// Warns of each device that the node names and the machine lacks.
NodeSites locate_devices(const Graph& graph, const Machine& machine, uint32_t node,
                         Diagnostics& diagnostics);

/// The device that an executor should be near. Its home is empty if there is none.
struct Anchor {
  Site site{};
  bool is_direct = false;  // It uses the device itself, rather than an executor that does.
};

/// By executor.
std::vector<Anchor> find_anchors(const Graph& graph, const Machine& machine,
                                 const Neighbours& traffic);

}  // namespace millrace::topo
