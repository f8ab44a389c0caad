#include "engine/cluster/ward.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <utility>

#include "engine/base/files.h"
#include "engine/cluster/process.h"
#include "engine/components/remote/text.h"
#include "engine/console/feed/slot.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongLife = 10s;
constexpr uint32_t kRestartsAtOnce = 2;
constexpr Duration kFirstBackOff = 100ms;
constexpr Duration kLongestBackOff = 30s;
// Even with no wait, a worker has time for its last checkpoint.
constexpr Duration kLeastTimeToStop = 2s;
constexpr int kPatienceInStart = 10;  // Times the timeout, for reading logs and state back.
constexpr size_t kMaxErrorBytes = 2000;

}  // namespace

Ward::Ward(const SupervisorSettings& settings, std::string folder, Order order)
    : settings_(settings),
      folder_(std::move(folder)),
      order_(std::move(order)),
      pulse_(folder_),
      report_{order_.record.fence(), order_.worker().node},
      is_alive_(!try_lock().is_open()),
      starts_(is_alive_ ? 1 : 0) {
  if (is_alive_) {
    logging::info(fmt::format("adopting worker {} of {}", in_quotes(report_.node),
                              in_quotes(order_.record.name)));
    mind_process(Clock::now());
  } else {
    read_ending();
  }
}

FileDescriptor Ward::try_lock() const {
  FileDescriptor file(open((folder_ + kPulseFile).c_str(), O_RDONLY | O_CLOEXEC));
  return file.is_open() && flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file)
                                                                     : FileDescriptor();
}

void Ward::follow(const Record& record, Instant now) {
  order_.record = record;
  if (std::exchange(wishes_, record.wishes) != wishes_)
    console::Slot(folder_ + kWishesFile).put(console::packed(record.wishes));
  pulse_->may_consume = record.may_consume();
  pulse_->may_be_active = record.lets_spouts_run();
  if (record.stage == Stage::stopping)
    stop(std::chrono::duration_cast<Duration>(std::chrono::duration<double>(record.wait_seconds)),
         now);
}

void Ward::stop(Duration wait, Instant now) {
  wait = std::max(wait, kLeastTimeToStop);
  kill_at_ = std::min(kill_at_, now + wait);
  pulse_->stop_milliseconds = wait / 1ms;
  // Only once, as a second signal would end it at once.
  if (!pulse_->must_stop.exchange(true) && is_alive_ && pulse_->pid > 0 && !try_lock().is_open())
    kill(pulse_->pid, SIGTERM);
}

void Ward::dismiss() {
  is_dismissed_ = true;
  kill_processes();
}

// While the lock is held, some process of the group lives, so no other group has its id.
void Ward::kill_processes() {
  if (!is_alive_ || pulse_->pid <= 0 || (!is_own_child_ && try_lock().is_open())) return;
  is_killed_ = true;
  kill(-pulse_->pid, SIGKILL);
  if (is_own_child_) kill(pulse_->pid, SIGKILL);  // It may not lead its group yet.
}

