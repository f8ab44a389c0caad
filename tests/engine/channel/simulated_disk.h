// Disks in memory that do the worst that real ones may: they complete requests in any order, cut
// them short, fill up, and in a crash tear, lose and reorder whatever was not synced.
#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "engine/api/context.h"
#include "engine/channel/directory.h"
#include "net/reactor.h"

namespace millrace::testing {

/// Thrown from whichever call the crash interrupts.
struct Crash {};

enum class CrashKind : uint8_t { kill, power_cut };

/// Its directories are numbered from 0, and each is a file system of its own.
class SimulatedDisk final : public net::Reactor {
 public:
  static constexpr size_t kDirectories = 8;

  explicit SimulatedDisk(uint64_t seed = 1) : random_(seed) { capacity_.fill(UINT64_MAX); }

  /// The disk must outlive it.
  std::unique_ptr<channel::Directory> directory(size_t index = 0);
  void copy_from(const SimulatedDisk& other) { image_ = other.image_; }

  // A step is one blocking call that changes something, or one completion.
  void crash_after(uint64_t steps, CrashKind kind);
  /// Fails the first write, sync or allocation after `steps`.
  void fail_after(uint64_t steps, int error);
  void cancel_faults();
  void crash(CrashKind kind);
  /// Leaves the directory so much free space.
  void set_free_bytes(uint64_t bytes, size_t directory = 0);

  /// A power cut may also leave noise, or a removed file's bytes, where a write was in flight.
  bool writes_noise = false;
  bool can_allocate = true;
  /// The requests to this directory do not complete.
  std::optional<size_t> stalled;
  /// One of `syncs`, which then makes nothing durable.
  std::string ignored_sync;
  /// Each place in the code that has asked for a sync or a synced write.
  std::set<std::string> syncs;
  /// If set, only requests of this kind are steps.
  std::string_view aim;
  /// What the last fault hit, such as "commit".
  std::string_view struck;
  /// What power cuts have done to writes: "lost", "torn" and "reordered".
  std::map<std::string_view, uint64_t> harm;

  std::vector<std::string> names(size_t directory = 0) const;
  std::vector<std::string> segments(size_t directory = 0) const;
  std::string contents(const std::string& name, size_t directory = 0) const;
  void set_contents(const std::string& name, const std::string& bytes, size_t directory = 0);
  void erase(const std::string& name, size_t directory = 0);
  uint64_t segment_bytes(size_t directory = 0) const;
  size_t pending() const { return pending_.size(); }
  uint64_t bytes_read() const { return bytes_read_; }
  uint64_t bytes_written() const { return bytes_written_; }

  void read(int fd, MutableBytes into, int64_t offset, IoOperation& operation) override;
  void write(int fd, Bytes from, int64_t offset, IoOperation& operation) override;
  void sync(int fd, IoOperation& operation) override;
  void allocate(int fd, uint64_t offset, uint64_t bytes, IoOperation& operation) override;
  void open(int directory, const char* path, int flags, unsigned mode,
            IoOperation& operation) override;
  void unlink(int directory, const char* path, IoOperation& operation) override;
  void wait_readable(int fd, IoOperation& operation) override;
  /// Completes one request, chosen at random.
  size_t poll() override;
  void sleep(Duration /*at_most*/) override {}
  void shut_down() override;

 private:
  class View;
  struct Inode {
    size_t directory = 0;
    bool is_segment = false;
    std::string visible{};
    std::string durable{};
  };
  struct Entries {
    std::map<std::string, size_t> visible;
    std::map<std::string, size_t> durable;
  };
  struct Image {
    std::array<Entries, kDirectories> entries;
    std::map<size_t, Inode> inodes;
    size_t next_inode = 0;
    std::string stale;  // A removed file's bytes.
  };
  /// How far a request gets.
  enum class Outcome : uint8_t { whole, interrupted };
  struct Request {
    std::string_view kind;
    std::function<int(Outcome)> perform;
    bool can_fail = false;
    size_t directory = 0;
    IoOperation* operation = nullptr;
  };

  static bool is_directory(int fd) { return fd < static_cast<int>(kDirectories); }
  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  void submit(int fd, IoOperation& operation, Request request);
  int run(const Request& request);
  Inode& inode_of(int fd) { return image_.inodes.at(descriptors_.at(fd)); }
  uint64_t used_bytes(size_t directory) const;
  bool fits(const Inode& inode, uint64_t size) const;
  bool honours(const std::string& sync);
  int open_now(size_t directory, const std::string& name, int flags);
  int read_now(int fd, MutableBytes into, uint64_t offset);
  int write_now(int fd, Bytes from, uint64_t offset, Outcome outcome, bool is_synced);
  int sync_now(int fd, Outcome outcome, bool is_synced);
  int unlink_now(size_t directory, const std::string& name);
  size_t maybe_shorten(size_t bytes);
  void cut_power();
  void lose_unsynced(Inode& inode);

  std::mt19937_64 random_;
  Image image_;
  std::array<uint64_t, kDirectories> capacity_{};
  std::map<int, size_t> descriptors_;
  int next_descriptor_ = kDirectories;
  std::vector<Request> pending_;
  uint64_t steps_ = 0;
  uint64_t crash_at_ = UINT64_MAX;
  CrashKind crash_kind_ = CrashKind::kill;
  uint64_t fail_at_ = UINT64_MAX;
  int error_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t bytes_written_ = 0;
};

}  // namespace millrace::testing
