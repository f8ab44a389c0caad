#include "net/dpdk/kernel_interface.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "alloc/log.h"

namespace millrace::net::dpdk {
namespace {

bool has_capability(unsigned capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(capability / 32).effective >> (capability % 32) & 1U) != 0;
}

void check_capabilities(const DeviceName& device) {
  const bool is_xdp = device.driver() == Driver::af_xdp;
  const bool may_load_programs =
      has_capability(CAP_NET_ADMIN) && (has_capability(CAP_BPF) || has_capability(CAP_SYS_ADMIN));
  if (has_capability(CAP_NET_RAW) && (!is_xdp || may_load_programs)) return;
  device.refuse(
      is_xdp ? "needs CAP_NET_RAW, CAP_NET_ADMIN and CAP_BPF" : "needs CAP_NET_RAW",
      fmt::format("run as root, or run `setcap {}+ep` on the program, or use `transport: udp`",
                  is_xdp ? "cap_net_raw,cap_net_admin,cap_bpf,cap_ipc_lock" : "cap_net_raw"));
}

}  // namespace

NumaNode read_numa_node(const std::string& folder) {
  int node = -1;
  if (!(std::ifstream(folder + "/numa_node") >> node) || node < 0) return std::nullopt;
  return static_cast<unsigned>(node);
}

bool may_lock_memory(size_t bytes) {
  rlimit limit{};
  return has_capability(CAP_IPC_LOCK) ||
         (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur >= bytes);
}

void check_locked_memory(const DeviceName& device, size_t bytes) {
  if (may_lock_memory(bytes)) return;
  device.refuse(fmt::format("must lock {} MiB of memory, which is over this process's limit",
                            round_up(bytes, kMiB) / kMiB),
                "run `ulimit -l unlimited`, set LimitMEMLOCK=infinity, or grant CAP_IPC_LOCK");
}

InterfaceFacts check_interface(const DeviceName& device, uint32_t mtu_bytes) {
  const std::string name = device.argument("iface").value_or("");
  if (name.empty()) device.refuse("names no interface", "add one, as in ,iface=eth1");
  const FileDescriptor handle(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  const auto ask = [&](unsigned long what) { return ioctl(handle.get(), what, &request) == 0; };
  const auto refuse = [&](std::string_view problem, std::string_view remedy) {
    device.refuse(fmt::format("names the interface '{}', {}", name, problem), remedy);
  };

  // The kernel would ignore all from a colon on.
  if (name.size() >= IFNAMSIZ || name.find(':') != std::string::npos || !ask(SIOCGIFINDEX)) {
    refuse("which does not exist", "`ip link` lists those of this network namespace");
  }
  InterfaceFacts facts{.index = request.ifr_ifindex,
                       .numa_node = read_numa_node(fmt::format("/sys/class/net/{}/device", name))};
  if (ask(SIOCGIFHWADDR) && request.ifr_hwaddr.sa_family != ARPHRD_ETHER) {
    refuse("which is not Ethernet", "name a NIC or a veth, or use `transport: udp`");
  }
  if (ask(SIOCGIFFLAGS) && (request.ifr_flags & IFF_UP) == 0) {
    refuse("which is down", fmt::format("run `ip link set {} up`", name));
  }
  if (ask(SIOCGIFMTU) && static_cast<uint32_t>(request.ifr_mtu) < mtu_bytes) {
    refuse(fmt::format("whose MTU is {}, not {}", request.ifr_mtu, mtu_bytes),
           fmt::format("run `ip link set {} mtu {}`, or set `mtu: {}`", name, mtu_bytes,
                       request.ifr_mtu));
  }
  check_capabilities(device);

  ethtool_channels channels{};
  channels.cmd = ETHTOOL_GCHANNELS;
  request.ifr_data = reinterpret_cast<char*>(&channels);
  if (ask(SIOCETHTOOL)) {
    facts.receive_queues = std::max(1U, channels.rx_count + channels.combined_count);
    facts.combined_queues = std::max(1U, channels.combined_count);
  }
  return facts;
}

// A socket of protocol 0 receives nothing. The old one goes last, so the filter never has a gap.
void KernelInterface::admit(std::span<const MacAddress> groups) {
  FileDescriptor holder(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  for (const MacAddress& group : groups) {
    packet_mreq request{.mr_ifindex = index_,
                        .mr_type = PACKET_MR_MULTICAST,
                        .mr_alen = sizeof(group),
                        .mr_address = {}};
    std::ranges::copy(group, request.mr_address);
    if (setsockopt(holder.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof(request)) <
        0) {
      logging::warn_once(
          "multicast filter",
          "an interface refuses a multicast address, so a group may stay unheard; run "
          "`ip link set NAME allmulticast on`");
    }
  }
  memberships_ = std::move(holder);
}

std::vector<int> KernelInterface::packet_sockets() const {
  std::vector<int> sockets;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = std::stoi(entry.path().filename());
    sockaddr_ll address{};
    socklen_t size = sizeof(address);
    if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
        address.sll_family == AF_PACKET && address.sll_ifindex == index_) {
      sockets.push_back(descriptor);
    }
  }
  return sockets;
}

uint64_t KernelInterface::take_drops(int packet_socket) {
  tpacket_stats stats{};
  socklen_t size = sizeof(stats);
  getsockopt(packet_socket, SOL_PACKET, PACKET_STATISTICS, &stats, &size);
  return stats.tp_drops;
}

}  // namespace millrace::net::dpdk
