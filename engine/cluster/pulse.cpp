#include "engine/cluster/pulse.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include "engine/base/files.h"

namespace millrace::cluster {

std::string worker_folder(const std::string& daemon_dir, const Record& record,
                          const Worker& worker) {
  return fmt::format("{}/workers/{}@{}@{}@{}", daemon_dir, record.name, record.id,
                     record.generation, worker.node);
}
namespace {

constexpr size_t kFileBytes = 4096;

Pulse* map(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file.is_open()) throw_file_error("create", path);
  // On a full disk, a store into a hole would be a crash.
  errno = posix_fallocate(file.get(), 0, kFileBytes);
  void* const start =
      errno != 0 ? MAP_FAILED
                 : mmap(nullptr, kFileBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) throw_file_error("map", path);
  return static_cast<Pulse*>(start);
}

}  // namespace

PulseFile::PulseFile(const std::string& folder)
    : pulse_(map(folder + kPulseFile), [](Pulse* pulse) { munmap(pulse, kFileBytes); }) {}

void PulseFile::sync() const { msync(pulse_.get(), kFileBytes, MS_SYNC); }

}  // namespace millrace::cluster
