#include "net/dpdk/pci.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "net/dpdk/kernel_interface.h"
#include "net/file_descriptor.h"

namespace millrace::net::dpdk {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kNetworkClass = 0x02;

std::string folder_of(const DeviceName& device, const std::string& root) {
  return fmt::format("{}/sys/bus/pci/devices/{}", root, device.name());
}

/// Empty if there is no such link.
std::string link_target(const std::string& path) {
  std::error_code ignored;
  return fs::read_symlink(path, ignored).filename();
}

FileDescriptor open_vfio(const DeviceName& device, const std::string& root,
                         const std::string& path) {
  const int descriptor = open((root + path).c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor >= 0) return FileDescriptor(descriptor);
  if (errno == EBUSY) {
    device.refuse("is in use by another process",
                  fmt::format("stop that one, which `fuser {}` names", path));
  }
  if (errno == EACCES || errno == EPERM) {
    device.refuse(fmt::format("needs {}, which this user may not open", path),
                  fmt::format("run `chown USER {}`, or run as root", path));
  }
  device.refuse(fmt::format("needs {}, which is missing", path),
                "run `modprobe vfio-pci`, and give a container `--device /dev/vfio`");
}

/// Returns whether an IOMMU stands between the device and memory.
bool check_vfio(const DeviceName& device, const std::string& root, const std::string& group) {
  open_vfio(device, root, "/dev/vfio/vfio");
  std::error_code ignored;
  const std::string unprotected = fmt::format("/dev/vfio/noiommu-{}", group);
  const bool has_iommu = !fs::exists(root + unprotected, ignored);
  const FileDescriptor file =
      open_vfio(device, root, has_iommu ? fmt::format("/dev/vfio/{}", group) : unprotected);
  vfio_group_status status{.argsz = sizeof(status), .flags = 0};
  if (ioctl(file.get(), VFIO_GROUP_GET_STATUS, &status) == 0 &&
      (status.flags & VFIO_GROUP_FLAGS_VIABLE) == 0) {
    device.refuse(
        "shares its IOMMU group with a device that the kernel drives",
        fmt::format("bind all in /sys/kernel/iommu_groups/{}/devices to vfio-pci", group));
  }
  return has_iommu;
}

}  // namespace

NumaNode numa_node_of_pci(const DeviceName& device, const std::string& root) {
  return read_numa_node(folder_of(device, root));
}

void check_pci_device(const DeviceName& device, size_t memory_bytes, bool huge_pages,
                      const std::string& root) {
  const std::string folder = folder_of(device, root);
  unsigned device_class = 0;
  if (!(std::ifstream(folder + "/class") >> std::hex >> device_class)) {
    device.refuse("is not in this machine", "`dpdk-devbind.py --status` lists the network devices");
  }
  if (device_class >> 16U != kNetworkClass) {
    device.refuse("is not a network device", "`dpdk-devbind.py --status` lists those");
  }
  const std::string driver = link_target(folder + "/driver");
  // DPDK drives these alongside the kernel.
  if (driver == "mlx5_core" || driver == "mlx4_core") {
    return check_locked_memory(device, memory_bytes);
  }
  bool has_iommu = false;
  if (driver != "uio_pci_generic" && driver != "igb_uio") {
    const std::string group = link_target(folder + "/iommu_group");
    const std::string bind =
        fmt::format("run `modprobe vfio-pci && dpdk-devbind.py -b vfio-pci {}`", device.name());
    if (group.empty()) {
      device.refuse("has no IOMMU, which vfio-pci needs",
                    fmt::format("enable VT-d or AMD-Vi in the firmware, boot with `intel_iommu=on "
                                "iommu=pt` and {}; or use net_af_xdp0,iface=NAME",
                                bind));
    }
    if (driver.empty()) device.refuse("is bound to no driver", bind);
    if (driver != "vfio-pci") {
      device.refuse(fmt::format("is still bound to the kernel's driver {}", driver),
                    fmt::format("take its interface down and {}", bind));
    }
    has_iommu = check_vfio(device, root, group);
  }
  if (has_iommu) return check_locked_memory(device, memory_bytes);
  if (!huge_pages) {
    device.refuse(
        fmt::format("has no IOMMU, so it needs {} MiB of huge pages, and too few are free",
                    memory_bytes / kMiB),
        fmt::format("add {} to `sysctl vm.nr_hugepages`", memory_bytes / (2 * kMiB)));
  }
}

}  // namespace millrace::net::dpdk
