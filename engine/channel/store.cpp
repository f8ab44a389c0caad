#include "engine/channel/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace millrace::channel {
namespace {

namespace fs = std::filesystem;

/// While any data directory has this file, the log counts as gone.
constexpr const char* kDiscardMark = "discarding";
constexpr size_t kMaxCheckpointBytes = 2 * kMaxStateBytes;
constexpr size_t kMaxLabelBytes = 128 * kKiB;

bool has_file(Directory& directory, std::string_view name) {
  return std::ranges::count(directory.list(), name, &Directory::Entry::name) != 0;
}

[[noreturn]] void fail_version(Directory& directory, uint32_t version) {
  directory.fail(fmt::format("'{}' is in format version {}, and this Millrace reads version {}",
                             directory.path_of(), version, kFormatVersion),
                 "use the Millrace that wrote it, or run with --fresh to discard it");
}

[[noreturn]] void fail_foreign(Directory& directory, std::string_view name) {
  directory.fail(
      fmt::format("'{}' belongs to another log than the channel's other files",
                  directory.path_of(name)),
      "correct the channel's directories, or run with --fresh to discard what they all hold");
}

[[noreturn]] void fail_stripped(Directory& directory, std::string_view remedy) {
  directory.fail(fmt::format("'{}' has segments, but has lost the file log-v{}-* that says whose",
                             directory.path_of(), kFormatVersion),
                 std::string(remedy));
}

}  // namespace

bool is_part_of_a_log(std::string_view name) {
  return parse_segment_name(name) || is_version_1_segment(name) || parse_label_name(name) ||
         std::ranges::count(kCheckpointNames, name) != 0;
}

Store::Store(Disks disks) : disks_(std::move(disks)) {
  for (Directory* const directory : all()) directory->share_failure_with(any());
}

std::vector<Directory*> Store::all() const {
  std::vector<Directory*> directories;
  const auto add = [&](const std::shared_ptr<Directory>& directory) {
    if (directory && std::ranges::count(directories, directory.get()) == 0) {
      directories.push_back(directory.get());
    }
  };
  std::ranges::for_each(disks_.data, add);
  add(disks_.checkpoint);
  add(disks_.backup);
  return directories;
}

void Store::discard_if(bool fresh) {
  const auto is_marked = [](const auto& directory) { return has_file(*directory, kDiscardMark); };
  const auto marked = std::ranges::find_if(disks_.data, is_marked);
  if (!fresh && marked == disks_.data.end()) return;
  Directory& keeper = marked == disks_.data.end() ? any() : **marked;
  keeper.open(kDiscardMark, Access::write);
  keeper.sync_entries();
  for (Directory* const directory : all()) {
    for (const Directory::Entry& entry : directory->list()) {
      if (is_part_of_a_log(entry.name)) directory->remove(entry.name);
    }
    directory->sync_entries();
  }
  keeper.remove(kDiscardMark);  // Recovery syncs this, before anything is committed.
}

std::optional<Checkpoint> Store::load(Access access) {
  for (const auto& directory : disks_.data) place(*directory);
  std::optional<Checkpoint> checkpoint = read_checkpoints(access);
  if (checkpoint) expect(checkpoint->state.directories);
  place_stripped();
  while (log_id_ == 0) log_id_ = millrace::load<uint64_t>(draw_salt().data());
  return checkpoint;
}

void Store::place(Directory& directory) {
  bool is_labelled = false;
  bool has_segments = false;
  for (const Directory::Entry& entry : directory.list()) {
    if (is_version_1_segment(entry.name)) fail_version(directory, 1);
    if (entry.name == kDiscardMark) {
      directory.fail(fmt::format("'{}' is being discarded", directory.path_of()),
                     "run its topology, which will finish that");
    }
    has_segments = has_segments || parse_segment_name(entry.name);
    const std::optional<LabelName> label = parse_label_name(entry.name);
    if (!label) continue;
    if (label->version != kFormatVersion) fail_version(directory, label->version);
    if (log_id_ == 0) log_id_ = label->log_id;
    if (label->log_id != log_id_ || is_labelled) fail_foreign(directory, entry.name);
    expect(label->index + 1);
    if (has(label->index)) {
      directory.fail(fmt::format("'{}' and '{}' are copies of one data directory",
                                 data(label->index).path_of(), directory.path_of()),
                     "leave one of them out");
    }
    data_[label->index] = &directory;
    is_labelled = true;
  }
  if (is_labelled) return;
  (has_segments ? stripped_ : unlabelled_).push_back(&directory);
}

