#include "topo/machine.h"

#include <gmock/gmock.h>
#include <sched.h>

#include <cstdlib>
#include <thread>

#include "tests/topo/support.h"
#include "topo/cgroup.h"

namespace millrace::topo::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<unsigned> kernel_mask() {
  cpu_set_t set;
  EXPECT_EQ(sched_getaffinity(0, sizeof set, &set), 0);
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<unsigned> mask_of(const Machine& machine) {
  std::vector<unsigned> cpus;
  for (const Cpu& cpu : machine.cpus()) {
    if (cpu.in_mask) cpus.push_back(cpu.os_index);
  }
  return cpus;
}

TEST(Machine, DescribesCoresCachesAndNumaNodes) {
  const Machine machine = Machine::synthetic("pack:2 node:1 l3:2 core:2 pu:2");
  ASSERT_EQ(machine.cpus().size(), 16);
  EXPECT_THAT(machine.cpus()[15], testing::FieldsAre(15, 1, 14, 12, true));
  EXPECT_EQ(machine.quota(), std::nullopt);
  EXPECT_THROW(Machine::synthetic("many"), std::runtime_error);
}

TEST(Machine, PinsForRealAndSeesANarrowedMask) {
  const Machine machine = Machine::discover();
  ASSERT_EQ(mask_of(machine), kernel_mask());
  const unsigned last = kernel_mask().back();
  std::jthread([&] {
    machine.pin_this_thread(last);
    EXPECT_THAT(kernel_mask(), ElementsAre(last));
    const Machine narrowed = Machine::discover();
    EXPECT_THAT(mask_of(narrowed), ElementsAre(last));
    EXPECT_EQ(narrowed.cpus().size(), machine.cpus().size());
  }).join();
  EXPECT_EQ(kernel_mask(), mask_of(machine));
  EXPECT_THROW(machine.pin_this_thread(1 << 20), std::runtime_error);
}

TEST(Machine, NeverPretendsToPin) {
  EXPECT_THROW(Machine::synthetic("core:2 pu:1").pin_this_thread(0), std::runtime_error);
  ASSERT_EQ(setenv("HWLOC_SYNTHETIC", "core:2 pu:1", 1), 0);
  EXPECT_THAT(Machine::discover, ThrowsMessage<std::runtime_error>(HasSubstr("HWLOC_SYNTHETIC")));
  unsetenv("HWLOC_SYNTHETIC");
}

TEST(Cgroup, Version2TakesTheTightestAncestor) {
  const Scratch fake;
  EXPECT_EQ(cgroup_cpu_quota(fake.root()), std::nullopt);
  fake.write("proc/self/cgroup", "0::/a/b:c/d\n");
  fake.write("proc/self/mountinfo",
             "30 23 0:26 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw\n");
  fake.write("my groups/a/b:c/d/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(fake.root()), std::nullopt);
  fake.write("my groups/a/b:c/cpu.max", "400000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(fake.root()), 4);
  fake.write("my groups/cpu.max", "75000 50000\n");
  EXPECT_EQ(cgroup_cpu_quota(fake.root()), 1.5);
}

TEST(Cgroup, Version1InAContainerThatSeesOnlyItsOwnGroup) {
  const Scratch fake;
  fake.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1/job\n0::/\n");
  fake.write("proc/self/mountinfo",
             "1 0 0:1 /other /set rw - cgroup cgroup rw,cpuset\n"
             "2 0 0:2 /docker/1 /cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  fake.write("cpu/job/cpu.cfs_quota_us", "-1\n");
  fake.write("cpu/job/cpu.cfs_period_us", "100000\n");
  fake.write("cpu/cpu.cfs_quota_us", "250000\n");
  fake.write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpu_quota(fake.root()), 2.5);
}

}  // namespace
}  // namespace millrace::topo::test
