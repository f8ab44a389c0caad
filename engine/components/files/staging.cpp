#include "engine/components/files/staging.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <isa-l/crc64.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <random>

#include "engine/components/files/descriptors.h"

namespace millrace::components {
namespace {

constexpr size_t kCopyBytes = kMiB;
constexpr size_t kLongestPrefix = 160;
constexpr std::string_view kSuffix = ".rows";

/// No two names give the same, and it holds no dot but the last character.
std::string prefix_for(std::string_view component) {
  std::string prefix;
  for (const char letter : component) {
    const bool is_plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                          (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
    prefix +=
        is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<uint8_t>(letter));
  }
  if (prefix.size() <= kLongestPrefix) return prefix + '.';
  return fmt::format("{}~{:016x}.", prefix.substr(0, kLongestPrefix), crc_of(component));
}

FileDescriptor open_directory(const StagingArea& area) {
  const int fd = ::open(area.directory().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) area.throw_failed("open", area.directory(), errno);
  return FileDescriptor(fd);
}

// Its entry becomes durable with that of the first staged file.
FileDescriptor open_receipt(const StagingArea& area) {
  const std::string path = area.receipt_path();
  const int fd = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0) area.throw_failed("open", path, errno);
  return FileDescriptor(fd);
}

}  // namespace

std::optional<OutputNote> OutputNote::parse(std::string_view stored) {
  if (stored.size() != sizeof(OutputNote)) return std::nullopt;
  const auto note = load<OutputNote>(as_bytes(stored).data());
  if (note.version != kVersion || note.format > Format::raw || note.is_exact > 1 ||
      note.begin.bytes > note.end.bytes || !std::in_range<off_t>(note.end.bytes)) {
    return std::nullopt;
  }
  return note;
}

uint64_t crc_of(std::string_view bytes, uint64_t crc_before) {
  return crc64_ecma_refl(crc_before, reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
}

void OutputEnd::advance(std::string_view rows) {
  bytes_ += rows.size();
  tail_ += rows.substr(rows.size() - std::min(rows.size(), kTailBytes));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailBytes));
}

OutputMark OutputEnd::mark() const { return {bytes_, crc_of(tail_)}; }

StagingArea::StagingArea(std::string directory, std::string_view component, Location where)
    : directory_(std::move(directory)),
      component_(component),
      prefix_(prefix_for(component)),
      where_(std::move(where)) {}

void StagingArea::set_path(uint64_t id, std::string& path) const {
  path.clear();
  fmt::format_to(std::back_inserter(path), "{}/{}{:016x}{}", directory_, prefix_, id, kSuffix);
}

void StagingArea::set_receipt(uint64_t id, std::string& text) {
  text.clear();
  fmt::format_to(std::back_inserter(text), "millrace committed rows 1\n{:016x}\n", id);
}

void StagingArea::remove_all() const {
  std::error_code error;
  const std::filesystem::directory_iterator entries(directory_, error);
  if (error && error.value() != ENOENT) throw_failed("list", directory_, error.value());
  bool has_removed = false;
  for (const auto& entry : entries) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix_) || !name.ends_with(kSuffix)) continue;
    if (::unlink(entry.path().c_str()) != 0) throw_failed("remove", entry.path(), errno);
    has_removed = true;
  }
  if (has_removed && fsync(open_directory(*this).get()) != 0 && errno != EINVAL) {
    throw_failed("sync", directory_, errno);
  }
}

void StagingArea::throw_failed(std::string_view action, const std::string& path, int error) const {
  throw FatalError(where_,
                   fmt::format("cannot {} {}, where rows wait for their checkpoint: {}", action,
                               in_quotes(path), describe_errno(error)),
                   error == ENOSPC || error == EDQUOT
                       ? "free some space there, then run again"
                       : "check the `state` directory and its device, then run again");
}

StagedBatch::StagedBatch(const StagingArea& area, int directory, int receipt, Io& io,
                         OutputFile& output, std::function<void()> on_room)
    : area_(area),
      directory_(directory),
      receipt_(receipt),
      io_(io),
      output_(output),
      on_room_(std::move(on_room)) {}

void StagedBatch::add(std::string& rows, bool is_last) {
  std::swap(rows, buffer_);
  rows.clear();
  bytes_ += buffer_.size();
  crc_ = crc_of(buffer_, crc_);
  is_sealed_ = is_last;
  if (fd_.is_open()) return write_on();
  area_.set_path(id_, path_);
  step_ = Step::create;
  io_.open(AT_FDCWD, path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600, operation_);
}