/// A directory that has lost its label can only be the one that the log lacks.
void Store::place_stripped() {
  if (stripped_.empty()) return;
  if (stripped_.size() > 1 || std::ranges::count(data_, nullptr) != 1) {
    fail_stripped(*stripped_.front(), kRestoreOrDiscard);
  }
  *std::ranges::find(data_, nullptr) = stripped_.front();
}

void Store::require_labels() const {
  if (stripped_.empty()) return;
  fail_stripped(*stripped_.front(), "if they are this channel's, run `millrace channel repair`");
}

/// Looks in every directory, so that the checkpoint is found when it is given another.
std::optional<Checkpoint> Store::read_checkpoints(Access access) {
  const auto age = [](const Checkpoint& checkpoint) {
    return std::pair(checkpoint.header.end.sequence, checkpoint.header.serial);
  };
  std::optional<Checkpoint> newest;
  for (Directory* const directory : all()) {
    for (const Directory::Entry& entry : directory->list()) {
      const auto* const name = std::ranges::find(kCheckpointNames, entry.name);
      if (name == kCheckpointNames.end() || entry.bytes == 0) continue;
      // What a killed process wrote may be visible, yet not durable.
      if (access == Access::write) directory->sync(directory->open(entry.name, access));
      const std::string bytes =
          directory->read_file(entry.name, std::min(entry.bytes, kMaxCheckpointBytes));
      std::optional<Checkpoint> found = parse_checkpoint(as_bytes(bytes), keys());
      found_copies_.push_back({directory, *name, found.has_value()});
      if (!found) continue;
      if (log_id_ == 0) log_id_ = found->header.log_id;
      if (found->header.log_id != log_id_) fail_foreign(*directory, *name);
      if (newest && age(*found) <= age(*newest)) continue;
      newest = std::move(found);
      newest_ = found_copies_.back();
    }
  }
  return newest;
}

bool Store::is_whole() const { return std::ranges::count(data_, nullptr) == 0; }

void Store::fail_missing() {
  const auto index = static_cast<size_t>(std::ranges::find(data_, nullptr) - data_.begin());
  std::string last_path;
  for (Directory* const directory : data_) {
    const std::optional<Label> label = directory ? read_label(*directory) : std::nullopt;
    if (!label || index >= label->data.size()) continue;
    last_path = fmt::format(", last at '{}',", labelled_path(*directory, label->data[index]));
  }
  any().fail(fmt::format("data directory {} of the {} of channel {}{} is missing or empty",
                         index + 1, size(), topo::in_quotes(channel()), last_path),
             "mount it and list it in 'dirs'; if it is lost, give up what it held with `millrace "
             "channel repair`, or all with --fresh");
}

void Store::enlist_new() {
  for (Directory* const directory : std::exchange(unlabelled_, {})) {
    if (is_whole()) data_.push_back(nullptr);
    *std::ranges::find(data_, nullptr) = directory;
  }
}

void Store::write_label(size_t index) {
  Directory& directory = data(index);
  const fs::path base = directory.resolved_path();
  const auto relative = [&](const Directory* other) {
    return other ? fs::path(other->resolved_path()).lexically_relative(base).string() : "";
  };
  Label label{.channel = channel(),
              .checkpoint = relative(disks_.checkpoint ? disks_.checkpoint.get() : data_.front()),
              .backup = relative(disks_.backup.get())};
  for (const Directory* const other : data_) label.data.push_back(relative(other));
  if (read_label(directory) == label) return;
  const std::string name =
      LabelName{.log_id = log_id_, .index = static_cast<uint32_t>(index)}.text();
  if (!directory.write_file(name, as_bytes(encode_label(label))) && !has_file(directory, name)) {
    directory.fail_io("create", name, ENOSPC);
  }
}

std::vector<Segment> Store::segments(size_t index) const {
  std::vector<Segment> segments;
  if (!has(index)) return segments;
  for (const Directory::Entry& entry : data(index).list()) {
    if (const auto id = parse_segment_name(entry.name)) segments.push_back({*id, entry.bytes});
  }
  std::ranges::sort(segments, {}, &Segment::id);
  const auto number = [](const Segment& segment) { return segment.id.number; };
  if (const auto twin = std::ranges::adjacent_find(segments, {}, number); twin != segments.end()) {
    data(index).fail(fmt::format("'{}' has more than one segment {:016x}", data(index).path_of(),
                                 twin->id.number),
                     "move away the one that was copied there");
  }
  return segments;
}

