#include "net/dpdk/probe.h"

#include <rte_dev.h>
#include <sys/syscall.h>
#include <unistd.h>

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

namespace millrace::net::dpdk {

bool probe_virtual_device(const std::string& name) {
  forget_logged_errors();
  if (name.starts_with("net_af_packet")) {
    std::random_device entropy;
    stand_in_pid = std::uniform_int_distribution<pid_t>(1, 0xffff)(entropy);
  }
  const int result = rte_dev_probe(name.c_str());
  stand_in_pid = 0;
  return result == 0;
}

}  // namespace millrace::net::dpdk
