#include "engine/components/shell/keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include "engine/api/error.h"
#include "engine/base/files.h"
#include "engine/components/flume/base/declare.h"
#include "engine/components/shell/components.h"
#include "engine/components/shell/handshake.h"
#include "topo/text.h"

namespace millrace::shell {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Many may start together, and each may have much to load.
constexpr int kStartTimeouts = 4;
constexpr uint32_t kTriesOfFirstStart = 3;
constexpr Duration kTimeToExit = 200ms;
constexpr Duration kLongestRestartDelay = 5s;
constexpr Duration kSteadyLife = 1s;

flume::Child::Setup setup_of(const Options& options) {
  flume::Child::Setup setup{flume::Child::Errors::pipe, true, directory_of(options)};
  for (const auto& [name, text] : flume::pairs_or_empty(options, "env")) {
    const char* const path = name == "PATH" ? std::getenv("PATH") : nullptr;
    setup.variables[name] = path == nullptr ? text : fmt::format("{}:{}", path, text);
  }
  return setup;
}

/// The program and its script. Other words may hold a secret.
std::string name_of(const std::vector<std::string>& command) {
  const auto script = std::find_if(command.begin() + 1, command.end(),
                                   [](const std::string& word) { return !word.starts_with('-'); });
  const bool has_script = script != command.end() &&
                          script->find_first_of(" =:") == std::string::npos &&
                          script->find('.') != std::string::npos;
  return in_quotes(has_script ? command[0] + ' ' + *script : command[0]);
}

std::string describe_status(int status) {
  const char* const signal = status > 128 ? sigabbrev_np(status - 128) : nullptr;
  return signal != nullptr ? fmt::format("was killed by SIG{}", signal)
                           : fmt::format("exited with status {}", status);
}

/// Whether it only remarks on the end of its input, as Storm's own module and pystorm do.
bool is_farewell(const ChildMessage& message) {
  if (!message.text.is_string()) return false;
  const std::string_view text = message.text.as_string();
  return text.find("Read EOF from stdin") != std::string_view::npos ||
         text.find("parent Storm process went away") != std::string_view::npos;
}

}  // namespace

Keeper::Keeper(Options options, TaskContext& context, Owner& owner)
    : options_(std::move(options)),
      context_(context),
      owner_(owner),
      timeout_(options_.duration("timeout")),
      longest_idle_(
          std::max(kStartTimeouts * timeout_, context.config().get<Duration>("message_timeout"))),
      remarks_(options_, context, [&owner](std::string_view error) { owner.report(error); }),
      offload_(context) {
  for (const StreamSpec& stream : outputs_of(options_))
    streams_.push_back({stream.name, std::vector<Value>(stream.fields.size()), stream.direct,
                        context.is_read(context.stream(stream.name))});
  start();
}

void Keeper::start() {
  stage_ = Stage::starting;
  offload_.start([this] { spawn(); }, [this] { greet(); });
}

void Keeper::spawn() try {
  start_error_.clear();
  process_.emplace(options_.list("command"), setup_of(options_));
  pid_ = process_->child.pid();
} catch (const std::system_error& error) {
  start_error_ = error.what();
}

Keeper::Process::Folder::Folder() : path(fs::temp_directory_path() / "millrace-pids-XXXXXX") {
  if (mkdtemp(path.data()) == nullptr) throw_file_error("create", path);
}

Keeper::Process::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void Keeper::greet() {
  stage_since_ = quiet_since_ = idle_since_ = context_.now();
  has_answered_ = has_breached_ = false;
  stage_ = process_ ? Stage::greeting : Stage::ended;
  if (process_) {
    pipes_ = std::make_unique<Pipes>(
        process_->child, context_.io(), [this] { owner_.on_news(); },
        [this](std::string_view lines) { remarks_.take_standard_error(lines); });
    outbox() = handshake_of(options_, context_, process_->pids.path);
    pipes_->send();
  }
  owner_.on_news();
}

void Keeper::send() {
  if (is_up()) pipes_->send();
}

bool Keeper::read(const std::function<bool(const ChildMessage&)>& take) try {
  if (stage_ == Stage::ended && (!pipes_ || pipes_->has_read_all_errors())) mourn();
  while (const ChildMessage* const message = next()) {
    refused_ = take(*message) ? nullptr : message;
    if (refused_ != nullptr) return true;
  }
  return false;
} catch (const Breach& breach) {
  has_breached_ = true;
  lose(breach.what());
  return false;
}

const ChildMessage* Keeper::next() {
  while (stage_ == Stage::greeting || is_up()) {
    const ChildMessage* const message = refused_ != nullptr ? refused_ : pipes_->next();
    if (message == nullptr) {
      if (pipes_->has_ended()) lose("");
      return nullptr;
    }
    quiet_since_ = context_.now();
    if ((is_closing() && is_farewell(*message)) || remarks_.take(*message)) continue;
    if (is_up()) {
      idle_since_ = context_.now();
      has_answered_ = has_answered_ || message->kind == ChildMessage::Kind::sync;
      has_ever_answered_ = has_ever_answered_ || has_answered_;
      return message;
    }
    if (message->kind != ChildMessage::Kind::pid)
      throw Breach(fmt::format("wrote {} in place of its pid", excerpt_of(message->source)));
    stage_ = Stage::up;

    owner_.on_started();
  }
  return nullptr;
}