std::vector<Store::Copy> Store::copies() const {
  Directory* const home = disks_.checkpoint ? disks_.checkpoint.get() : data_.front();
  std::vector<Copy> copies = {{home, kCheckpointNames[0]}, {home, kCheckpointNames[1]}};
  if (disks_.backup) copies.push_back({disks_.backup.get(), kCheckpointNames[2]});
  const auto newest =
      std::ranges::find_if(copies, [&](const Copy& copy) { return copy.is(newest_); });
  if (newest != copies.end()) std::swap(*newest, copies.back());
  return copies;
}

void Store::remove_stray_copies() {
  for (const Copy& found : std::exchange(found_copies_, {})) {
    if (std::ranges::any_of(copies(), [&](const Copy& copy) { return copy.is(found); })) continue;
    found.directory->remove(std::string(found.name));
  }
}

std::optional<Label> read_label(Directory& directory) {
  for (const Directory::Entry& entry : directory.list()) {
    if (!parse_label_name(entry.name)) continue;
    return parse_label(
        as_bytes(directory.read_file(entry.name, std::min(entry.bytes, kMaxLabelBytes))));
  }
  return std::nullopt;
}

std::string labelled_path(const Directory& directory, const std::string& relative) {
  const fs::path path = (fs::path(directory.resolved_path()) / relative).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

DamagedCopy::DamagedCopy(Directory& directory, const SegmentId& segment, uint64_t offset,
                         size_t bytes)
    : directory_(directory),
      name_(fmt::format("{}.{}{}", SegmentName(segment).c_str(), offset, kSuffix)),
      contents_(directory.read_file(SegmentName(segment).c_str(), bytes, offset)) {
  // How much prepared space follows it differs from one run to the next.
  contents_.resize(contents_.find_last_not_of('\0') + 1);
}

bool DamagedCopy::exists() { return directory_.read_file(name_, contents_.size()) == contents_; }

Checkpointer::Checkpointer(Store& store, uint64_t serial, KeyId key, size_t reserve_bytes)
    : store_(store),
      header_{.log_id = store.log_id(), .serial = serial, .key = key, .salt = draw_salt()},
      cipher_(store.keys().cipher(key, header_.salt)),
      reserve_bytes_(reserve_bytes) {
  for (const Store::Copy& copy : store.copies()) {
    targets_.push_back(
        {copy.directory, copy.directory->open(std::string(copy.name), Access::write)});
    copy.directory->sync_entries();
  }
}

Bytes Checkpointer::seal(const LogEnd& end, const EncodedState& state, bool is_cutting,
                         size_t least_bytes) {
  ++header_.serial;
  header_.end = end;
  header_.is_cutting = is_cutting ? 1 : 0;
  const size_t size = std::max(checkpoint_size(state, cipher_.has_value()), least_bytes);
  if (buffer_.bytes().size() < size) buffer_ = AlignedBytes(size);
  const MutableBytes sealed = buffer_.bytes().first(size);
  seal_checkpoint(sealed, header_, state, cipher_ ? &*cipher_ : nullptr);
  return sealed;
}

void Checkpointer::write(const LogEnd& end, const EncodedState& state, bool is_cutting) {
  const Bytes sealed = seal(end, state, is_cutting, reserve_bytes_);
  for (size_t left = targets_.size(); left > 0; --left, next_ = (next_ + 1) % targets_.size()) {
    targets_[next_].directory->write(targets_[next_].file, sealed, 0);
  }
}

void Checkpointer::start(Io& io, const LogEnd& end, const EncodedState& state,
                         const std::function<void()>& on_done) {
  io_ = &io;
  on_done_ = &on_done;
  sealed_ = seal(end, state, /*is_cutting=*/false, 0);
  copies_left_ = targets_.size();
  write_rest();
}

void Checkpointer::write_rest() {
  io_->write(targets_[next_].file.fd(), sealed_.subspan(written_bytes_),
             static_cast<int64_t>(written_bytes_), write_);
}

void Checkpointer::on_written(int result) {
  const Target& target = targets_[next_];
  if (result <= 0)
    target.directory->fail_io("write", target.file.name(), result < 0 ? -result : EIO);
  if (store_.any().has_failed()) return;
  written_bytes_ += static_cast<size_t>(result);
  if (written_bytes_ == sealed_.size()) {
    written_bytes_ = 0;
    next_ = (next_ + 1) % targets_.size();
    if (--copies_left_ == 0) return (*on_done_)();
  }
  write_rest();
}

}  // namespace millrace::channel
