// Checks what the host offers a node, and binds a socket for each of its cores.
#include "net/kernel/network.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "alloc/log.h"
#include "net/file_descriptor.h"
#include "net/kernel/port.h"
#include "net/kernel/socket.h"
#include "net/link/endpoint.h"

namespace millrace::net::kernel {
namespace {

/// A killed process's sockets stay open until the kernel has wound up its io_urings.
constexpr Duration kPortReleaseTime = std::chrono::seconds(3);
constexpr Duration kBindAgainAfter = std::chrono::milliseconds(5);
constexpr size_t kMaxBufferBytes = 256 * kMiB;

struct SocketBuffer {
  int option;
  int privileged_option;
  const char* sysctl;
};
constexpr SocketBuffer kReceiveBuffer{SO_RCVBUF, SO_RCVBUFFORCE, "net.core.rmem_max"};
constexpr SocketBuffer kSendBuffer{SO_SNDBUF, SO_SNDBUFFORCE, "net.core.wmem_max"};

FileDescriptor open_udp_socket() {
  return FileDescriptor(
      checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "opening a UDP socket"));
}

/// `join` is bind or connect. Returns 0 or an errno.
int try_to(decltype(connect)* join, const FileDescriptor& socket, const sockaddr_in& address) {
  const int result =
      join(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address));
  return result == 0 ? 0 : errno;
}

/// The buffer is a limit, and takes memory only while packets wait in it.
void size_buffer(int socket, const SocketBuffer& buffer, uint32_t frames, uint32_t mtu_bytes) {
  // A packet is charged for its whole allocation, and for the kernel's notes on it.
  const size_t packet_bytes = std::bit_ceil(mtu_bytes + 512) + 512;
  const size_t window_bytes = kWindowFrames * packet_bytes;
  // The kernel doubles what it is asked for.
  const auto request =
      static_cast<int>(std::min(2 * window_bytes + frames * packet_bytes, kMaxBufferBytes) / 2);
  if (setsockopt(socket, SOL_SOCKET, buffer.privileged_option, &request, sizeof(request)) == 0) {
    return;
  }
  set_option(socket, SOL_SOCKET, buffer.option, request);
  const auto granted = static_cast<size_t>(option_of(socket, SOL_SOCKET, buffer.option));
  if (granted >= window_bytes) return;
  logging::warn_once(
      buffer.sysctl,
      fmt::format("a UDP socket may buffer only {} KiB, so bursts will be dropped and "
                  "resent; run `sysctl -w {}={}`",
                  granted / kKiB, buffer.sysctl, request));
}

std::string explain_bind_error(int error, const sockaddr_in& address) {
  switch (error) {
    case EADDRNOTAVAIL:
      return fmt::format(
          "no interface of this host has the address {}; write one that `ip address` lists, or run "
          "the node on its own host with --node",
          host_text(address));
    case EADDRINUSE:
      return fmt::format(
          "it is in use, perhaps by this node already; stop the process that `ss -ulpn sport = {}` "
          "shows, or write another port",
          ntohs(address.sin_port));
    case EACCES:
      return "only a privileged process may have it; write a port from 1024 up";
    default:
      return std::generic_category().message(error);
  }
}

// With SO_REUSEADDR a second process for this node would start, and take the first one's packets.
FileDescriptor bind_core(const NetworkSettings& settings, const Directory& directory,
                         uint16_t core) {
  FileDescriptor socket = open_udp_socket();
  // Don't-fragment, whatever ICMP claims of the path: the link finds out for itself what gets by.
  set_option(socket.get(), IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  const CoreNeeds& needs = settings.cores[core];
  size_buffer(socket.get(), kReceiveBuffer, needs.receive_frames, settings.mtu_bytes);
  size_buffer(socket.get(), kSendBuffer, needs.send_frames, settings.mtu_bytes);

  const sockaddr_in address = directory.address_of({settings.self, core});
  const Instant deadline = Clock::now() + kPortReleaseTime;
  while (const int error = try_to(bind, socket, address)) {
    if (error != EADDRINUSE || Clock::now() >= deadline) {
      throw std::runtime_error(fmt::format(
          "node '{}' cannot have the UDP port {}:{}: {}", directory.name_of(settings.self),
          host_text(address), ntohs(address.sin_port), explain_bind_error(error, address)));
    }
    std::this_thread::sleep_for(kBindAgainAfter);
  }
  return socket;
}

/// Asks the routing table, and sends nothing. A missing route may yet come, and is warned of when
/// packets are refused.
void check_route(const NetworkSettings& settings, const Directory& directory, uint16_t peer) {
  const FileDescriptor probe = open_udp_socket();
  sockaddr_in from = directory.address_of({settings.self, 0});
  from.sin_port = 0;
  const sockaddr_in to = directory.address_of({peer, 0});
  if (try_to(bind, probe, from) != 0 || try_to(connect, probe, to) != 0) return;
  const auto mtu_bytes = static_cast<uint32_t>(option_of(probe.get(), IPPROTO_IP, IP_MTU));
  if (mtu_bytes >= settings.mtu_bytes) return;
  throw std::runtime_error(fmt::format(
      "the route to node '{0}' has an MTU of {1}, but the nodes send packets of {2} bytes; write "
      "`mtu: {1}` for this node, or raise the MTU of the path that `ip route get {3}` shows",
      directory.name_of(peer), mtu_bytes, settings.mtu_bytes, host_text(to)));
}

class KernelNetwork final : public Network {
 public:
  KernelNetwork(const NetworkSettings& settings, Method method)
      : settings_(settings), method_(method), directory_(settings), pools_(settings.cores.size()) {
    for (size_t core = 0; core < settings.cores.size(); ++core) {
      sockets_.push_back(bind_core(settings, directory_, static_cast<uint16_t>(core)));
    }
    for (size_t node = 0; node < settings.nodes.size(); ++node) {
      if (node != settings.self) check_route(settings, directory_, static_cast<uint16_t>(node));
    }
  }

  std::unique_ptr<Endpoint> attach(uint16_t core) override {
    std::unique_ptr<PortPools>& pools = pools_.at(core);
    if (!pools) pools = std::make_unique<PortPools>(settings_.cores[core], settings_.mtu_bytes);
    // Asking the socket is quicker than being woken through io_uring, if the CPU is there to burn.
    const Method method = settings_.cores[core].never_sleeps ? Method::plain : method_;
    return make_link_endpoint(link_settings(settings_, core),
                              make_port(sockets_[core].get(), directory_, *pools, method));
  }

  size_t memory_bytes() const override { return 0; }

 private:
  NetworkSettings settings_;
  Method method_;
  Directory directory_;
  std::vector<FileDescriptor> sockets_;
  std::vector<std::unique_ptr<PortPools>> pools_;
};

}  // namespace

std::unique_ptr<Network> open_network(const NetworkSettings& settings, Method method) {
  return std::make_unique<KernelNetwork>(settings, method);
}

}  // namespace millrace::net::kernel