void StagedBatch::write_on() {
  constexpr std::string_view kHeader = StagingArea::kFileHeader;
  const uint64_t left = kHeader.size() + bytes_ - written_;
  if (left > 0) {
    step_ = Step::write;
    const Bytes next = written_ < kHeader.size() ? as_bytes(kHeader.substr(written_))
                                                 : as_bytes(buffer_).last(left);
    io_.write(fd_.get(), next, static_cast<int64_t>(written_), operation_);
  } else if (is_sealed_) {
    step_ = Step::sync_file;
    io_.sync(fd_.get(), operation_);
  } else {
    step_ = Step::idle;
    on_room_();
  }
}

void StagedBatch::publish() {
  output_.check_untouched();
  if (buffer_.size() == bytes_) return append(buffer_.size());
  buffer_.resize(kCopyBytes);
  read_on();
}

void StagedBatch::read_on() {
  step_ = Step::read;
  const std::span into(buffer_.data(), std::min<uint64_t>(buffer_.size(), bytes_ - published_));
  io_.read(fd_.get(), std::as_writable_bytes(into),
           static_cast<int64_t>(StagingArea::kFileHeader.size() + published_), operation_);
}

void StagedBatch::append(size_t bytes) {
  step_ = Step::append;
  published_ += bytes;
  output_.write(as_bytes(buffer_).first(bytes), published_ == bytes_);
}

void StagedBatch::on_output_written() {
  if (step_ != Step::append) return;
  if (published_ < bytes_) return read_on();
  StagingArea::set_receipt(id_, receipt_text_);
  write_receipt_on();
}

void StagedBatch::write_receipt_on() {
  if (receipt_written_ == receipt_text_.size()) {
    step_ = Step::sync_receipt;
    return io_.sync(receipt_, operation_);
  }
  step_ = Step::write_receipt;
  io_.write(receipt_, as_bytes(receipt_text_).subspan(receipt_written_),
            static_cast<int64_t>(receipt_written_), operation_);
}

void StagedBatch::check(int result) const {
  const bool is_receipt = step_ == Step::write_receipt || step_ == Step::sync_receipt;
  const auto fail = [&](std::string_view action, int error) {
    area_.throw_failed(action, is_receipt ? area_.receipt_path() : path_, error);
  };
  const bool is_sync =
      step_ == Step::sync_file || step_ == Step::sync_entry || step_ == Step::sync_receipt;
  // EINVAL: the file system has nothing to sync.
  if (is_sync && result < 0 && result != -EINVAL) fail("sync", -result);
  if (step_ == Step::create && result < 0) fail("create", -result);
  if ((step_ == Step::write || step_ == Step::write_receipt) && result <= 0) {
    fail("write to", result == 0 ? ENOSPC : -result);
  }
  if (step_ == Step::read && result <= 0) fail("read", result == 0 ? ENODATA : -result);
  if (step_ == Step::remove && result < 0 && result != -ENOENT) fail("remove", -result);
}

void StagedBatch::on_complete(int result) {
  check(result);
  switch (step_) {
    case Step::create:
      fd_ = FileDescriptor(result);
      return write_on();
    case Step::write:
      written_ += static_cast<uint64_t>(result);
      return write_on();
    case Step::sync_file:
      step_ = Step::sync_entry;
      return io_.sync(directory_, operation_);
    case Step::read:
      return append(static_cast<size_t>(result));
    case Step::write_receipt:
      receipt_written_ += static_cast<size_t>(result);
      return write_receipt_on();
    case Step::sync_receipt:
      fd_ = {};  // First, so that the kernel's worker frees the file, and not this core.
      step_ = Step::remove;
      return io_.unlink(AT_FDCWD, path_.c_str(), operation_);
    case Step::remove:
      bytes_ = crc_ = written_ = published_ = receipt_written_ = 0;
      [[fallthrough]];
    default:
      step_ = Step::idle;
  }
}

Staging::Staging(StagingArea area, Io& io, OutputFile& output, const std::function<void()>& on_room)
    : area_(std::move(area)),
      directory_(open_directory(area_)),
      receipt_(open_receipt(area_)),
      batches_{{{area_, directory_.get(), receipt_.get(), io, output, on_room},
                {area_, directory_.get(), receipt_.get(), io, output, on_room}}} {
  // At random, so that no file is one that a killed process may still be writing.
  std::random_device random;
  filling().set_id(std::uniform_int_distribution<uint64_t>()(random));
}

void Staging::seal(std::string& rows) {
  filling_ = 1 - filling_;
  filling().set_id(sealed().id() + 1);
  sealed().add(rows, /*is_last=*/true);
}

}  // namespace millrace::components
