// Real nodes for tests and benchmarks. DPDK starts once in a process, so each node is a child.
#pragma once

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "net/network.h"

namespace millrace::net {

/// Runs `body` in a child process, which is killed if it outlives this object or its parent.
class NodeProcess {
 public:
  /// `body` returns the exit status.
  explicit NodeProcess(const std::function<int()>& body) {
    std::fflush(nullptr);
    pid_ = fork();
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int status = 1;
    try {
      status = body();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "node failed: %s\n", error.what());
    }
    std::fflush(nullptr);
    _exit(status);
  }
  NodeProcess(const NodeProcess&) = delete;
  NodeProcess& operator=(const NodeProcess&) = delete;
  ~NodeProcess() { kill(); }

  /// The exit status, or 128 plus the signal.
  int wait() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

  void kill() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    wait();
  }

 private:
  pid_t pid_ = 0;
};

inline std::vector<unsigned> allowed_cpus() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof(mask), &mask);
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

inline void pin_to(unsigned cpu) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpu, &mask);
  sched_setaffinity(0, sizeof(mask), &mask);
}

/// For nodes joined by memif, and apart from every other call's.
inline NetworkSettings memif_settings(size_t nodes, size_t cores) {
  NetworkSettings settings;
  for (size_t node = 0; node < nodes; ++node) settings.nodes.push_back({std::to_string(node)});
  settings.rendezvous = "any text, even a=b " + std::to_string(getpid()) + " " +
                        std::to_string(Clock::now().time_since_epoch().count());
  const CoreNeeds needs{.cpu = allowed_cpus().front(),
                        .send_frames = 400,
                        .receive_frames = 64,
                        .local_pool = {.frame_capacity = 16 * kKiB, .frame_count = 32}};
  settings.cores.assign(cores, needs);
  return settings;
}

}  // namespace millrace::net
