#include "engine/components/files/output_recovery.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "engine/api/basics.h"
#include "engine/components/files/descriptors.h"

namespace millrace::components {
namespace {

constexpr uint64_t kBlockBytes = kMiB;
constexpr std::string_view kPutItBack =
    "put back the file that it wrote, move this one away to go on in a new file, or add --fresh";

/// Fills `text`, or shortens it to the end of the file. False, with errno set, on an error.
bool read_at(const FileDescriptor& file, uint64_t offset, std::string& text) {
  const ssize_t got = pread(file.get(), text.data(), text.size(), static_cast<off_t>(offset));
  if (got >= 0) text.resize(static_cast<size_t>(got));
  return got >= 0;
}

std::string read_output(const OutputFile::Setup& output, uint64_t offset, uint64_t bytes) {
  std::string text(bytes, '\0');
  if (bytes == 0) return text;
  const FileDescriptor file(::open(output.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open() || !read_at(file, offset, text)) output.throw_failed("read back", errno);
  return text;
}

OutputNote parse_note(std::string_view stored, const Location& where) {
  if (const std::optional<OutputNote> note = OutputNote::parse(stored)) return *note;
  throw FatalError(where, "the checkpoint's note of the output is damaged or from another version",
                   "add --fresh to start over");
}

bool has_receipt(const StagingArea& area, uint64_t id) {
  const std::string path = area.receipt_path();
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open() && errno == ENOENT) return false;
  std::string wanted;
  StagingArea::set_receipt(id, wanted);
  std::string found = wanted;
  if (!file.is_open() || !read_at(file, 0, found)) area.throw_failed("read", path, errno);
  return found == wanted;
}

/// Without a receipt, the commit may have been cut short. Then its rows must be in the staged file
/// or in the output.
class Recovery {
 public:
  Recovery(const OutputFile::Setup& output, const StagingArea& area, std::string_view note)
      : output_(output),
        area_(area),
        note_(parse_note(note, output.where)),
        name_(describe_path(output.path, "standard output")),
        is_in_doubt_(note_.staged_bytes() > 0 && !has_receipt(area, note_.staged_id)) {
    area.set_path(note_.staged_id, staged_path_);
    if (is_in_doubt_) {
      staged_ = FileDescriptor(::open(staged_path_.c_str(), O_RDONLY | O_CLOEXEC));
      if (!staged_.is_open() && errno != ENOENT) area.throw_failed("open", staged_path_, errno);
    }
    struct stat status{};
    const bool exists = stat(output.path.c_str(), &status) == 0;
    if (!exists && errno != ENOENT) output.throw_failed("examine", errno);
    is_stream_ =
        inherited_descriptor(output.path, STDOUT_FILENO) || (exists && !S_ISREG(status.st_mode));
    if (exists && !is_stream_) size_ = static_cast<uint64_t>(status.st_size);
  }

  bool run(Guarantee guarantee) const {
    if (note_.format != output_.format && (size_ > 0 || staged_.is_open())) {
      refuse(fmt::format("the stored run wrote {} in another format", name_),
             "restore `format`, or add --fresh to start over");
    }
    if (staged_.is_open()) {
      complete_commit();
    } else if (size_ == 0 && !is_in_doubt_) {
      warn_of_new_file();
    } else if (note_.is_exact != 0) {
      check_whole();
    } else {
      return follow_loosely(guarantee);
    }
    return true;
  }

 private:
  bool has(OutputMark mark) const {
    return size_ >= mark.bytes &&
           read_output_end(output_, mark.bytes).mark().tail_crc == mark.tail_crc;
  }

  void warn_of_new_file() const {
    if (note_.end.bytes == 0) return;
    warn(fmt::format("{} is new or empty, so it will lack the {} bytes that the stored run wrote",
                     name_, uint64_t{note_.end.bytes}),
         "for the whole output in one file, stop and add --fresh");
  }

  void check_whole() const {
    if (has(note_.end)) return check_nothing_follows();
    if (is_in_doubt_ && size_ < note_.end.bytes) {
      refuse(fmt::format("{} lacks the last {} bytes of the checkpoint's rows, and {}, which held "
                         "them, is missing",
                         name_, std::min(note_.end.bytes - size_, note_.staged_bytes()),
                         in_quotes(staged_path_)),
             fmt::format("put back either file as it was, add --drop-state {} to go on without "
                         "those rows, or add --fresh to start over",
                         area_.component()));
    }
    refuse(describe_mismatch(note_.end), std::string(kPutItBack));
  }

  void check_nothing_follows() const {
    if (size_ > note_.end.bytes) refuse_addition(note_.end.bytes);
  }

  bool follow_loosely(Guarantee guarantee) const {
    if (!has(note_.end)) {
      warn(describe_mismatch(note_.end), "for the whole output, stop and add --fresh");
      return false;
    }
    if (size_ > note_.end.bytes && guarantee == Guarantee::exactly_once) {
      warn(fmt::format("{} has rows from after the last checkpoint of a run under at-least-once",
                       name_),
           "expect those twice; stop cleanly before changing `guarantee`");
    }
    return size_ == note_.end.bytes;
  }

