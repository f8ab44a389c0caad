#include "engine/components/files/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "engine/api/basics.h"
#include "engine/components/files/descriptors.h"
#include "engine/components/files/torn_record.h"

namespace millrace::components {
namespace {

std::string remedy_for(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      // A resumed run must find its file at the same `path`.
      return "free some space, or move it to another disk and leave a symbolic link";
    case EFBIG:
      return "raise the file size limit (`ulimit -f`), or use another file system";
    case EPIPE:
    case ECONNRESET:
      return "keep the program that reads it running until the end";
    case ENOENT:
    case ENOTDIR:
      return "create its directory, or correct `path`";
    case EACCES:
    case EPERM:
    case EROFS:
      return "set `path` to a place that this user may write";
    case EISDIR:
    case ENXIO:
      return "set `path` to a file or a pipe";
    case ECANCELED:  // io_uring could not start a worker.
      return "allow more threads, with `ulimit -u`";
    case EBADF:
      return "start millrace with that descriptor open for writing";
    default:
      return "check the file and its device, then run again";
  }
}

}  // namespace

OutputFile::OutputFile(Setup setup, Io& io, std::function<void()> on_done)
    : setup_(std::move(setup)), io_(io), on_done_(std::move(on_done)) {}

bool OutputFile::try_open() {
  const bool existed = access(setup_.path.c_str(), F_OK) == 0;
  const std::optional<int> inherited = inherited_descriptor(setup_.path, STDOUT_FILENO);
  if (inherited) {
    fd_ = FileDescriptor(fcntl(*inherited, F_DUPFD_CLOEXEC, 0));
    if (!fd_.is_open()) setup_.throw_failed("open", errno);
  } else if (!open_path()) {
    return false;
  }
  struct stat status{};
  if (fstat(fd_.get(), &status) != 0) setup_.throw_failed("open", errno);
  if (!S_ISREG(status.st_mode)) return true;
  syncs_ = setup_.sync;
  if (inherited) return true;
  offset_ = status.st_size;
  const bool may_be_torn = setup_.resuming && !setup_.is_whole;
  if (may_be_torn && !existed) {
    logging::warn(
        topo::describe(setup_.where,
                       fmt::format("{} is missing, so it will lack what the stored run wrote",
                                   in_quotes(setup_.path)),
                       "for the whole output, stop and add --fresh"));
  }
  if (may_be_torn) cut_torn_record(static_cast<uint64_t>(status.st_size));
  if (syncs_) directory_ = setup_.open_directory();
  return true;
}

bool OutputFile::open_path() {
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (setup_.resuming ? 0 : O_TRUNC);
  const int fd = ::open(setup_.path.c_str(), flags | O_NONBLOCK, 0666);
  if (fd < 0) {
    const int error = errno;
    std::error_code ignored;
    if (error == ENXIO && std::filesystem::is_fifo(setup_.path, ignored)) return false;
    setup_.throw_failed("open", error);
  }
  fd_ = FileDescriptor(fd);
  fcntl(fd, F_SETFL, flags);  // Only the open had to be kept from waiting.
  return true;
}

void OutputFile::cut_torn_record(uint64_t file_bytes) {
  const FileDescriptor reader(::open(setup_.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!reader.is_open()) setup_.throw_failed("read back", errno);
  const auto read_at = [&](uint64_t offset, std::span<char> into) {
    const ssize_t bytes = pread(reader.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (bytes != std::ssize(into)) setup_.throw_failed("read back", bytes < 0 ? errno : EIO);
  };
  offset_ = static_cast<int64_t>(whole_records_bytes(setup_.format, file_bytes, read_at));
  if (std::cmp_less(offset_, file_bytes) && ftruncate(fd_.get(), offset_) != 0) {
    setup_.throw_failed("cut the torn record from", errno);
  }
}

void OutputFile::write(Bytes bytes, bool durably) {
  unwritten_ = bytes;
  durably_ = durably;
  proceed();
}

void OutputFile::proceed() {
  if (!unwritten_.empty()) {
    step_ = Step::write;
    is_dirty_ = true;
    io_.write(fd_.get(), unwritten_, offset_, operation_);
  } else if (durably_ && needs_sync()) {
    step_ = Step::sync_file;
    io_.sync(fd_.get(), operation_);
  } else if (durably_ && directory_.is_open()) {
    step_ = Step::sync_directory;
    io_.sync(directory_.get(), operation_);
  } else {
    step_ = Step::idle;
    on_done_();
  }
}

void OutputFile::on_complete(int result) {
  if (step_ == Step::write) {
    if (result <= 0) setup_.throw_failed("write to", result == 0 ? ENOSPC : -result);
    unwritten_ = unwritten_.subspan(static_cast<size_t>(result));
    if (offset_ != kNoOffset) offset_ += result;
  } else if (result < 0 && result != -EINVAL) {  // EINVAL: the file system has nothing to sync.
    setup_.throw_failed("sync", -result);
  } else if (step_ == Step::sync_file) {
    is_dirty_ = false;
  } else {
    directory_ = {};
  }
  proceed();
}

std::optional<uint64_t> OutputFile::offset() const {
  if (offset_ == kNoOffset) return std::nullopt;
  return offset_;
}

void OutputFile::check_untouched() const {
  struct stat status{};
  if (fstat(fd_.get(), &status) != 0) setup_.throw_failed("examine", errno);
  if (status.st_nlink != 0 && status.st_size == offset_) return;
  std::string_view deed = status.st_size < offset_ ? "truncated" : "appended to";
  if (status.st_nlink == 0) deed = "removed or replaced";
  throw FatalError(
      setup_.where,
      fmt::format("something else has {} {} during the run", deed, in_quotes(setup_.path)),
      "under exactly-once, stop the run before you rotate or change its output");
}

FileDescriptor OutputFile::Setup::open_directory() const {
  std::error_code ignored;
  const std::filesystem::path directory = std::filesystem::canonical(path, ignored).parent_path();
  return FileDescriptor(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void OutputFile::Setup::throw_failed(std::string_view action, int error) const {
  throw FatalError(where,
                   fmt::format("cannot {} {}: {}", action, describe_path(path, "standard output"),
                               describe_errno(error)),
                   remedy_for(error));
}

}  // namespace millrace::components
