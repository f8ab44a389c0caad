#include "tests/engine/channel/simulated_disk.h"

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>

namespace millrace::testing {
namespace {

using channel::kBlockBytes;

constexpr int kDirectoryFd = 0;
constexpr size_t kSectorBytes = 512;

void require_aligned(Bytes buffer, uint64_t offset) {
  if ((reinterpret_cast<uintptr_t>(buffer.data()) | buffer.size() | offset) % kBlockBytes != 0) {
    throw std::logic_error("direct I/O must be aligned");
  }
}

void overwrite(std::string& file, size_t offset, std::string_view bytes) {
  file.resize(std::max(file.size(), offset + bytes.size()));
  file.replace(offset, bytes.size(), bytes);
}

std::string_view sector_of(std::string_view file, size_t offset) {
  return file.substr(std::min(offset, file.size()), kSectorBytes);
}

}  // namespace

class SimulatedDisk::View final : public channel::Directory {
 public:
  explicit View(SimulatedDisk& disk) : Directory("sim", {"job.yaml", 7}), disk_(disk) {}

  int fd() const override { return kDirectoryFd; }
  int open_flags() const override { return 0; }
  void guard(const File& /*file*/) override {}

  std::vector<Entry> list() override {
    std::vector<Entry> entries;
    entries.reserve(disk_.image_.visible.size());
    for (const auto& [name, inode] : disk_.image_.visible) {
      entries.push_back({name, disk_.image_.inodes.at(inode).visible.size()});
    }
    return entries;
  }
  File open(const char* name) override {
    return {*this, call("open", [&](Outcome) { return disk_.open_now(name, O_CREAT); })};
  }
  size_t read(const File& file, MutableBytes into, uint64_t offset) override {
    return static_cast<size_t>(disk_.read_now(file.fd(), into, offset));
  }
  void write(const File& file, Bytes from, uint64_t offset) override {
    call("write", [&](Outcome how) { return disk_.write_now(file.fd(), from, offset, how); });
  }
  void truncate(const File& file, uint64_t bytes) override {
    call("truncate", [&](Outcome) {
      disk_.inode_of(file.fd()).visible.resize(bytes);
      return 0;
    });
  }
  void sync(const File& file) override {
    call("sync", [&](Outcome how) { return disk_.sync_now(file.fd(), how); });
  }
  void remove(const char* name) override {
    call("remove", [&](Outcome) { return disk_.unlink_now(name); });
  }
  void sync_entries() override {
    call("sync", [&](Outcome how) { return disk_.sync_now(kDirectoryFd, how); });
  }

 private:
  void close(int fd) noexcept override { disk_.descriptors_.erase(fd); }

  int call(std::string_view verb, std::function<int(Outcome)> perform) {
    const int result = disk_.run({nullptr, std::move(perform), true});
    if (result < 0) fail_io(verb, {}, -result);
    return result;
  }

  SimulatedDisk& disk_;
};

std::unique_ptr<channel::Directory> SimulatedDisk::directory() {
  return std::make_unique<View>(*this);
}

void SimulatedDisk::crash_after(uint64_t steps, CrashKind kind) {
  crash_at_ = steps_ + steps;
  crash_kind_ = kind;
}

void SimulatedDisk::fail_after(uint64_t steps, int error) {
  fail_at_ = steps_ + steps;
  error_ = error;
}

void SimulatedDisk::cancel_faults() { crash_at_ = fail_at_ = UINT64_MAX; }

void SimulatedDisk::crash(CrashKind kind) {
  cancel_faults();
  shut_down();
  if (kind == CrashKind::power_cut) cut_power();
}

void SimulatedDisk::shut_down() {
  std::ranges::shuffle(pending_, random_);
  for (const Request& request : std::exchange(pending_, {})) {
    abandon(*request.operation);
    if (!chance(3)) request.perform(chance(3) ? Outcome::whole : Outcome::interrupted);
  }
}

void SimulatedDisk::cut_power() {
  descriptors_.clear();
  std::erase_if(image_.durable, [&](const auto& entry) {
    return !image_.visible.contains(entry.first) && chance(2);
  });
  for (const auto& [name, inode] : image_.visible) {
    if (chance(2)) image_.durable[name] = inode;
  }
  image_.visible = image_.durable;
  std::map<size_t, Inode> linked;
  for (const auto& [name, inode] : image_.visible) {
    lose_unsynced(linked[inode] = std::move(image_.inodes.at(inode)));
  }
  image_.inodes = std::move(linked);
}

void SimulatedDisk::lose_unsynced(Inode& inode) {
  if (inode.visible == inode.durable) return;
  const bool loses_all = chance(4);
  std::string result = inode.durable;
  if (!chance(3)) {
    if (image_.stale.size() > result.size()) result.append(image_.stale, result.size());
    result.resize(inode.visible.size());
  }
  for (size_t offset = 0; offset < result.size() && !loses_all; offset += kSectorBytes) {
    const std::string_view written = sector_of(inode.visible, offset);
    if (written == sector_of(inode.durable, offset) || written.empty() || chance(6)) continue;
    overwrite(result, offset, chance(20) ? std::string(kSectorBytes, '?') : std::string(written));
  }
  inode = {result, result};
}

std::vector<std::string> SimulatedDisk::names() const {
  std::vector<std::string> all;
  all.reserve(image_.visible.size());
  for (const auto& [name, inode] : image_.visible) all.push_back(name);
  return all;
}

std::string SimulatedDisk::contents(const std::string& name) const {
  return image_.inodes.at(image_.visible.at(name)).visible;
}

void SimulatedDisk::set_contents(const std::string& name, const std::string& bytes) {
  const size_t inode = image_.next_inode++;
  image_.visible[name] = image_.durable[name] = inode;
  image_.inodes[inode] = {bytes, bytes};
}

void SimulatedDisk::erase(const std::string& name) {
  image_.visible.erase(name);
  image_.durable.erase(name);
}

uint64_t SimulatedDisk::used_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [name, inode] : image_.visible) bytes += image_.inodes.at(inode).visible.size();
  return bytes;
}

