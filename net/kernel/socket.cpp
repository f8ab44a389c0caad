#include "net/kernel/socket.h"

#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace millrace::net::kernel {

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

void set_option(int socket, int level, int name, int value) {
  checked(setsockopt(socket, level, name, &value, sizeof(value)), "setting a UDP socket's option");
}

int option_of(int socket, int level, int name) {
  int value = 0;
  socklen_t bytes = sizeof(value);
  checked(getsockopt(socket, level, name, &value, &bytes), "reading a UDP socket's option");
  return value;
}

bool can_segment(int socket) {
  const int only_on_request = 0;
  return setsockopt(socket, SOL_UDP, UDP_SEGMENT, &only_on_request, sizeof(only_on_request)) == 0;
}

// SO_RXQ_OVFL would tell of a drop only with a later datagram, which may never come.
uint32_t drops_of(int socket) {
  std::array<uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t bytes = sizeof(figures);
  checked(getsockopt(socket, SOL_SOCKET, SO_MEMINFO, figures.data(), &bytes),
          "reading a UDP socket's counters");
  return figures[SK_MEMINFO_DROPS];
}

void admit_no_more(int socket) {
  sock_filter keep_nothing = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog program{.len = 1, .filter = &keep_nothing};
  checked(setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)),
          "closing a UDP socket to new datagrams");
}

}  // namespace millrace::net::kernel
