// Drives one run of a channel as the runtime would.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "engine/channel/file_channel.h"
#include "net/reactor.h"
#include "tests/engine/channel/simulated_disk.h"
#include "tests/engine/fake_task.h"

namespace millrace::testing {

using Texts = std::vector<std::string>;

inline Texts without(Texts texts, size_t first, size_t count = 1) {
  const auto from = texts.begin() + static_cast<ptrdiff_t>(first);
  texts.erase(from, from + static_cast<ptrdiff_t>(count));
  return texts;
}

/// Small enough that a few dozen tuples cross every boundary.
inline constexpr channel::LogLimits kTinyLimits{.segment_bytes = 32 * kKiB,
                                                .capacity_bytes = 1024 * kMiB,
                                                .chunk_bytes = 16 * kKiB,
                                                .zero_step_bytes = 8 * kKiB,
                                                .large_commit_bytes = 8 * kKiB,
                                                .claim_records = 8,
                                                .checkpoint_reserve_bytes = 4 * kKiB};
inline constexpr std::array<std::string_view, 2> kSecrets = {"the first secret of a test",
                                                             "the second secret of a test"};

/// A channel named `journal`, with the one field `text`.
channel::Setup setup_for(Texts readers = {"out"});
/// Opens the built-in channel `type` with small segments, or the capacity that `setup` gives.
std::unique_ptr<channel::Channel> open_built_in(std::string_view type, channel::Setup setup,
                                                const std::filesystem::path& dir = {});
/// Texts that differ, each of `bytes` or a few more.
Texts numbered(size_t count, size_t bytes = 0, size_t first = 0);

/// The first directories of `disk`, encrypted if there is a `secret`.
channel::Disks disks_on(SimulatedDisk& disk, size_t directories = 1, std::string_view secret = {});

/// Keeps what is logged off standard error.
class QuietLog {
 public:
  QuietLog() { ::testing::internal::CaptureStderr(); }
  QuietLog(const QuietLog&) = delete;
  QuietLog& operator=(const QuietLog&) = delete;
  ~QuietLog() { ::testing::internal::GetCapturedStderr(); }

  /// Since the last call.
  std::string text() const {
    std::string logged = ::testing::internal::GetCapturedStderr();
    ::testing::internal::CaptureStderr();
    return logged;
  }
};

/// The message of the FatalError that `action` throws.
std::string fatal_error_of(const std::function<void()>& action);

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

/// Destroying it without `close` is a killed process.
class Rig {
 public:
  /// On the real reactor.
  explicit Rig(std::unique_ptr<channel::Channel> opened, bool tracked = true);
  Rig(net::Reactor& io, std::unique_ptr<channel::Channel> opened, bool tracked = true);
  explicit Rig(SimulatedDisk& disk, const channel::Setup& setup = setup_for(),
               const channel::LogLimits& limits = kTinyLimits, bool tracked = true);
  Rig(SimulatedDisk& disk, channel::Disks disks, const channel::Setup& setup = setup_for(),
      const channel::LogLimits& limits = kTinyLimits, bool tracked = true);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { context.io().shut_down(); }

  /// Each tuple's root is the count of those put before it.
  void put(std::string_view text);
  void flush() { writer->flush(out); }
  /// Puts `per_turn` at a time, waiting for their acks.
  void put_all(const Texts& texts, size_t per_turn = 1);

  /// One call of `next`.
  std::vector<Emitted> take(size_t reader = 0, size_t at_most = SIZE_MAX);
  /// Takes `count` tuples and acks them.
  Texts consume(size_t count, size_t reader = 0);
  /// Finishes the writer, and consumes until the reader is exhausted.
  Texts drain(size_t reader = 0);

  /// Runs I/O until `done`, and throws if that never comes.
  void wait(const std::function<bool()>& done);
  /// Lets time pass and a simulated disk fall idle.
  void settle();
  /// Takes a whole checkpoint of the topology, and returns its notes.
  channel::Rewind checkpoint(CheckpointId id);
  void finish();
  void close(bool finished);
  /// Its total, over this run.
  double metric(const std::string& name);

  FakeContext context;
  RecordingCollector out;
  std::unique_ptr<channel::Channel> channel;
  std::unique_ptr<channel::ChannelWriter> writer;
  std::vector<std::unique_ptr<Spout>> readers;
  Next last_next = Next::more;
  uint64_t puts = 0;

 private:
  void start(bool tracked);
  size_t consume_some(size_t reader, size_t at_most, Texts& into);

  std::map<std::string, double> metrics_;
};

}  // namespace millrace::testing
