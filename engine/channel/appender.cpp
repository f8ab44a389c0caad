#include "engine/channel/appender.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <random>

namespace millrace::channel {
namespace {

// In units of the step by which space is zeroed.
constexpr uint64_t kRunwaySteps = 2;
constexpr uint64_t kMinReserveSteps = 8;
constexpr uint64_t kMaxReserveSteps = 128;

uint64_t random_salt() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace

Appender::Appender(Directory& directory, Place start, uint64_t segment_bytes,
                   size_t zero_step_bytes, std::function<void()> on_durable)
    : directory_(directory),
      segment_bytes_(round_up(segment_bytes, kBlockBytes)),
      salt_seed_(random_salt()),
      on_durable_(std::move(on_durable)),
      current_(target_for(start.segment)),
      next_(target_for(start.segment + 1)),
      tail_(start),
      zeros_(zero_step_bytes, std::nullopt) {}

Appender::Target Appender::target_for(uint64_t number) const {
  return {.number = number, .name = SegmentName(id_of(number)), .file = {}};
}

void Appender::start(Io& io) {
  io_ = &io;
  advance();
}

void Appender::close_files() {
  current_.file = {};
  next_.file = {};
}

void Appender::append(Bytes commit) {
  unwritten_ = commit;
  unwritten_at_ = tail_;
  appended_bytes_ += commit.size();
  last_commit_bytes_ = commit.size();
  tail_.offset += commit.size();
  if (tail_.offset >= segment_bytes_) tail_ = {tail_.segment + 1, 0};
  advance();
}

void Appender::advance() {
  if (directory_.has_failed()) return;
  const Place wanted = unwritten_.empty() ? tail_ : unwritten_at_;
  if (current_.number < wanted.segment && !step_.in_flight()) {
    current_ = std::exchange(next_, target_for(wanted.segment + 1));
  }
  if (may_write()) {
    io_->write(current_.file.fd(), unwritten_, static_cast<int64_t>(unwritten_at_.offset), write_);
  }
  if (step_.in_flight() || (!preparing_ && unwritten_.empty()) || start_step(current_)) return;
  if (preparing_ && claimed_in(current_) + reserve_bytes() >= segment_bytes_) start_step(next_);
}

bool Appender::may_write() const {
  if (unwritten_.empty() || write_.in_flight()) return false;
  if (current_.number != unwritten_at_.segment || !current_.linked) return false;
  // Zeros that landed after the commit would wipe it out.
  const bool zeroing = step_.in_flight() && step_kind_ == Step::zero && step_target_ == &current_;
  return !zeroing || unwritten_at_.offset + unwritten_.size() <= current_.zeroed;
}

void Appender::on_written(int result) {
  if (result <= 0) directory_.fail_io("write", current_.name.c_str(), result < 0 ? -result : EIO);
  if (directory_.has_failed()) return;
  unwritten_ = unwritten_.subspan(static_cast<size_t>(result));
  unwritten_at_.offset += static_cast<uint64_t>(result);
  if (unwritten_.empty()) on_durable_();
  advance();
}

/// How much of the segment belongs to commits, whether they are written yet or not.
uint64_t Appender::claimed_in(const Target& target) const {
  if (target.number == tail_.segment) return tail_.offset;
  return target.number < tail_.segment ? segment_bytes_ : 0;
}

/// Grows with use, so that a small run stays small.
uint64_t Appender::reserve_bytes() const {
  const uint64_t step = zeros_.bytes().size();
  return std::clamp(appended_bytes_, kMinReserveSteps * step, kMaxReserveSteps * step);
}

bool Appender::start_step(Target& target) {
  if (!target.file.is_open()) {
    io_->open(directory_.fd(), target.name.c_str(),
              O_WRONLY | O_CREAT | O_EXCL | directory_.open_flags(), Directory::kFileMode,
              begin_step(Step::create, target));
    return true;
  }
  if (!target.linked) {
    io_->sync(directory_.fd(), begin_step(Step::link, target));
    return true;
  }
  return preparing_ && !target.out_of_space && (start_allocating(target) || start_zeroing(target));
}

/// A write that extends a file shuts out all others, and one into allocated space does not.
bool Appender::start_allocating(Target& target) {
  const uint64_t claimed = claimed_in(target);
  const uint64_t from = std::max(target.allocated, claimed);
  if (!can_allocate_ || from >= std::min(claimed + reserve_bytes() / 2, segment_bytes_)) {
    return false;
  }
  target.allocated = std::min(claimed + reserve_bytes(), segment_bytes_);
  io_->allocate(target.file.fd(), from, target.allocated - from,
                begin_step(Step::allocate, target));
  return true;
}

/// A synced write into written space needs no journal entry. That is most of the time of a small
/// commit; for a large one, it costs less than writing everything twice.
bool Appender::start_zeroing(Target& target) {
  const Bytes zeros = zeros_.bytes();
  const uint64_t claimed = claimed_in(target);
  const uint64_t from = std::max(target.zeroed, claimed);
  const uint64_t runway_end = std::min(claimed + kRunwaySteps * zeros.size(), segment_bytes_);
  if (last_commit_bytes_ >= zeros.size() || from >= runway_end) return false;
  target.zeroed = from;
  io_->write(target.file.fd(), zeros.first(std::min(zeros.size(), segment_bytes_ - from)),
             static_cast<int64_t>(from), begin_step(Step::zero, target));
  return true;
}

IoOperation& Appender::begin_step(Step kind, Target& target) {
  step_kind_ = kind;
  step_target_ = &target;
  return step_;
}

void Appender::on_step(int result) {
  Target& target = *step_target_;
  const char* const name = target.name.c_str();
  switch (step_kind_) {
    case Step::create:
      if (result < 0) directory_.fail_io("create", name, -result);
      target.file = Directory::File(directory_, result);
      directory_.guard(target.file);
      break;
    case Step::link:
      if (result < 0) directory_.fail_io("sync", {}, -result);
      target.linked = true;
      break;
    case Step::allocate:
      // On a disk that is nearly full, small commits may still fit, and free more.
      target.out_of_space = result == -ENOSPC || result == -EDQUOT;
      can_allocate_ = result != -EOPNOTSUPP;
      if (result < 0 && !target.out_of_space && can_allocate_) {
        directory_.fail_io("extend", name, -result);
      }
      break;
    case Step::zero:
      if (result <= 0) directory_.fail_io("write", name, result < 0 ? -result : EIO);
      target.zeroed += round_up(static_cast<size_t>(result), kBlockBytes);
      break;
  }
  advance();
}

}  // namespace millrace::channel
