#include "engine/components/flume/base/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "engine/base/files.h"

namespace millrace::flume {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    reading = FileDescriptor(ends[0]);
    writing = FileDescriptor(ends[1]);
  }
  FileDescriptor reading;
  FileDescriptor writing;
};

FileDescriptor without_blocking(FileDescriptor end) {
  fcntl(end.get(), F_SETFL, O_NONBLOCK);
  return end;
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> all;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) all.push_back(text);
  }
  for (const auto& [name, text] : variables) all.push_back(fmt::format("{}={}", name, text));
  return all;
}

// A fork would write-protect all our memory, and so have every core take page faults.
pid_t spawn(const std::vector<std::string>& words, const Child::Setup& setup,
            const std::array<int, 3>& streams) {
  const std::vector<std::string> environment = environment_with(setup.variables);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variables = pointers_to(environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  if (!setup.directory.empty())
    posix_spawn_file_actions_addchdir_np(&actions, setup.directory.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) throw_file_error("run", words.front());
  return pid;
}

// When one end of a pipe closes, the kernel signals the owner of the other. With both ends ours,
// our death kills the group, grandchildren too, which PR_SET_PDEATHSIG would miss.
void tie(const FileDescriptor& end, pid_t group) {
  fcntl(end.get(), F_SETOWN, -group);
  fcntl(end.get(), F_SETSIG, SIGKILL);
  fcntl(end.get(), F_SETFL, O_ASYNC);
}

}  // namespace

Child::Child(const std::vector<std::string>& words, const Setup& setup) {
  const FileDescriptor nothing = open_file("/dev/null", O_RDWR);
  Pipe in;
  Pipe out;
  Pipe err;
  Pipe tether;
  std::array streams{setup.takes_input ? in.reading.get() : nothing.get(), out.writing.get(),
                     nothing.get()};
  if (setup.errors != Errors::discard)
    streams[2] = setup.errors == Errors::pipe ? err.writing.get() : STDERR_FILENO;

  pid_ = spawn(words, setup, streams);
  tether_ = {std::move(tether.reading), std::move(tether.writing)};
  for (const FileDescriptor& end : tether_) tie(end, pid_);
  if (setup.takes_input) input = without_blocking(std::move(in.writing));
  output = without_blocking(std::move(out.reading));
  if (setup.errors == Errors::pipe) errors = without_blocking(std::move(err.reading));
}

Child::~Child() {
  signal(SIGKILL);
  kill(pid_, SIGKILL);  // Should it have left its group.
  waitpid(pid_, nullptr, 0);
}

void Child::signal(int number) const { kill(-pid_, number); }

// It is left unreaped, so that its group's id cannot pass to others.
std::optional<int> Child::status() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return 0;
  if (info.si_pid == 0) return std::nullopt;
  return info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
}

std::string output_of(const std::vector<std::string>& words) {
  const Instant deadline = Clock::now() + std::chrono::minutes(1);
  const Child child(words, {});
  std::string text;
  std::array<char, 4096> piece{};
  while (Clock::now() < deadline && text.size() <= kMiB) {
    const std::optional<int> status = child.status();
    const ssize_t got = read(child.output.get(), piece.data(), piece.size());
    if (got > 0) {
      text.append(piece.data(), got);
    } else if (status == 0) {
      return text;
    } else if (status) {
      throw std::runtime_error(fmt::format("it exited with status {}", *status));
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  throw std::runtime_error("it printed over 1 MiB, or took over a minute");
}

}  // namespace millrace::flume