  void complete_commit() const {
    if (is_stream_ || !has(note_.begin)) {
      refuse(
          fmt::format("the stored run ended in a commit, and {}", describe_mismatch(note_.begin)),
          fmt::format("put back the file that it wrote; or, to go on in a new one, take the rows "
                      "that the old one lacks from {} and add --drop-state {}",
                      in_quotes(staged_path_), area_.component()));
    }
    check_staged_file();
    for_each_block([this](uint64_t offset, std::string_view rows) { check_shown(offset, rows); });
    check_nothing_follows();

    // All of it again: what a killed process wrote may not be on the disk.
    const FileDescriptor file(::open(output_.path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (!file.is_open()) output_.throw_failed("open", errno);
    for_each_block([&](uint64_t offset, std::string_view rows) {
      while (!rows.empty()) {
        const ssize_t put =
            pwrite(file.get(), rows.data(), rows.size(), static_cast<off_t>(offset));
        if (put <= 0) output_.throw_failed("write to", put == 0 ? ENOSPC : errno);
        rows.remove_prefix(static_cast<size_t>(put));
        offset += static_cast<uint64_t>(put);
      }
    });
    sync(file);
    sync(output_.open_directory());
  }

  void sync(const FileDescriptor& file) const {
    if (file.is_open() && fdatasync(file.get()) != 0 && errno != EINVAL) {
      output_.throw_failed("sync", errno);
    }
  }

  void check_staged_file() const {
    uint64_t crc = 0;
    for_each_block([&](uint64_t /*offset*/, std::string_view rows) { crc = crc_of(rows, crc); });
    constexpr std::string_view kHeader = StagingArea::kFileHeader;
    if (crc != note_.staged_crc || read_staged(0, kHeader.size()) != kHeader) refuse_damage();
  }

  // A power cut can leave zeros where rows were being written.
  void check_shown(uint64_t offset, std::string_view rows) const {
    if (offset >= size_) return;
    const std::string shown = read_output(output_, offset, rows.size());
    const auto differs = std::ranges::mismatch(
        shown, rows, [](char found, char wanted) { return found == wanted || found == '\0'; });
    if (differs.in1 == shown.end()) return;
    refuse_addition(offset + static_cast<uint64_t>(differs.in1 - shown.begin()));
  }

  /// Gives each block of the staged rows, with its offset in the output.
  void for_each_block(const std::function<void(uint64_t, std::string_view)>& take) const {
    for (uint64_t at = 0; at < note_.staged_bytes(); at += kBlockBytes) {
      take(note_.begin.bytes + at, read_staged(StagingArea::kFileHeader.size() + at,
                                               std::min(kBlockBytes, note_.staged_bytes() - at)));
    }
  }

  std::string read_staged(uint64_t offset, uint64_t bytes) const {
    std::string text(bytes, '\0');
    if (!read_at(staged_, offset, text)) area_.throw_failed("read", staged_path_, errno);
    if (text.size() != bytes) refuse_damage();
    return text;
  }

  std::string describe_mismatch(OutputMark mark) const {
    if (is_stream_) return fmt::format("{} is not the file that it wrote", name_);
    if (size_ >= mark.bytes)
      return fmt::format("{} does not hold what the stored run wrote", name_);
    return fmt::format("{} has {} of the {} bytes that the stored run wrote", name_, size_,
                       uint64_t{mark.bytes});
  }

  [[noreturn]] void refuse_damage() const {
    refuse(
        fmt::format("{}, which holds the checkpoint's rows, is damaged", in_quotes(staged_path_)),
        "remove it, which is enough if the output has all of them, or add --fresh");
  }

  [[noreturn]] void refuse_addition(uint64_t from) const {
    refuse(fmt::format("something else has written to {}, after its first {} bytes", name_, from),
           fmt::format("cut that off with `truncate -s {}`, or add --fresh to start over", from));
  }

  [[noreturn]] void refuse(std::string problem, std::string remedy) const {
    throw FatalError(output_.where, std::move(problem), std::move(remedy));
  }

  void warn(std::string problem, std::string remedy) const {
    logging::warn(topo::describe(output_.where, std::move(problem), std::move(remedy)));
  }

  const OutputFile::Setup& output_;
  const StagingArea& area_;
  OutputNote note_;
  std::string name_;
  bool is_in_doubt_;
  std::string staged_path_;
  FileDescriptor staged_;
  bool is_stream_ = false;
  uint64_t size_ = 0;
};

}  // namespace

bool recover_output(const OutputFile::Setup& output, const StagingArea& area, std::string_view note,
                    Guarantee guarantee) {
  return Recovery(output, area, note).run(guarantee);
}

OutputEnd read_output_end(const OutputFile::Setup& output, uint64_t bytes) {
  const uint64_t tail_bytes = std::min<uint64_t>(bytes, OutputEnd::kTailBytes);
  return {bytes, read_output(output, bytes - tail_bytes, tail_bytes)};
}

}  // namespace millrace::components
