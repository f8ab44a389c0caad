#include "engine/cli/node_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <mutex>
#include <system_error>

#include "alloc/log.h"

// A message on the pipe is a length, then a tuple whose first field says what it is.
namespace millrace::cli {
namespace {

enum class News : int8_t { totals, warning, end };

void send(int fd, News news, Values values) {
  static std::mutex mutex;  // Any thread may warn.
  const std::scoped_lock lock(mutex);
  std::string message(sizeof(uint32_t), '\0');
  append_payload({static_cast<int8_t>(news)}, message);
  append_payload(values, message);
  store(reinterpret_cast<std::byte*>(message.data()),
        static_cast<uint32_t>(message.size() - sizeof(uint32_t)));
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t written = write(fd, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return;
    if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
  }
}

// What users' code has printed would be repeated by fork, and lost by _Exit.
void flush_buffered_output() {
  std::cout.flush();
  std::fflush(nullptr);
}

[[noreturn]] void be_node(runtime::NodeRequest request, StopSignals& signals, const NodeMain& main,
                          int pipe, pid_t parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) std::_Exit(EXIT_FAILURE);
  logging::relay_warnings([pipe](std::string_view topic, std::string_view message) {
    send(pipe, News::warning, {topic, message});
  });
  request.watch = [&](const runtime::Totals& totals) {
    send(pipe, News::totals,
         {totals.read, totals.executed, totals.failed, totals.checkpoints.committed,
          totals.checkpoints.with_progress});
    return signals.count() > 0 ? runtime::Wish::stop : runtime::Wish::run;
  };
  const auto [result, report_part] = main(request);
  flush_buffered_output();
  const runtime::Setback setback = result.setback.value_or(runtime::Setback{});
  send(pipe, News::end,
       {static_cast<uint8_t>(result.outcome), result.is_caused_by_peer, result.error,
        as_bytes(report_part), result.setback.has_value(), static_cast<uint8_t>(setback.cause),
        static_cast<int64_t>(setback.tuple)});
  std::_Exit(EXIT_SUCCESS);
}

std::string describe_death(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace

NodeProcess::NodeProcess(const runtime::NodeRequest& request, StopSignals& signals,
                         const NodeMain& main)
    : node_(request.graph.nodes[request.node]), rollbacks_(request.rollbacks) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "pipe");
  pipe_ = net::FileDescriptor(ends[0]);
  const net::FileDescriptor write_end(ends[1]);
  const pid_t parent = getpid();
  flush_buffered_output();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a node");
  if (child == 0) be_node(request, signals, main, write_end.get(), parent);
  pid_ = child;
}

void NodeProcess::read_news() {
  std::array<char, 4096> buffer{};
  const ssize_t size = read(pipe_.get(), buffer.data(), buffer.size());
  if (size > 0) {
    unread_.append(buffer.data(), static_cast<size_t>(size));
    return take_messages();
  }
  if (size < 0 && errno == EINTR) return;
  const int status = reap();
  if (end_) return;
  end_ = End{};
  constexpr auto kCrash = runtime::Setback::Cause::crash;
  if (rollbacks_ != nullptr && rollbacks_->allows(kCrash)) end_->setback = {kCrash};
  end_->error = topo::describe(
      node_.where, fmt::format("node {} {}", in_quotes(node_.name), describe_death(status)),
      end_->setback ? "" : "if nobody killed it, look in the system log for why");
}

void NodeProcess::take_messages() {
  std::vector<Value> values;
  while (unread_.size() >= sizeof(uint32_t)) {
    const Bytes bytes = as_bytes(unread_);
    const size_t size = load<uint32_t>(bytes.data());
    if (bytes.size() < sizeof(uint32_t) + size) return;
    decode_payload(bytes.subspan(sizeof(uint32_t), size), values);
    take_message(values);
    unread_.erase(0, sizeof(uint32_t) + size);
  }
}

void NodeProcess::take_message(Values fields) {
  const auto number = [&](size_t field) { return static_cast<uint64_t>(fields[field].as_int()); };
  switch (static_cast<News>(number(0))) {
    case News::totals:
      totals_ = {
          number(1), number(2), number(3), {.committed = number(4), .with_progress = number(5)}};
      return;
    case News::warning:
      return logging::warn_once(fields[1].as_string(), fields[2].as_string());
    case News::end:
      end_ = End{static_cast<runtime::Outcome>(number(1)), fields[2].as_bool(),
                 std::string(fields[3].as_string()), std::string(as_text(fields[4].as_bytes()))};
      if (fields[5].as_bool())
        end_->setback = {static_cast<runtime::Setback::Cause>(number(6)), number(7)};
      return;
  }
}

void NodeProcess::ask_to_stop() const {
  if (pid_ != 0) kill(pid_, SIGTERM);
}

void NodeProcess::kill_and_reap() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  reap();
}

int NodeProcess::reap() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  pipe_ = {};
  return status;
}

}  // namespace millrace::cli
