#include "net/doorbell.h"

#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>

namespace millrace::net {

Doorbell::Doorbell() : event_(eventfd(0, EFD_CLOEXEC)) {
  if (!event_.is_open()) {
    throw std::system_error(errno, std::generic_category(), "cannot create an eventfd");
  }
}

void Doorbell::signal() const { eventfd_write(event_.get(), 1); }

}  // namespace millrace::net