int SimulatedDisk::open_now(const std::string& name, int flags) {
  const bool exists = image_.visible.contains(name);
  if (exists && (flags & O_EXCL) != 0) return -EEXIST;
  if (!exists && (flags & O_CREAT) == 0) return -ENOENT;
  if (!exists) image_.inodes[image_.visible[name] = image_.next_inode++];
  descriptors_[next_descriptor_] = image_.visible[name];
  return next_descriptor_++;
}

int SimulatedDisk::read_now(int fd, MutableBytes into, uint64_t offset) {
  require_aligned(into, offset);
  const std::string& file = inode_of(fd).visible;
  if (offset >= file.size()) return 0;
  const size_t size = file.copy(reinterpret_cast<char*>(into.data()), into.size(), offset);
  bytes_read_ += size;
  return static_cast<int>(size);
}

/// Segments are opened with O_DSYNC, so a write is durable exactly when it completes.
int SimulatedDisk::write_now(int fd, Bytes from, uint64_t offset, Outcome outcome) {
  require_aligned(from, offset);
  Inode& inode = inode_of(fd);
  if (outcome == Outcome::interrupted && chance(2)) {
    from = from.first(random_() % (from.size() / kSectorBytes) * kSectorBytes);
  }
  overwrite(inode.visible, offset, as_text(from));
  if (outcome == Outcome::whole) overwrite(inode.durable, offset, as_text(from));
  bytes_written_ += from.size();
  return static_cast<int>(from.size());
}

int SimulatedDisk::sync_now(int fd, Outcome outcome) {
  if (outcome == Outcome::interrupted) return 0;
  if (fd == kDirectoryFd) {
    image_.durable = image_.visible;
  } else {
    inode_of(fd).durable = inode_of(fd).visible;
  }
  return 0;
}

int SimulatedDisk::unlink_now(const std::string& name) {
  if (!image_.visible.contains(name)) return -ENOENT;
  image_.stale = contents(name);
  image_.visible.erase(name);
  return 0;
}

size_t SimulatedDisk::maybe_shorten(size_t bytes) {
  return chance(16) ? (1 + random_() % (bytes / kBlockBytes)) * kBlockBytes : bytes;
}

void SimulatedDisk::read(int fd, MutableBytes into, int64_t offset, IoOperation& operation) {
  into = into.first(maybe_shorten(into.size()));
  submit({&operation, [=, this](Outcome) { return read_now(fd, into, offset); }});
}

void SimulatedDisk::write(int fd, Bytes from, int64_t offset, IoOperation& operation) {
  from = from.first(maybe_shorten(from.size()));
  submit({&operation, [=, this](Outcome how) { return write_now(fd, from, offset, how); }, true});
}

void SimulatedDisk::sync(int fd, IoOperation& operation) {
  submit({&operation, [=, this](Outcome how) { return sync_now(fd, how); }, true});
}

void SimulatedDisk::allocate(int fd, uint64_t offset, uint64_t bytes, IoOperation& operation) {
  submit({&operation, [=, this](Outcome) {
            std::string& file = inode_of(fd).visible;
            file.resize(std::max(file.size(), offset + bytes));
            return 0;
          }});
}

void SimulatedDisk::open(int /*directory*/, const char* path, int flags, unsigned /*mode*/,
                         IoOperation& operation) {
  submit({&operation, [=, this](Outcome) { return open_now(path, flags); }});
}

void SimulatedDisk::unlink(int /*directory*/, const char* path, IoOperation& operation) {
  submit({&operation, [=, this](Outcome) { return unlink_now(path); }});
}

void SimulatedDisk::wait_readable(int /*fd*/, IoOperation& operation) {
  submit({&operation, [](Outcome) { return 0; }});  // A file is always readable.
}

void SimulatedDisk::submit(Request request) {
  if (request.operation->in_flight()) throw std::logic_error("the operation is in flight");
  begin(*request.operation);
  pending_.push_back(std::move(request));
}

int SimulatedDisk::run(const Request& request) {
  const uint64_t step = steps_++;
  if (step >= crash_at_) {
    if (chance(2)) request.perform(Outcome::interrupted);
    crash(crash_kind_);
    throw Crash{};
  }
  if (step < fail_at_ || !request.can_fail) return request.perform(Outcome::whole);
  fail_at_ = UINT64_MAX;
  request.perform(Outcome::interrupted);
  return -error_;
}

size_t SimulatedDisk::poll() {
  if (pending_.empty()) return 0;
  std::swap(pending_[random_() % pending_.size()], pending_.back());
  const Request request = std::move(pending_.back());
  pending_.pop_back();
  complete(*request.operation, run(request));
  return 1;
}

}  // namespace millrace::testing
