#include "engine/cli/watch_flags.h"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "engine/cli/flags.h"

namespace millrace::cli {
namespace {

constexpr const char* kLevelVariable = "MILLRACE_LOG_LEVEL";
constexpr const char* kFormatVariable = "MILLRACE_LOG_FORMAT";

// Each returns what is wrong, or else nothing.
std::string set_level(const std::string& name) {
  const std::optional<logging::Level> level = logging::level_named(name);
  if (!level) return in_quotes(name) + " is no level; write debug, info, warning or error";
  logging::set_level(*level);
  return "";
}

std::string set_format(const std::string& name) {
  if (name != "text" && name != "json")
    return in_quotes(name) + " is no format; write text or json";
  logging::use_json(name == "json");
  return "";
}

}  // namespace

void add_console_options(CLI::App& verb, console::LocalSettings& to) {
  CLI::Option* const address =
      add_text(verb, "--console", "ADDRESS", to.address,
               "Serve the console and the metrics at this PORT of loopback, or HOST:PORT");
  add_text(verb, "--console-token-file", "FILE", to.token_file,
           "It holds the token that callers need")
      ->needs(address);
  CLI::Option* const certificate =
      add_text(verb, "--console-cert", "FILE", to.certificate_file, "For TLS, in PEM")
          ->needs(address);
  certificate->needs(
      add_text(verb, "--console-key", "FILE", to.key_file, "Its key")->needs(certificate));
}

void add_log_options(CLI::App& verb) {
  const auto add = [&](const char* name, const char* kind, const char* variable, auto set,
                       const char* help) {
    const auto take = [=](const std::string& value) {
      if (const std::string problem = set(value); !problem.empty())
        throw CLI::ValidationError(name, problem);
      setenv(variable, value.c_str(), 1);
    };
    verb.add_option_function<std::string>(name, take, help)->type_name(kind);
  };
  add("--log-level", "LEVEL", kLevelVariable, set_level,
      "debug, info (the default), warning or error");
  add("--log-format", "FORMAT", kFormatVariable, set_format, "text (the default) or json");
}

bool adopt_log_variables() {
  for (const auto& [variable, set] :
       {std::pair(kLevelVariable, &set_level), std::pair(kFormatVariable, &set_format)}) {
    const char* const value = std::getenv(variable);
    const std::string problem = value == nullptr || *value == '\0' ? "" : set(value);
    if (problem.empty()) continue;
    std::cerr << variable << ": " << problem << '\n';
    return false;
  }
  return true;
}

void add_doctor_options(CLI::App& verb, DoctorRequest& to) {
  // An agent's own means the same, but is refused for other files.
  if (CLI::Option* const of_agent = verb.get_option_no_throw("--cores"))
    verb.remove_option(of_agent);
  add_text(verb, "--node", "NAME", to.node, "Check for this node only");
  add_text(verb, "--cores", "CPUS", to.cores,
           "Check for these, as in 2-5,8 (the plan's, or the isolated ones)");
  CLI::Option* const root = add_text(verb, "--root", "DIR", to.root,
                                     "Read a copy of a host's /sys and /proc, and measure nothing");
  CLI::Option* const jitter = add_time(verb, "--jitter", to.jitter, std::chrono::hours(1),
                                       "Measure for this long (1s); 0s leaves it out")
                                  ->excludes(root);
  CLI::Option* const json = verb.add_flag("--json", to.json, "Print JSON");
  verb.add_flag("--strict", to.is_strict, "Exit 1 after advice too");
  verb.add_flag("--changes", to.lists_changes, "Print only the changes, for scripts/tune-host")
      ->excludes(json)
      ->excludes(jitter);
}

}  // namespace millrace::cli
