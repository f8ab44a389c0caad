#include "topo/machine.h"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "topo/cgroup.h"
#include "topo/diagnostics.h"
#include "topo/paths.h"

namespace millrace::topo {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

constexpr uintmax_t kMaxXmlBytes = 64 << 20;

std::string last_error() { return std::generic_category().message(errno); }

Bitmap make_bitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  return bitmap;
}

std::shared_ptr<hwloc_topology> make_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) {
    throw std::runtime_error("cannot start hwloc: " + last_error());
  }
  return {topology, hwloc_topology_destroy};
}

unsigned first_of(hwloc_const_bitmap_t set) {
  return static_cast<unsigned>(std::max(hwloc_bitmap_first(set), 0));
}

/// A core or a cache is known by its first CPU. With no cache in sight, the package stands in.
Cpu describe(const hwloc_obj& unit) {
  Cpu cpu{.os_index = unit.os_index, .numa_node = first_of(unit.nodeset), .core = unit.os_index};
  std::optional<unsigned> cache;
  unsigned package = 0;
  for (const hwloc_obj* above = unit.parent; above != nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_CORE) cpu.core = first_of(above->cpuset);
    if (above->type == HWLOC_OBJ_PACKAGE) package = first_of(above->cpuset);
    if (hwloc_obj_type_is_dcache(above->type) != 0) cache = first_of(above->cpuset);
  }
  cpu.cache = cache.value_or(package);
  return cpu;
}

}  // namespace

Machine::Machine(std::shared_ptr<hwloc_topology> loaded) : topology_(std::move(loaded)) {
  hwloc_obj_t unit = nullptr;
  while ((unit = hwloc_get_next_obj_by_type(topology_.get(), HWLOC_OBJ_PU, unit)) != nullptr) {
    cpus_.push_back(describe(*unit));
  }
  std::ranges::sort(cpus_, {}, &Cpu::os_index);
}

Machine Machine::discover() {
  const auto topology = make_topology();
  if (hwloc_topology_load(topology.get()) != 0) {
    throw std::runtime_error("hwloc cannot describe this machine: " + last_error());
  }
  // On any other topology, hwloc's binding calls succeed and do nothing.
  if (hwloc_topology_is_thissystem(topology.get()) == 0) {
    throw std::runtime_error(
        "the environment gives hwloc another machine, so threads cannot be pinned; unset "
        "HWLOC_XMLFILE, HWLOC_SYNTHETIC, HWLOC_FSROOT, HWLOC_CPUID_PATH and HWLOC_THISSYSTEM, or "
        "set HWLOC_THISSYSTEM=1 if it does describe this one");
  }
  const Bitmap mask = make_bitmap();
  if (hwloc_get_cpubind(topology.get(), mask.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw std::runtime_error("cannot read the CPU mask: " + last_error());
  }
  Machine machine(topology);
  for (Cpu& cpu : machine.cpus_) cpu.in_mask = hwloc_bitmap_isset(mask.get(), cpu.os_index) != 0;
  machine.quota_ = cgroup_cpu_quota();
  machine.is_this_host_ = true;
  return machine;
}

Machine Machine::from_xml(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) {
    throw std::runtime_error(
        fmt::format("machine file {} does not exist; {}", in_quotes(path), suggest_path(path)));
  }
  const auto topology = make_topology();
  // Anything but a regular file has the largest size.
  if (std::filesystem::file_size(path, error) > kMaxXmlBytes ||
      hwloc_topology_set_xml(topology.get(), path.c_str()) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw std::runtime_error(
        fmt::format("{} is not a readable file of hwloc XML, of at most {} MiB; write one with "
                    "'lstopo FILE.xml'",
                    in_quotes(path), kMaxXmlBytes >> 20));
  }
  return Machine(topology);
}

Machine Machine::synthetic(const std::string& description) {
  const auto topology = make_topology();
  if (hwloc_topology_set_synthetic(topology.get(), description.c_str()) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw std::runtime_error(
        in_quotes(description) +
        " describes no machine; write one such as 'pack:2 node:1 core:4 pu:2'");
  }
  return Machine(topology);
}

Machine Machine::limited_to(const std::vector<unsigned>& mask, std::optional<double> quota) const {
  Machine limited = *this;
  for (Cpu& cpu : limited.cpus_) cpu.in_mask = std::ranges::count(mask, cpu.os_index) > 0;
  limited.quota_ = quota;
  return limited;
}

void Machine::pin_this_thread(unsigned os_index) const {
  const std::string failure = fmt::format("cannot pin a thread to CPU {}: ", os_index);
  if (!is_this_host_) throw std::runtime_error(failure + "the plan is for another machine");
  const hwloc_obj* const unit = hwloc_get_pu_obj_by_os_index(topology_.get(), os_index);
  if (unit == nullptr) throw std::runtime_error(failure + "this process has no such CPU");
  if (hwloc_set_cpubind(topology_.get(), unit->cpuset, HWLOC_CPUBIND_THREAD) != 0) {
    throw std::runtime_error(failure + last_error());
  }
}

}  // namespace millrace::topo
