#include "net/dpdk/probe.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <random>

#include "net/dpdk/eal.h"

// net_af_packet always joins the fanout group numbered `getpid() ^ ifindex`, and fails if that
// group is another interface's. Nodes started together have neighbouring pids, and the ends of a
// veth pair have neighbouring indexes, so every other such run would fail. The driver has no option
// for it, so this takes the place of libc's getpid, and gives the driver a random number while it
// starts.
namespace {
thread_local pid_t stand_in_pid = 0;
}

extern "C" pid_t getpid() noexcept {
  return stand_in_pid != 0 ? stand_in_pid : static_cast<pid_t>(syscall(SYS_getpid));
}

#ifdef __clang__
#if __has_feature(address_sanitizer)
// net_af_xdp never frees libxdp's handle of its program.
extern "C" const char* __lsan_default_suppressions() { return "leak:libxdp.so\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif
#endif

namespace millrace::net::dpdk {
namespace {

std::string_view remedy_for(const DeviceName& device) {
  switch (device.driver()) {
    case Driver::pci:
      return "check its arguments, and install its DPDK driver: `apt-cache search librte-net-` "
             "lists them";
    case Driver::memif:
      return "check that this node is not already running, and that nothing else has its socket";
    case Driver::af_xdp:
      return "check that no other process uses AF_XDP on the interface, that `ip link` shows no "
             "other XDP program on it, and that its MTU suits XDP";
    case Driver::af_packet:
    case Driver::other:
      break;
  }
  return "check its arguments, and that this user may use it";
}

void check_driver_is_installed(const DeviceName& device) {
  rte_devargs parsed{};
  const bool is_known = rte_devargs_parse(&parsed, device.name().c_str()) == 0;
  std::free(parsed.data);  // As rte_devargs_reset does, which is not yet stable.
  if (is_known) return;
  if (!device.name().starts_with("net_")) {
    device.refuse("is not a DPDK device",
                  fmt::format("write a PCI address such as 0000:81:00.0 or, for a kernel "
                              "interface, net_af_packet0,iface={}",
                              device.name()));
  }
  device.refuse("has no DPDK driver on this machine",
                "check its spelling, and install the driver: `apt-cache search librte-net-` lists "
                "them");
}

/// The af_xdp driver's libraries print notes of no use on standard error. Their warnings go to
/// DPDK's log, which explains a failure.
void capture_xdp_messages() {
  using Printer = int (*)(int, const char*, va_list);
  const Printer print = [](int level, const char* format, va_list arguments) {
    constexpr int kWarning = 0;
    return level == kWarning ? rte_vlog(RTE_LOG_ERR, RTE_LOGTYPE_EAL, format, arguments) : 0;
  };
  for (const std::string_view library : {"libbpf", "libxdp"}) {
    void* const handle = dlopen(fmt::format("{}.so.1", library).c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    if (void* const set_print = dlsym(handle, fmt::format("{}_set_print", library).c_str())) {
      reinterpret_cast<Printer (*)(Printer)>(set_print)(print);
    }
    dlclose(handle);
  }
}

void start_virtual_device(const DeviceName& device) {
  check_driver_is_installed(device);
  forget_logged_errors();
  if (device.driver() == Driver::af_xdp) capture_xdp_messages();
  if (device.driver() == Driver::af_packet) {
    std::random_device entropy;
    stand_in_pid = std::uniform_int_distribution<pid_t>(1, 0xffff)(entropy);
  }
  const int result = rte_dev_probe(device.text().c_str());
  stand_in_pid = 0;
  if (result == -E2BIG) {
    device.refuse(fmt::format("takes {} bytes with the arguments that are added to it, and this "
                              "DPDK takes only 127",
                              device.text().size()),
                  "shorten it, as by a shorter path");
  }
  if (result != 0) fail_to("open", device, 0);
}

}  // namespace

uint16_t probe(const DeviceName& device) {
  if (device.driver() != Driver::pci) start_virtual_device(device);
  for (uint16_t port = rte_eth_find_next(0); port < RTE_MAX_ETHPORTS;
       port = rte_eth_find_next(port + 1)) {
    rte_eth_dev_info info{};
    if (rte_eth_dev_info_get(port, &info) == 0 && device.name() == rte_dev_name(info.device)) {
      return port;
    }
  }
  fail_to("open", device, 0);
}

void fail_to(std::string_view step, const DeviceName& device, int error) {
  fail(fmt::format("DPDK cannot {} device '{}'{}{}", step, device.name(), error != 0 ? ": " : "",
                   error != 0 ? rte_strerror(error) : ""),
       remedy_for(device));
}

}  // namespace millrace::net::dpdk
