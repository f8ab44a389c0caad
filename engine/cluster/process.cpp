#include "engine/cluster/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>

#include "engine/base/files.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

// Other threads may have held locks at the fork, so this makes only system calls.
[[noreturn]] void become(const Launch& launch, char* const* words, int log, pid_t parent) {
  setsid();
  if (launch.signal_on_parent_death != 0) {
    prctl(PR_SET_PDEATHSIG, launch.signal_on_parent_death);
    if (getppid() != parent) _exit(EXIT_FAILURE);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  if (log >= 0) dup2(dup2(log, STDOUT_FILENO), STDERR_FILENO);
  if (launch.inherited >= 0) fcntl(dup2(launch.inherited, kInheritedFd), F_SETFD, 0);
  closefrom(launch.inherited >= 0 ? kInheritedFd + 1 : kInheritedFd);
  execv(launch.program.c_str(), words);
  _exit(127);
}

/// Its permissions are changed and its files replaced, so it must be nobody else's.
void mark_as_ours(const std::string& directory) {
  const std::string mark = directory + "/.millrace";
  if (std::filesystem::is_regular_file(mark)) return;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().filename() != "lost+found")
      throw std::invalid_argument(topo::in_quotes(directory) +
                                  " has other files; name an empty or a new directory");
  }
  open_log(mark);
  sync_directory(directory);
}

}  // namespace

pid_t spawn(const Launch& launch) {
  std::vector<char*> words;
  words.reserve(launch.words.size() + 1);
  for (const std::string& word : launch.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const FileDescriptor log = launch.log.empty() ? FileDescriptor() : open_log(launch.log);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) become(launch, words.data(), log.get(), parent);
  return child;
}

std::optional<int> await_exit(pid_t child, Duration at_most) {
  int status = 0;
  for (const Instant end = Clock::now() + at_most; waitpid(child, &status, WNOHANG) == 0;
       std::this_thread::sleep_for(1ms)) {
    if (Clock::now() >= end) return std::nullopt;
  }
  return status;
}

std::string describe_exit(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

FileDescriptor open_log(const std::string& path) {
  FileDescriptor log(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!log.is_open()) throw_file_error("open", path);
  return log;
}

FileDescriptor claim_directory(const std::string& path) {
  make_directory(path);
  mark_as_ours(path);
  if (chmod(path.c_str(), S_IRWXU) != 0) throw_file_error("keep other users out of", path);
  FileDescriptor directory = open_file(path, O_RDONLY | O_DIRECTORY);
  // One that was killed takes a moment to let go.
  for (const Instant end = Clock::now() + 1s; flock(directory.get(), LOCK_EX | LOCK_NB) != 0;
       std::this_thread::sleep_for(10ms)) {
    if (Clock::now() >= end)
      throw std::runtime_error(topo::in_quotes(path) +
                               " is in use by another process; give each its own 'dir'");
  }
  return directory;
}

}  // namespace millrace::cluster
