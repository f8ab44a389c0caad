#include "tests/engine/runtime/simulated_host.h"
#include "net/reactor.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <stdexcept>
#include <vector>

namespace millrace::testing {
namespace {

constexpr int kDirectory = 0;

}  // namespace

class SimulatedHost::Store final : public runtime::StateStore {
 public:
  explicit Store(SimulatedHost& host) : StateStore("state", {"test.yaml"}), host_(host) {}

  int fd() const override { return kDirectory; }
  std::optional<size_t> read(const std::string& name, uint64_t offset,
                             MutableBytes into) const override {
    if (!size_of(name)) return std::nullopt;
    const std::string& bytes = host_.visible_[name]->visible;
    return bytes.copy(reinterpret_cast<char*>(into.data()), into.size(),
                      std::min(offset, bytes.size()));
  }
  std::optional<uint64_t> size_of(const std::string& name) const override {
    if (!host_.visible_.contains(name)) return std::nullopt;
    return host_.visible_[name]->visible.size();
  }
  void remove(const std::string& name) override {
    enter();
    host_.visible_.erase(name);
  }
  void sync_entries() override {
    enter();
    if (host_.ignored_sync != Sync::manifest_entry) {
      // Only its own, so that a table's entry does not get through by the manifest's sync.
      for (const char* const name : {kManifest, kOutline}) {
        host_.durable_.erase(name);
        if (host_.visible_.contains(name)) host_.durable_[name] = host_.visible_[name];
      }
    }
  }
  void close(int fd) override { host_.descriptors_.erase(fd); }

 private:
  std::vector<std::string> list() const override {
    std::vector<std::string> names;
    names.reserve(host_.visible_.size());
    for (const auto& [name, file] : host_.visible_) names.push_back(name);
    return names;
  }
  void write(const std::string& name, uint64_t offset, Bytes bytes) override {
    enter();
    if (offset == 0) host_.visible_[name] = std::make_shared<File>();
    File& file = *host_.visible_.at(name);
    file.visible += as_text(bytes);
    enter();
    if (host_.ignored_sync != Sync::manifest) file.durable = file.visible;
  }
  void rename(const std::string& from, const std::string& to) override {
    enter();
    host_.visible_[to] = host_.visible_.extract(from).mapped();
  }

  void enter() {
    if (host_.calls_to_death_-- == 0) throw Death{};
    if (host_.has_error()) fail_io("write", {}, EIO);
  }

  SimulatedHost& host_;
};

class SimulatedHost::Reactor final : public net::Reactor {
 public:
  explicit Reactor(SimulatedHost& host) : host_(host) {}

  void open(int /*directory*/, const char* path, int flags, unsigned /*mode*/,
            IoOperation& operation) override {
    submit(operation, [this, name = std::string(path), flags] {
      const bool exists = host_.visible_.contains(name);
      if (exists == ((flags & O_EXCL) != 0)) return exists ? -EEXIST : -ENOENT;
      if (!exists) host_.visible_[name] = std::make_shared<File>();
      host_.descriptors_[++host_.last_descriptor_] = host_.visible_[name];
      return host_.last_descriptor_;
    });
  }
  void write(int fd, Bytes from, int64_t offset, IoOperation& operation) override {
    submit(operation, [=, this] {
      const size_t size =
          host_.random_() % 4 == 0 ? 1 + host_.random_() % from.size() : from.size();
      std::string& bytes = host_.descriptors_.at(fd)->visible;
      bytes.resize(std::max<size_t>(bytes.size(), offset + size));
      bytes.replace(offset, size, as_text(from.first(size)));
      return static_cast<int>(size);
    });
  }
  void sync(int fd, IoOperation& operation) override {
    submit(operation, [=, this] {
      if (fd != kDirectory) {
        File& file = *host_.descriptors_.at(fd);
        if (host_.ignored_sync != Sync::table) file.durable = file.visible;
      } else if (host_.ignored_sync != Sync::table_entry) {
        for (const auto& [name, file] : host_.visible_) {
          if (name.ends_with(runtime::kTableFileSuffix)) host_.durable_[name] = file;
        }
      }
      return 0;
    });
  }
  void read(int /*fd*/, MutableBytes /*into*/, int64_t /*offset*/, IoOperation& /*op*/) override {
    refuse();
  }
  void allocate(int /*fd*/, uint64_t /*at*/, uint64_t /*bytes*/, IoOperation& /*op*/) override {
    refuse();
  }
  void unlink(int /*directory*/, const char* /*path*/, IoOperation& /*op*/) override { refuse(); }
  void wait_readable(int /*fd*/, IoOperation& /*op*/) override { refuse(); }

  size_t poll() override {
    if (pending_.empty()) return 0;
    if (host_.random_() % 2 == 0) return 1;  // Busy, so that the clock does not jump.
    std::swap(pending_[host_.random_() % pending_.size()], pending_.back());
    const Request request = std::move(pending_.back());
    pending_.pop_back();
    complete(*request.operation, host_.has_error() ? -ENOSPC : request.perform());
    return 1;
  }
  void sleep(Duration /*at_most*/) override {}
  void shut_down() override { pending_.clear(); }

 private:
  struct Request {
    IoOperation* operation;
    std::function<int()> perform;
  };

  static void refuse() { throw std::logic_error("checkpoints make no such request"); }
  void submit(IoOperation& operation, std::function<int()> perform) {
    begin(operation);
    pending_.push_back({&operation, std::move(perform)});
  }

  SimulatedHost& host_;
  std::vector<Request> pending_;
};

std::unique_ptr<runtime::StateStore> SimulatedHost::open_store() {
  return std::make_unique<Store>(*this);
}

std::unique_ptr<net::Reactor> SimulatedHost::make_reactor() {
  return std::make_unique<Reactor>(*this);
}

void SimulatedHost::cut_power() {
  std::erase_if(durable_, [&](const auto& entry) {
    return !visible_.contains(entry.first) && random_() % 2 == 0;
  });
  for (const auto& [name, file] : visible_) {
    if (random_() % 2 == 0) durable_[name] = file;
  }
  for (const auto& [name, file] : durable_) {
    const size_t unsynced = file->visible.size() - file->durable.size();
    file->durable.append(random_() % (unsynced + 1), '?');
    file->visible = file->durable;
  }
  visible_ = durable_;
}

}  // namespace millrace::testing
