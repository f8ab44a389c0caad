// A disk in memory that does the worst that a real one may: it completes requests in any order,
// cuts them short, and in a crash tears, loses and reorders whatever was not synced.
#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "engine/api/context.h"
#include "engine/channel/directory.h"

namespace millrace::testing {

/// Thrown from whichever call the crash interrupts.
struct Crash {};

enum class CrashKind : uint8_t { kill, power_cut };

class SimulatedDisk final : public Io {
 public:
  explicit SimulatedDisk(uint64_t seed = 1) : random_(seed) {}

  /// The disk must outlive it.
  std::unique_ptr<channel::Directory> directory();
  void copy_from(const SimulatedDisk& other) { image_ = other.image_; }

  // A step is one blocking call or one completion.
  void crash_after(uint64_t steps, CrashKind kind);
  /// Fails the first write or sync after `steps`.
  void fail_after(uint64_t steps, int error);
  void cancel_faults();
  void crash(CrashKind kind);

  std::vector<std::string> names() const;
  std::string contents(const std::string& name) const;
  void set_contents(const std::string& name, const std::string& bytes);
  void erase(const std::string& name);
  uint64_t used_bytes() const;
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
    std::string visible;
    std::string durable;
  };
  struct Image {
    std::map<std::string, size_t> visible;
    std::map<std::string, size_t> durable;
    std::map<size_t, Inode> inodes;
    size_t next_inode = 0;
    std::string stale;  // A removed file's bytes, which a power cut may expose in another.
  };
  /// How far a request gets.
  enum class Outcome : uint8_t { whole, interrupted };
  struct Request {
    IoOperation* operation;
    std::function<int(Outcome)> perform;
    bool can_fail = false;
  };

  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  void submit(Request request);
  int run(const Request& request);
  Inode& inode_of(int fd) { return image_.inodes.at(descriptors_.at(fd)); }
  int open_now(const std::string& name, int flags);
  int read_now(int fd, MutableBytes into, uint64_t offset);
  int write_now(int fd, Bytes from, uint64_t offset, Outcome outcome);
  int sync_now(int fd, Outcome outcome);
  int unlink_now(const std::string& name);
  size_t maybe_shorten(size_t bytes);
  void cut_power();
  void lose_unsynced(Inode& inode);

  std::mt19937_64 random_;
  Image image_;
  std::map<int, size_t> descriptors_;
  int next_descriptor_ = 1;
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