void Ward::step(Instant now, bool may_start) {
  if (is_alive_) try_lock().is_open() ? on_exit(now) : mind_process(now);
  if (is_alive_) return;
  if (is_dismissed_) {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  report_.is_over = is_dismissed_ || kill_at_ != kNever || report_.phase == Phase::finished;
  if (!report_.is_over && may_start && now >= start_at_) start(now);
}

void Ward::start(Instant now) try {
  started_at_ = now;
  report_.restarts = starts_++;
  const FileDescriptor lock = try_lock();
  if (!lock.is_open()) throw std::runtime_error("another process has its folder");
  replace_file(folder_ + kOrderFile, order_.encode());
  std::filesystem::remove(folder_ + kEndFile);
  std::filesystem::create_directories(Order::log_directory(order_.daemon_dir, order_.record.name));
  pulse_->must_stop = pulse_->is_running = pulse_->is_active = false;
  pulse_->keeper_beat = pulse_->node_beat = now;
  pulse_->pid = 0;
  pulse_->pid = spawn({.words = {"millrace", "worker", folder_},
                       .log = order_.log_stem() + ".log",
                       .inherited = lock.get()});
  is_alive_ = is_own_child_ = true;
  is_killed_ = false;
  // Unlike other causes, a refusal stands until it has run, so that the coordinator cannot miss it.
  if (report_.phase != Phase::refused) report_.phase = Phase::starting;
  report_.pid = pulse_->pid;
} catch (const std::runtime_error& error) {
  report_.phase = Phase::failed;
  note(fmt::format("it cannot be started: {}", error.what()));
  back_off(now);
}

void Ward::mind_process(Instant now) {
  const bool is_running = pulse_->is_running;
  if (is_running || report_.phase != Phase::refused)
    report_.phase = is_running ? Phase::running : Phase::starting;
  report_.is_active = pulse_->is_active;
  report_.pid = pulse_->pid;
  if (now >= look_at_log_) {
    look_at_log_ = now + 200ms;
    rotate_log();
  }
  if (is_dismissed_) return kill_processes();
  if (is_killed_) return;
  const Duration silence = now - std::min(pulse_->keeper_beat.load(), pulse_->node_beat.load());
  if (now >= kill_at_) {
    note("it had not drained when its wait ended, and was killed");
    kill_processes();
  } else if (silence > settings_.hang_timeout * (is_running ? 1 : kPatienceInStart)) {
    note(fmt::format("it hung for {:.0f} s, and was killed; look for a spout or a bolt that blocks",
                     seconds_of(silence)));
    kill_processes();
  }
}

void Ward::on_exit(Instant now) {
  const bool was_killed = is_killed_;
  std::optional<int> status;
  if (is_own_child_) {
    kill_processes();  // Any that it has left.
    status = await_exit(pulse_->pid, 1s);
  }
  is_alive_ = false;
  report_.pid = 0;
  report_.is_active = false;
  if (!read_ending()) {
    report_.phase = Phase::failed;
    if (!was_killed) note(status ? "it " + describe_exit(*status) : "it has died");
  }
  back_off(now);
}

bool Ward::read_ending() try {
  const std::string text = read_whole_file(folder_ + kEndFile, kMiB).value_or("");
  std::string_view error = text;
  const std::string_view name = remote::take_until('\n', error);
  for (const Phase phase : {Phase::stopped, Phase::finished, Phase::refused, Phase::failed}) {
    if (name != name_of(phase)) continue;
    report_.phase = phase;
    if (!error.empty() && !is_dismissed_) note(std::string(error));
    return true;
  }
  return false;
} catch (const std::runtime_error&) {
  return false;
}

void Ward::back_off(Instant now) {
  early_ends_ = now - started_at_ >= kLongLife ? 1 : early_ends_ + 1;
  if (early_ends_ <= kRestartsAtOnce) return;
  start_at_ =
      now + std::min(kFirstBackOff * (1U << std::min(early_ends_ - kRestartsAtOnce - 1, 16U)),
                     kLongestBackOff);
}

void Ward::note(const std::string& error) {
  report_.error = error.substr(0, kMaxErrorBytes);
  report_.error_at = seconds_since_1970();
  logging::warn(fmt::format("worker {} of {}: {}", in_quotes(report_.node),
                            in_quotes(order_.record.name), report_.error));
}

// Until it opens the new file, the worker writes on into the old one, so no line is lost.
void Ward::rotate_log() {
  const std::string path = order_.log_stem() + ".log";
  std::error_code error;
  if (std::filesystem::file_size(path, error) < settings_.log_bytes || error) return;
  for (uint32_t age = settings_.logs_kept; age > 0; --age)
    std::filesystem::rename(age == 1 ? path : fmt::format("{}.{}", path, age - 1),
                            fmt::format("{}.{}", path, age), error);
  // Logs are found by this name, and the worker may end before it opens the file again.
  const FileDescriptor next(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  ++pulse_->log_serial;
}

}  // namespace millrace::cluster
