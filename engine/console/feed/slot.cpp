#include "engine/console/feed/slot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <xxhash.h>

#include <array>
#include <system_error>

#include "alloc/bytes.h"
#include "alloc/log.h"

namespace millrace::console {
namespace {

constexpr size_t kMaxBytes = 64 * kMiB;
constexpr int kTries = 3;

struct Head {
  uint64_t size = 0;
  uint64_t checksum = 0;
};

}  // namespace

Slot::Slot() : file_(memfd_create("console", MFD_CLOEXEC)) {
  if (!file_.is_open()) throw std::system_error(errno, std::generic_category(), "memfd_create");
}

Slot::Slot(const std::string& path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {}

void Slot::put(std::string_view message) const {
  Head head{message.size(), XXH3_64bits(message.data(), message.size())};
  const std::array<iovec, 2> parts{
      {{&head, sizeof(head)}, {const_cast<char*>(message.data()), message.size()}}};
  if (message.size() > kMaxBytes || pwritev(file_.get(), parts.data(), parts.size(), 0) !=
                                        static_cast<ssize_t>(sizeof(head) + message.size()))
    logging::warn_once(
        "slot", "the console is out of date: a disk is full, or a node has over 64 MiB of metrics");
}

std::optional<std::string> Slot::get() const {
  for (int tries = 0; tries < kTries; ++tries) {
    Head head;
    if (pread(file_.get(), &head, sizeof(head), 0) != sizeof(head) || head.size > kMaxBytes) break;
    std::string message(head.size, '\0');
    if (pread(file_.get(), message.data(), head.size, sizeof(head)) == std::ssize(message) &&
        XXH3_64bits(message.data(), message.size()) == head.checksum)
      return message;
  }
  return std::nullopt;
}

}  // namespace millrace::console
