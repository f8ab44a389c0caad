#include <fmt/format.h>
#include <sys/epoll.h>

#include <csignal>
#include <system_error>

#include "engine/components/flume/base/child.h"
#include "engine/components/flume/base/pipe_lines.h"
#include "engine/components/flume/sources/producer.h"
#include "engine/components/flume/sources/sources.h"
#include "topo/text.h"

namespace millrace::flume {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToEnd = 1s;

std::vector<std::string> command_of(const Options& options) {
  std::vector<std::string> words =
      topo::words_of(options.text(options.has("shell") ? "shell" : "command"));
  if (words.empty()) throw OptionError("command", "the command is blank", "write one");
  if (options.has("shell")) words.push_back(options.text("command"));
  return words;
}

/// For the log. The other words may hold a secret.
std::string program_of(const Options& options) {
  const std::vector<std::string> words = topo::words_of(options.text("command"));
  return words.empty() ? "" : words.front().substr(0, words.front().find('='));
}

class Exec final : public Producer {
 public:
  explicit Exec(const Options& options)
      : words_(command_of(options)),
        name_(in_quotes(program_of(options))),
        logs_errors_(options.boolean("log_stderr")) {
    if (options.boolean("restart")) restart_delay_ = options.duration("restart_delay");
  }

  int descriptor() const override { return poller_.get(); }

  void fetch(Harvest& harvest) override {
    if (!child_ && Clock::now() >= start_time_) start(harvest);
    if (child_) {
      const bool has_more = read(harvest);
      const std::optional<int> status = child_->output.is_open() ? std::nullopt : child_->status();
      harvest.pause = has_more ? 0ms : (child_->output.is_open() ? 1000ms : 10ms);
      if (!status) return;
      read(harvest);
      child_.reset();
      logging::info(fmt::format("the command {} has exited with status {}", name_, *status));
      start_time_ = Clock::now() + restart_delay_.value_or(0s);
    }
    harvest.is_exhausted = !restart_delay_;
    harvest.pause = start_time_ - Clock::now();
  }

  void fetch_last(Harvest& harvest) override {
    if (child_ && kill_time_ == kNever) {
      child_->signal(SIGTERM);
      kill_time_ = Clock::now() + kTimeToEnd;
    }
    const bool is_late = Clock::now() >= kill_time_;
    if (child_ && is_late) child_->signal(SIGKILL);
    const bool has_more = child_ && read(harvest);
    harvest.pause = has_more ? 0ms : 5ms;
    harvest.is_exhausted = !child_ || !child_->output.is_open() || (is_late && !has_more);
    if (harvest.is_exhausted) child_.reset();
  }

 private:
  void start(Harvest& harvest) try {
    child_.emplace(words_,
                   Child::Setup{logs_errors_ ? Child::Errors::pipe : Child::Errors::discard});
    for (const FileDescriptor* const pipe : {&child_->output, &child_->errors}) {
      epoll_event wanted{EPOLLIN, {}};
      if (pipe->is_open()) epoll_ctl(poller_.get(), EPOLL_CTL_ADD, pipe->get(), &wanted);
    }
  } catch (const std::system_error& error) {
    harvest.problems.emplace_back(error.what());
    start_time_ = Clock::now() + std::max<Duration>(restart_delay_.value_or(0s), 100ms);
  }

  bool read(Harvest& harvest) {
    const bool has_more_errors = errors_.read(child_->errors, [&](std::string_view line) {
      logging::info(fmt::format("{} says {}", name_, in_quotes(line)));
    });
    EventBatch events;
    const Headers none;
    bool has_more = true;
    for (int reads = 0; has_more && reads < 4; ++reads) {
      has_more =
          output_.read(child_->output, [&](std::string_view line) { events.add(none, line); });
    }
    if (!events.empty()) harvest.items.push_back({std::move(events)});
    return has_more || has_more_errors;
  }

  std::vector<std::string> words_;
  std::string name_;
  bool logs_errors_;
  std::optional<Duration> restart_delay_;
  FileDescriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  std::optional<Child> child_;
  PipeLines output_;
  PipeLines errors_;
  Instant start_time_{};
  Instant kill_time_ = kNever;
};

TaskFactory configure(const Options& options) {
  return {.make_spout = [options] { return make_producer_spout(std::make_unique<Exec>(options)); }};
}

}  // namespace

ComponentType exec_source() {
  ComponentSpec spec = source_spec(
      "exec",
      "Runs a command, and takes an event for each line that it prints. While the channels are "
      "full, the command waits.",
      {required(text_option("command",
                            "Split at white space, with no quoting, unless there is a `shell`.")),
       text_option("shell", "Such as `/bin/sh -c`. It gets the command as one argument."),
       flag_option("restart", "Runs the command again when it ends."),
       time_option("restart_delay", "Before each restart.", "10s"),
       flag_option("log_stderr", "Logs its standard error, which is otherwise discarded.")});
  spec.check = checked_by(command_of);
  spec.host_paths = [](const Options&) { return std::vector<std::string>{"/"}; };
  return {spec, configure};
}

}  // namespace millrace::flume
