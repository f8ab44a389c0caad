#include "tests/end_to_end/sandbox.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>

namespace millrace::testing {

namespace fs = std::filesystem;

Job::Job(const fs::path& directory, const std::string& script,
         const std::function<void()>& before_exec)
    : pid_(fork()) {
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  setpgid(pid_, pid_);
  if (pid_ != 0) return;
  fs::current_path(directory);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (before_exec) before_exec();
  const std::string whole = "export LC_ALL=C PATH=$PWD:$PATH:/usr/sbin\n" + script;
  execlp("bash", "bash", "-c", whole.c_str(), nullptr);
  std::_Exit(127);
}

Job::~Job() {
  kill(-pid_, SIGKILL);
  if (!is_reaped_) waitpid(pid_, nullptr, 0);
}

std::vector<pid_t> Job::children() const {
  std::vector<pid_t> found;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    std::string stat;
    if (!std::getline(std::ifstream(entry.path() / "stat"), stat) || entry.is_symlink()) continue;
    char state = 0;
    pid_t parent = 0;
    std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
    if (parent == pid_ && stat.find("(millrace)") != std::string::npos)
      found.push_back(std::stoi(stat));
  }
  return found;
}

void Job::signal(int number) const { kill(pid_, number); }

int Job::wait() {
  int status = 0;
  const auto has_ended = [&] { return waitpid(pid_, &status, WNOHANG) == pid_; };
  is_reaped_ = eventually(has_ended) || eventually(has_ended);
  if (!is_reaped_) {
    ADD_FAILURE() << "the script did not end";
    return -1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Sandbox::Sandbox() {
  std::string name = fs::temp_directory_path() / "millrace-test-XXXXXX";
  directory = mkdtemp(name.data());
  // Copies, and open to all, so that another user can run them.
  fs::permissions(directory, fs::perms::all);
  fs::copy(MILLRACE_PROGRAM, directory);
  fs::copy(MILLRACE_SOURCE_DIR "/examples", directory);
}

Sandbox::~Sandbox() { fs::remove_all(directory); }

Result Sandbox::run(const std::string& script, const std::function<void()>& before_exec) {
  const int status = Job(directory, "exec >.out 2>.err\n" + script, before_exec).wait();
  return {status, read(".out"), read(".err")};
}

std::string Sandbox::must(const std::string& script) {
  const Result result = run("set -eo pipefail\n" + script);
  EXPECT_EQ(result.status, 0) << script << '\n' << result.out.substr(0, 1000) << result.err;
  return result.out;
}

std::string Sandbox::read(const std::string& name) const {
  std::ostringstream text;
  text << std::ifstream(directory / name).rdbuf();
  return text.str();
}

void Sandbox::write(const std::string& name, const std::string& text) const {
  std::ofstream(directory / name) << text;
}

void Sandbox::make_text() {
  EXPECT_EQ(must("bible -f gen1:1-rev22:21 >kjv.txt; wc -l <kjv.txt"), "31102\n")
      << "the tests need the packages bible-kjv and bible-kjv-text";
}

bool eventually(const std::function<bool()>& is_met) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!is_met()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

bool is_running(pid_t pid) {
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat);
  return !stat.empty() && stat.find(") Z") == std::string::npos;
}

}  // namespace millrace::testing
