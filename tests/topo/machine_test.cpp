#include "topo/machine.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/topo/support.h"
#include "topo/cgroup.h"
#include "topo/io_map.h"

namespace millrace::topo::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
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
  EXPECT_THAT(machine.cpus()[15], testing::FieldsAre(15, 1, 14, 12, true, false, 1));
  EXPECT_EQ(machine.quota(), std::nullopt);
  EXPECT_THROW(Machine::synthetic("many"), std::runtime_error);
}

TEST(Machine, PinsForRealAndSeesANarrowedMask) {
  const Machine machine = Machine::discover();
  const std::vector<unsigned> before = kernel_mask();
  for (const Cpu& cpu : machine.cpus()) {
    EXPECT_TRUE(cpu.is_isolated || cpu.in_mask == (std::ranges::count(before, cpu.os_index) > 0));
  }
  const unsigned last = kernel_mask().back();
  std::jthread([&] {
    machine.pin_this_thread(last);
    EXPECT_THAT(kernel_mask(), ElementsAre(last));
    const Machine narrowed = Machine::discover();
    EXPECT_THAT(mask_of(narrowed), ElementsAre(last));
    EXPECT_EQ(narrowed.cpus().size(), machine.cpus().size());
  }).join();
  EXPECT_EQ(kernel_mask(), before);
  EXPECT_THROW(machine.pin_this_thread(1 << 20), std::runtime_error);
}

TEST(Machine, NeverPretendsToPin) {
  EXPECT_THROW(Machine::synthetic("core:2 pu:1").pin_this_thread(0), std::runtime_error);
  ASSERT_EQ(setenv("HWLOC_SYNTHETIC", "core:2 pu:1", 1), 0);
  EXPECT_THAT(Machine::discover, ThrowsMessage<std::runtime_error>(HasSubstr("HWLOC_SYNTHETIC")));
  unsetenv("HWLOC_SYNTHETIC");
}

TEST(Machine, LooksForDevicesOnlyIfTheGraphNamesAny) {
  EXPECT_EQ(discover_for(graph_of(kSpout), Survey::always).io().origin, IoMap::Origin::none);
  const Machine machine = discover_for(graph_of(R"(
nodes:
  a: {transport: udp, address: "127.0.0.1:7400"}
  b: {device: "net_af_packet0,iface=lo", address: "10.0.0.2:7400"}
spouts: {n: {type: numbers}}
channels: {q: {type: file, from: n, node: b, dir: data}}
bolts: {d: {type: discard, from: q}})"),
                                       Survey::always);
  EXPECT_EQ(machine.io().origin, IoMap::Origin::this_host);
  EXPECT_TRUE(machine.io().under_interface.contains("lo"));
  EXPECT_TRUE(machine.io().under_folder.contains("data"));
}

class MachineFile : public testing::Test {
 protected:
  MachineFile() {
    std::getline(std::ifstream(MILLRACE_SOURCE_DIR "/tests/topo/server.xml"), xml, '\0');
  }

  Machine load(const std::string& bytes) const {
    return Machine::from_xml(scratch.write("m.xml", bytes));
  }

  Scratch scratch;
  std::string xml;
};

TEST_F(MachineFile, GivesItsDevicesHoweverItWasSaved) {
  std::string crlf;
  std::string utf16 = "\xff\xfe";
  for (const char c : xml) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  for (const std::string& bytes : {xml, crlf, utf16, "\xef\xbb\xbf" + xml, "\n" + xml}) {
    const Machine machine = load(bytes);
    EXPECT_EQ(machine.cpus().size(), 4);
    EXPECT_THAT(
        machine.io().devices,
        ElementsAre(
            FieldsAre(DeviceKind::other, "0000:02:00.0", IsEmpty(), ElementsAre(0)),
            FieldsAre(DeviceKind::nic, "0000:81:00.0", ElementsAre("eth1"), ElementsAre(1)),
            FieldsAre(DeviceKind::nic, "0000:81:00.1", IsEmpty(), ElementsAre(1)),
            FieldsAre(DeviceKind::disk, "0000:02:00.0", ElementsAre("nvme0n1"), ElementsAre(0))));
  }
}

TEST_F(MachineFile, IsRefusedWithTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"Machine (64GB total)\n  Package L#0\n", "is not hwloc's XML"},
      {xml.substr(0, xml.size() / 2), "is cut short"},
      {"\x1f\x8b\x08", "unpack it"},
      {"<topology version=\"3.9\"></topology>", "hwloc 3"},
      {"<topology version=\"2.0\"><thing></topology>", "is damaged"},
      {std::string((16 << 20) + 1, ' '), "larger than 16 MiB"}};
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { load(entry.first); },
                ThrowsMessage<std::runtime_error>(HasSubstr(entry.second)));
  }
}

TEST_F(MachineFile, NeverCrashesForWantOfAnAttribute) {
  size_t refusals = 0;
  for (size_t at = 0; (at = xml.find("set=\"", at + 1)) != std::string::npos;) {
    const size_t start = xml.rfind(' ', at);
    try {
      EXPECT_THAT(load(std::string(xml).erase(start, xml.find('"', at + 5) + 1 - start)).cpus(),
                  testing::Not(IsEmpty()));
    } catch (const std::runtime_error& error) {
      EXPECT_THAT(error.what(), HasSubstr("is damaged"));
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

class Sysfs : public testing::Test {
 protected:
  void link(const std::string& from, const std::string& to) const {
    std::filesystem::create_directories(fake.path(to));
    std::filesystem::create_directories(std::filesystem::path(fake.path(from)).parent_path());
    std::filesystem::create_directory_symlink(fake.path(to), fake.path(from));
  }

  Scratch fake;
};

TEST_F(Sysfs, AFolderIsOnTheDisksUnderLvmOverRaidOverPartitions) {
  EXPECT_THAT(disks_under(fake.root(), fake.root()), IsEmpty());
  struct stat status{};
  ASSERT_EQ(stat(fake.root().c_str(), &status), 0);
  link(fmt::format("dev/block/{}:{}", major(status.st_dev), minor(status.st_dev)), "d/dm-0");
  link("d/dm-0/slaves/md0", "d/md0");
  link("d/md0/slaves/sda2", "d/sda/sda2");
  link("d/md0/slaves/nvme0n1", "d/nvme0n1");
  fake.write("d/sda/sda2/partition", "2\n");
  EXPECT_THAT(disks_under(fake.path("not/yet/made"), fake.root()), ElementsAre("nvme0n1", "sda"));
}

TEST_F(Sysfs, AnInterfaceIsOnThoseUnderItsVlanAndBond) {
  link("class/net/bond0.7", "d/bond0.7");
  link("class/net/eth0", "d/eth0");
  link("d/bond0.7/lower_bond0", "d/bond0");
  link("d/bond0/upper_bond0.7", "d/bond0.7");
  link("d/bond0/lower_eth0", "d/eth0");
  link("d/bond0/lower_eth1", "d/eth1");
  EXPECT_THAT(interfaces_under("bond0.7", fake.root()), ElementsAre("eth0", "eth1"));
  EXPECT_THAT(interfaces_under("eth0", fake.root()), ElementsAre("eth0"));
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
