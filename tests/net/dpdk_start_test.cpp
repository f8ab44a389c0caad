// What a user is told when DPDK cannot start.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <filesystem>

#include "net/dpdk/pci.h"
#include "tests/net/dpdk_nodes.h"

namespace millrace::net {
namespace {

using dpdk::DeviceName;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Debian 13's. It takes shorter arguments, and its tap takes jumbo frames.
constexpr bool kIsDpdk24 = MILLRACE_IS_DPDK_24;

void drop_capability(unsigned capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  ASSERT_EQ(syscall(SYS_capget, &header, sets.data()), 0);
  sets.at(capability / 32).effective &= ~(1U << (capability % 32));
  ASSERT_EQ(syscall(SYS_capset, &header, sets.data()), 0);
}

void limit_locked_memory() {
  drop_capability(CAP_IPC_LOCK);
  const rlimit limit{.rlim_cur = 64 * kKiB, .rlim_max = 64 * kKiB};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

void expect_refusal(
    const std::string& device, const std::string& cause,
    const std::function<void()>& prepare = [] {}, uint32_t mtu_bytes = 1500) {
  SCOPED_TRACE(device);
  NetworkSettings settings = cable_settings(1, device);
  settings.mtu_bytes = mtu_bytes;
  expect_open_to_fail(settings, cause, prepare);
}

TEST(DeviceName, ReadsWhatPeopleWrite) {
  EXPECT_EQ(DeviceName(" 81:0A.1 ").text(), "0000:81:0a.1");
  EXPECT_EQ(DeviceName("0000:81:00.0, representor=[0,1],").text(),
            "0000:81:00.0,representor=[0,1]");
  EXPECT_EQ(DeviceName("net_af_packet0, iface = eth1\r\n").text(), "net_af_packet0,iface=eth1");
}

TEST(Start, ExplainsABadDeviceString) {
  expect_refusal("eth1", "net_af_packet0,iface=eth1");
  expect_refusal("--no-huge -m 1", "is not a device's name");
  expect_refusal("bus=vdev,name=net_null0", "is not a device's name");
  expect_refusal("0000:81:00", "write a PCI address such as");
  expect_refusal("net_null0\nnet_null1", "must be one line");
  expect_refusal(std::string(2000, 'x'), "at most 1024 bytes");
  expect_refusal("net_af_packet0", "names no interface");
  expect_refusal("net_af_packet0,eth1", "write each as key=value");
  expect_refusal("net_af_packet0,ifcae=eth1", "has no argument 'ifcae'; it takes iface, qpairs");
  expect_refusal("net_af_packet0,iface=va,iface=vb", "has 'iface' twice");
  expect_refusal("net_memif0,role=master", "write server or client");
  expect_refusal("net_memif0,role=server,zero-copy=yes", "cannot be zero-copy");
  expect_refusal("net_memif0,bsize=1024", "write a number from 1518");
  expect_refusal("net_unheard_of0", "has no DPDK driver on this machine");
  expect_refusal("ffff:ff:1f.7", "is not in this machine");
  if (kIsDpdk24)
    expect_refusal("net_memif0,socket=" + std::string(100, 's'), "this DPDK takes only 127");
}

TEST(Start, ExplainsAddressesAndLimits) {
  NetworkSettings settings = memif_settings(2, 1);
  settings.device = "net_null0";
  expect_open_to_fail(settings, "node '0' has no address");
  settings.nodes = {{"a", 0x0a000001, 7000}, {"b", 0x0a000001, 8000}};
  expect_open_to_fail(settings, "'a' and 'b' have the same IP address");
  expect_open_to_fail(memif_settings(34, 1), "at most 33 nodes");
}

TEST(Start, ExplainsWhatAKernelInterfaceLacks) {
  in_own_network(
      "cable va vb; cable vc vd; cable ve vg 'numrxqueues 3 numtxqueues 3'; ip link set vc down",
      [] {
        const auto as_is = [] {};
        for (const std::string driver : {"net_af_packet0", "net_af_xdp0"}) {
          expect_refusal(driver + ",iface=e", "'e', which does not exist");
          expect_refusal(driver + ",iface=lo", "which is not Ethernet");
          expect_refusal(driver + ",iface=vc", "which is down; run `ip link set vc up`");
          expect_refusal(driver + ",iface=va", "run `ip link set va mtu 3000`", as_is, 3000);
          expect_refusal(driver + ",iface=va", "needs CAP_NET_RAW",
                         [] { drop_capability(CAP_NET_RAW); });
          expect_refusal(driver + ",iface=va", "ulimit -l unlimited", limit_locked_memory);
        }
        expect_refusal("net_af_xdp0,iface=va", "CAP_NET_ADMIN",
                       [] { drop_capability(CAP_NET_ADMIN); });
        expect_refusal("net_af_xdp0,iface=va", "set `mtu` to 3400 or less", as_is, 9000);
        expect_refusal("net_af_xdp0,iface=va,queue_count=2", "write a number from 1 to 1");
        expect_refusal("net_af_packet0,iface=va,framesz=1024", "write a number from 1596");
        expect_refusal("net_af_xdp0,iface=ve", "run `ethtool -L ve rx 1`");
        if (!kIsDpdk24) expect_refusal("net_tap0", "cannot carry an MTU of 9000", as_is, 9000);
      });
}

TEST(Start, ExplainsThatAnotherProcessHasTheInterfacesQueue) {
  in_own_network("cable va vb", [] {
    SharedCount opened;
    const NodeProcess first(node(cable_settings(1, "net_af_xdp0,iface=va"), 0, [&](Core& core) {
      opened.add();
      core.run_until([] { return false; });
    }));
    ASSERT_TRUE(opened.wait_for(1));
    expect_refusal("net_af_xdp0,iface=va", "no other process uses AF_XDP");
  });
}

// On a made-up /sys and /dev, which gain what is missing step by step.
TEST(Start, ExplainsEachStepToAPciDevice) {
  std::string root = std::filesystem::temp_directory_path() / "millrace-pci-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  const DeviceName device("81:00.0");
  const auto after = [&](const std::string& step, const std::string& cause) {
    ASSERT_TRUE(shell(fmt::format(
        "cd '{}' && nic=sys/bus/pci/devices/0000:81:00.0 && mkdir -p $nic dev/vfio && {}", root,
        step)));
    NodeProcess process(checked([&] {
      drop_capability(CAP_DAC_OVERRIDE);
      limit_locked_memory();
      EXPECT_THAT([&] { dpdk::check_pci_device(device, 64 * kMiB, false, root); },
                  ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
    }));
    EXPECT_EQ(process.wait(), 0) << step;
  };
  after("true", "is not in this machine");
  after("echo 0x010802 >$nic/class", "is not a network device");
  after("echo 0x020000 >$nic/class; ln -s ../ixgbe $nic/driver", "has no IOMMU");
  after("ln -s ../iommu_groups/7 $nic/iommu_group", "still bound to the kernel's driver ixgbe");
  after("rm $nic/driver", "dpdk-devbind.py -b vfio-pci 0000:81:00.0");
  after("ln -s ../vfio-pci $nic/driver", "needs /dev/vfio/vfio, which is missing");
  after("touch dev/vfio/vfio dev/vfio/7; chmod 0 dev/vfio/7",
        "/dev/vfio/7, which this user may not");
  after("chmod 600 dev/vfio/7", "must lock 64 MiB");
  after("mv dev/vfio/7 dev/vfio/noiommu-7", "add 32 to `sysctl vm.nr_hugepages`");
  EXPECT_EQ(dpdk::numa_node_of_pci(device, root), std::nullopt);
  after("echo 1 >$nic/numa_node", "huge pages");
  EXPECT_EQ(dpdk::numa_node_of_pci(device, root), 1);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace millrace::net
