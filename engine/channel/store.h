// The directories of one file channel, and all in them but segments' contents.
#pragma once

#include <functional>

#include "engine/api/context.h"
#include "engine/channel/directory.h"

namespace millrace::channel {

inline constexpr std::array<std::string_view, 3> kCheckpointNames = {"checkpoint-1", "checkpoint-2",
                                                                     "checkpoint-backup"};

bool is_part_of_a_log(std::string_view name);

/// One directory may have several roles.
struct Disks {
  std::string channel;
  std::vector<std::shared_ptr<Directory>> data{};  // At least one, in any order.
  std::shared_ptr<Directory> checkpoint{};         // If null, the log's first data directory.
  std::shared_ptr<Directory> backup{};
  KeyRing keys{};
};

struct Segment {
  SegmentId id;
  uint64_t bytes = 0;
};

/// Its calls block. Each data directory has a label, which gives its log and its index in that.
class Store {
 public:
  struct Copy {
    Directory* directory = nullptr;
    std::string_view name{};
    bool is_intact = false;

    bool is(const Copy& other) const { return directory == other.directory && name == other.name; }
  };

  explicit Store(Disks disks);

  /// Removes the log, or after a crash nothing, if `fresh` or if an earlier run had begun to.
  void discard_if(bool fresh);
  /// Puts the data directories in the log's order, and returns the newest intact checkpoint.
  std::optional<Checkpoint> load(Access access);
  /// The log has had at least `count` data directories.
  void expect(size_t count) { data_.resize(std::max(data_.size(), count)); }
  bool is_whole() const;
  [[noreturn]] void fail_missing();
  /// Fails if `load` had to infer a directory's place.
  void require_labels() const;
  /// Gives the directories that have no label the places of any that are missing, then new ones.
  void enlist_new();
  void write_label(size_t index);

  const std::string& channel() const { return disks_.channel; }
  const KeyRing& keys() const { return disks_.keys; }
  uint64_t log_id() const { return log_id_; }
  size_t size() const { return data_.size(); }
  bool has(size_t index) const { return data_[index] != nullptr; }
  Directory& data(size_t index) const { return *data_[index]; }
  /// For failures that are no one directory's.
  Directory& any() const { return *disks_.data.front(); }
  /// In order. None for a directory that is missing.
  std::vector<Segment> segments(size_t index) const;

  /// Where checkpoints go. The one that `load` returned is last, to be overwritten last.
  std::vector<Copy> copies() const;
  /// Those that `load` found, wherever they are.
  const std::vector<Copy>& found_copies() const { return found_copies_; }
  /// Those that are not where checkpoints now go, and so would grow stale.
  void remove_stray_copies();

 private:
  std::vector<Directory*> all() const;
  std::optional<Checkpoint> read_checkpoints(Access access);
  void place(Directory& directory);
  void place_stripped();

  Disks disks_;
  uint64_t log_id_ = 0;
  std::vector<Directory*> data_;
  std::vector<Directory*> unlabelled_;
  std::vector<Directory*> stripped_;  // With segments, but no label.
  std::vector<Copy> found_copies_;
  Copy newest_;
};

/// The label in `directory`, if there is one and it is intact.
std::optional<Label> read_label(Directory& directory);
/// The path of what `label`, read in `directory`, names by `relative`.
std::string labelled_path(const Directory& directory, const std::string& relative);

/// A copy of a damaged commit, kept beside its segment. It also shows that it has been reported.
class DamagedCopy {
 public:
  static constexpr std::string_view kSuffix = ".damaged";

  /// Reads the disk, since a reader's buffer has been decrypted.
  DamagedCopy(Directory& directory, const SegmentId& segment, uint64_t offset, size_t bytes);

  std::string path() const { return directory_.path_of(name_); }
  bool exists();
  /// False if there is no space.
  bool keep() { return directory_.write_file(name_, as_bytes(contents_)); }

 private:
  Directory& directory_;
  std::string name_;
  std::string contents_;
};

/// Writes each checkpoint to every copy in turn, in place. So a crash spoils one copy at most, any
/// one is enough, and a full disk is no obstacle.
class Checkpointer {
 public:
  /// Creates the files. `serial` is the last checkpoint's.
  Checkpointer(Store& store, uint64_t serial, KeyId key, size_t reserve_bytes);

  /// Blocks. If a reactor was used, it must have shut down.
  void write(const LogEnd& end, const EncodedState& state, bool is_cutting = false);
  /// `on_done` must last.
  void start(Io& io, const LogEnd& end, const EncodedState& state,
             const std::function<void()>& on_done);
  bool is_idle() const { return !write_.in_flight(); }

 private:
  struct Target {
    Directory* directory;
    Directory::File file;
  };

  Bytes seal(const LogEnd& end, const EncodedState& state, bool is_cutting, size_t least_bytes);
  void write_rest();
  void on_written(int result);

  Store& store_;
  CheckpointHeader header_;
  std::optional<Cipher> cipher_;
  size_t reserve_bytes_;
  std::vector<Target> targets_;
  size_t next_ = 0;  // The only one that may be torn.
  AlignedBytes buffer_;

  Io* io_ = nullptr;
  const std::function<void()>* on_done_ = nullptr;
  Bytes sealed_;
  size_t written_bytes_ = 0;
  size_t copies_left_ = 0;
  IoOperation write_{[this](int result) { on_written(result); }};
};

}  // namespace millrace::channel