void Keeper::emit(const ChildMessage& message, const std::function<TaskIds(Values, Route)>& send) {
  const auto refuse = [&](std::string_view fault) {
    return Breach(fmt::format("wrote {}, which is {}", excerpt_of(message.source), fault));
  };
  const auto stream = std::ranges::find(streams_, message.stream, &Stream::name);
  if (stream == streams_.end())
    throw refuse(fmt::format("an emit on the undeclared stream {}", in_quotes(message.stream)));
  TaskIds tasks;
  try {
    // Storm checks nothing of a tuple that nobody reads, and there is a tree to settle all the
    // same.
    const bool fits = message.tuple.size() == stream->nulls.size() && message.task == 0;
    const bool is_as_written = stream->is_read || fits;
    if (stream->is_read || !stream->is_direct)
      tasks = send(
          is_as_written ? message.tuple : Values(stream->nulls),
          {static_cast<StreamId>(stream - streams_.begin()), is_as_written ? message.task : 0});
  } catch (const std::invalid_argument& misuse) {
    throw refuse(misuse.what());
  } catch (const LimitError& error) {
    throw refuse(fmt::format("past a limit: {}", error.what()));
  }
  if (message.awaits_tasks)
    fmt::format_to(std::back_inserter(outbox()), "[{}]{}", fmt::join(tasks, ","), kEnd);
}

void Keeper::watch(bool awaits_answer) {
  const Instant now = context_.now();
  // While output was parked, or the core was held up, nobody listened.
  const Duration unwatched = now - std::exchange(watched_at_, now) - 2 * kTick;
  for (Instant* const since : {&quiet_since_, &idle_since_})
    *since = std::min(now, *since + std::max(unwatched, Duration()));
  std::erase_if(retired_, [](const auto& pipes) { return pipes->is_idle(); });
  if (stage_ == Stage::down && now >= start_at_) start();
  // Something that has left the child's group may keep its pipes open.
  if (stage_ == Stage::ended && now - stage_since_ >= kTimeToExit) mourn();
  if (stage_ != Stage::greeting && !is_up()) return;

  if (refused_ != nullptr || (is_up() && !awaits_answer)) quiet_since_ = idle_since_ = now;
  const Duration limit = has_answered_ ? timeout_ : kStartTimeouts * timeout_;
  if (now - quiet_since_ > limit) {
    const char* const owed = is_up() ? " to its first heartbeat or command" : " to the handshake";
    lose(fmt::format("hung, and gave no answer{} for {:g} s", has_answered_ ? "" : owed,
                     seconds_of(limit)));
  } else if (now - idle_since_ > longest_idle_) {
    lose(fmt::format("hung, and gave only logs, errors or metrics for {:g} s",
                     seconds_of(longest_idle_)));
  } else if (now - quiet_since_ > kSteadyLife && process_->child.status()) {
    lose("");
  }
}

void Keeper::lose(std::string reason) {
  const bool was_steady = has_answered_ && context_.now() - stage_since_ >= kSteadyLife;
  failures_ = was_steady ? 1 : failures_ + 1;
  reason_ = std::move(reason);
  was_told_to_end_ = is_closing();
  refused_ = nullptr;
  stage_ = Stage::ending;
  offload_.start([this] { reap(); },
                 [this] {
                   stage_ = Stage::ended;
                   stage_since_ = context_.now();
                   owner_.on_news();
                 });
}

void Keeper::reap() {
  const Instant deadline = Clock::now() + (reason_.empty() ? kTimeToExit : 0s);
  for (status_ = process_->child.status(); !status_ && Clock::now() < deadline;) {
    std::this_thread::sleep_for(1ms);
    status_ = process_->child.status();
  }
  process_.reset();
}

std::string Keeper::epitaph() {
  if (!pipes_) return fmt::format("{}, in {}", start_error_, in_quotes(directory_of(options_)));
  std::string text = fmt::format("the child {} of task {}, pid {}, ",
                                 name_of(options_.list("command")), context_.task_id(), pid_);
  if (!reason_.empty()) {
    text += reason_;
  } else {
    text += status_ ? describe_status(*status_) : "closed its standard output";
  }
  if (const std::string words = remarks_.last_words(); !words.empty())
    text += ", having said: " + words;
  const std::string_view rest = topo::trimmed(pipes_->unfinished_message());
  if (!rest.empty() && !has_breached_)
    text += fmt::format(" (it left {} with no 'end')", excerpt_of(rest));
  return text;
}

void Keeper::mourn() {
  const std::string error = epitaph();
  if (pipes_) {
    pipes_->abandon();
    retired_.push_back(std::move(pipes_));
  } else {
    ++failures_;
  }
  stage_ = is_closing() ? Stage::closed : Stage::down;
  if (was_told_to_end_ && has_answered_ && !reason_.empty()) logging::warn(error);
  if (was_told_to_end_) return;
  if (!has_ever_answered_ && failures_ >= kTriesOfFirstStart) {
    throw FatalError(options_.where("command"),
                     fmt::format("{} cannot start: {}", in_quotes(context_.component()), error),
                     "correct the command or its program");
  }
  owner_.report(error);
  owner_.on_lost(error);
  if (is_closing()) return;
  const Duration delay = failures_ <= 1 ? 0s : kTick * (1U << std::min(failures_ - 2, 10U));
  start_at_ = context_.now() + std::min(delay, kLongestRestartDelay);
  if (delay == 0s) start();
}

bool Keeper::close(Duration patience) {
  const Instant now = context_.now();
  if (!is_closing()) close_by_ = now + patience;
  context_.wake_at(now + kTick);
  if (stage_ == Stage::ended && now - stage_since_ >= kTimeToExit) mourn();
  if (stage_ == Stage::greeting || is_up()) {
    is_up() && now < close_by_ ? pipes_->close_input()
                               : lose("did not exit at the end of its input, and was killed");
  }
  if (stage_ == Stage::down) stage_ = Stage::closed;
  return stage_ == Stage::closed;
}

}  // namespace millrace::shell
