// Runs the real program from a shell, in a directory of its own.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace millrace::testing {

using namespace std::chrono_literals;

/// A bash script in its own process group, which does not outlive this object.
class Job {
 public:
  Job(const std::filesystem::path& directory, const std::string& script,
      const std::function<void()>& before_exec = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// The program's own, if the script ends in `exec`.
  pid_t pid() const { return pid_; }
  std::vector<pid_t> children() const;
  void signal(int number) const;
  /// The exit status, or 128 plus a signal's number. Fails the test after a minute.
  int wait();

 private:
  pid_t pid_;
  bool is_reaped_ = false;
};

struct Result {
  int status = 0;
  std::string out;
  std::string err;
};

/// Scripts find `millrace` and the example topologies in their directory.
class Sandbox : public ::testing::Test {
 protected:
  Sandbox();
  ~Sandbox() override;

  Result run(const std::string& script, const std::function<void()>& before_exec = {});
  /// Fails the test unless the script succeeds. Returns its output.
  std::string must(const std::string& script);
  std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& text) const;
  /// Writes the text of Debian's bible-kjv to kjv.txt.
  void make_text();

  std::filesystem::path directory;
};

/// False if `is_met` does not hold within 30 seconds.
bool eventually(const std::function<bool()>& is_met);

bool is_running(pid_t pid);

}  // namespace millrace::testing
